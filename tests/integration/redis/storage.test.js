// What crier keeps in Redis: the layout, the rules, the scripts and the function.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { check, event } from './servers.js';
import { connect, dataOf, range, startCrier, startCrierOn, startRedis, waitFor } from '../support/index.js';

const call = (redis, key, name = 'called') => redis.command('FCALL', 'crier_publish', 1, key, event(name));
const stored = async (crier, channel) => (await crier.api(`/channels/${encodeURIComponent(channel)}/history`)).json.messages;

/** Layout 1, letter for letter. A later layout must still open this, so never change it. */
async function writeLayoutOne(redis) {
  const start = (Date.now() - 60000) * 1000;
  const rules = '{"max_payload_bytes":262144,"history":[{"glob":"news","events":1000,"age_ms":600000,"bytes":16777216}]}';
  const entry = (n, origin, offset, payload) => [
    ...['XADD', 'crier:!events:news', `${start + n}-0`, 'previous', start + n - 1],
    ...['origin', origin, 'offset', offset, 'payload', payload],
  ];
  const commands = [
    ['HSET', 'crier:!app', 'layout', 1, 'epoch', start, 'generation', start, 'clock', start, 'calm_at', start],
    ['HSET', 'crier:!app', 'rules', rules, 'rules_version', start, 'recorder', 'gone.1', 'batch', 7],
    entry(1, 'backend', 0, '{"event":"first","data":{"price":19.99}}'),
    entry(2, 'break', 40, ''),
    entry(3, 'backend', 40, 'plain text'),
    ['SET', 'crier:!head:news', `${start + 3} ${start} 50 0`, 'PX', 87000000],
    ['ZADD', 'crier:!leases', start + 10000000, 'gone'],
    ['HSET', 'crier:!rounds', 'gone', 1],
    ['HSET', 'crier:!held:gone', 'presence-room', '1 2', 'presence-room\nu1', '1 1'],
    ['HSET', 'crier:!counts', 'presence-room', 2],
    ['HSET', 'crier:!members:presence-room', 'u1', '1 {"role":"editor"}'],
  ];
  for (const command of commands) await redis.command(...command);
  return (n) => String(start + n);
}

describe('what crier keeps in Redis', { concurrency: 4 }, () => {
  test('a function library of an earlier revision is replaced, though the rules are the same', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'news' });
    const revision = () => crier.redis.command('FCALL', 'crier_revision', 0);
    const current = await revision();
    await crier.stop();
    const source = (await crier.redis.command('FUNCTION', 'LIST', 'WITHCODE'))[0].at(-1);
    await crier.redis.command('FUNCTION', 'LOAD', 'REPLACE', source.replace(/REVISION = \d+/, 'REVISION = 2'));
    assert.equal(await revision(), 2);
    await crier.start();
    assert.equal(await revision(), current);
  });

  test('data written in layout 1 is opened', async (t) => {
    const redis = await startRedis(t);
    const id = await writeLayoutOne(redis);
    const crier = await startCrier(t, { redis: redis.url, history: 'news', 'lease-time': 4 });
    const client = await connect(t, crier);
    const { presence } = dataOf(await client.join('presence-room', { user_id: 'u2' }));
    assert.deepEqual(presence.hash.u1, { role: 'editor' });

    await client.subscribe('news', { since: id(0) });
    assert.deepEqual(await client.until('first'), { event: 'first', channel: 'news', data: '{"price":19.99}', id: id(1) });
    assert.equal((await client.next()).event, 'crier:gap');
    assert.deepEqual(await client.next(), { event: 'message', channel: 'news', data: 'plain text', id: id(3) });
    assert.equal((await client.next()).event, 'crier:gap', 'for the time without a recorder');
    await call(redis, 'crier:news');
    assert.equal((await client.next()).event, 'called');

    assert.deepEqual(dataOf(await client.until('pusher_internal:member_removed')), { user_id: 'u1' });
    await waitFor(async () => (await redis.command('HGET', 'crier:!counts', 'presence-room')) === '1');
  });

  test('a newer layout and a newer function are left as they are', async (t) => {
    const redis = await startRedis(t);
    const library = "#!lua name=crier\nredis.register_function('crier_revision', function() return 1000 end)";
    await redis.command('FUNCTION', 'LOAD', library);
    await redis.command('HSET', 'crier:!app', 'layout', 3, 'rules', 'in some other form');
    const crier = await startCrier(t, { redis: redis.url }, { ready: false });
    await crier.logged(/has layout 3, from a newer crier/);
    assert.equal((await crier.request('/readyz')).status, 503);
    const { code, stdout } = await check(t, redis.url);
    assert.equal(code, 1);
    assert.match(stdout, /lacking .*has layout 3/);

    assert.deepEqual(await redis.command('KEYS', '*'), ['crier:!app']);
    assert.deepEqual(await redis.command('HGETALL', 'crier:!app'), ['layout', '3', 'rules', 'in some other form']);
    assert.equal(await redis.command('FCALL', 'crier_revision', 0), 1000);
    await redis.command('DEL', 'crier:!app');
    await crier.ready();
  });

  test('flushed scripts, functions and rules are put back', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'news' });
    const client = await connect(t, crier, { channels: ['news'] });
    for (const flush of [['FUNCTION', 'FLUSH'], ['SCRIPT', 'FLUSH'], ['FLUSHALL']]) {
      await crier.redis.command(...flush);
      await waitFor(async () => (await crier.api('/channels')).status === 200);
      const id = await waitFor(() => call(crier.redis, 'crier:news', flush[0]));
      assert.equal((await client.until(flush[0])).id, id);
    }
  });

  test('crier starts on a full Redis, where presence and plain channels work', async (t) => {
    const redis = await startRedis(t, { args: ['--maxmemory', 1] });
    const refusesSubscribing = await (await redis.connect()).command('SSUBSCRIBE', 'any').then(() => false, () => true);
    const crier = await startCrier(t, { redis: redis.url, history: 'kept' }, { ready: !refusesSubscribing });
    if (refusesSubscribing) {
      // As Redis 8.8 does. crier can only wait for room.
      await crier.logged(/refused.*OOM/);
      await redis.command('CONFIG', 'SET', 'maxmemory', 0);
      return crier.ready();
    }
    const client = await connect(t, crier, { channels: ['kept'] });
    await client.join('presence-room', { user_id: 'u1' });
    const refusal = await crier.api('/events', { channels: ['presence-room', 'kept'], name: 'refused', data: '' });
    assert.equal(refusal.status, 503);
    assert.match(refusal.json.error, /OOM/);
    await crier.publish('presence-room', 'plain');
    assert.equal((await client.next()).event, 'plain');

    await redis.command('CONFIG', 'SET', 'maxmemory', 0);
    const id = await waitFor(() => call(redis, 'crier:kept'));
    assert.equal((await client.next()).id, id);
  });

  test('while Redis refuses all writes a lost PUBLISH is told, live and on resuming', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'kept' });
    const [live, resumer] = await Promise.all([connect(t, crier), connect(t, crier)]);
    const { id } = await live.subscribe('kept');
    await crier.redis.command('CONFIG', 'SET', 'min-replicas-to-write', 1);
    await crier.redis.publish('kept', 'lost');
    assert.equal((await live.next()).event, 'crier:gap');

    await resumer.send('pusher:subscribe', { channel: 'kept', since: id });
    await crier.redis.command('CONFIG', 'SET', 'min-replicas-to-write', 0);
    await crier.redis.publish('kept', 'stored');
    await resumer.until('crier:gap');
    await resumer.until('stored');
  });

  test('a channel is recorded once, whichever globs match it and whatever the prefix holds', async (t) => {
    const prefix = 'a[1]*?\\:';
    const history = ['*log', 'cache-*', '*-user-*', 'a*b*c', '*'];
    const crier = await startCrierOn(t, 'redis', { history, 'redis-prefix': prefix });
    const channels = ['log', 'loglog', 'cache-log', 'abc', 'a-b-c-log', 'x', '-user-', '#server-to-user-log', '#server-to-user-é!'];
    for (const channel of [...channels, '#online-u1', 'no spaces', 'last']) {
      await crier.redis.command('PUBLISH', prefix + channel, event('once'));
    }
    await waitFor(async () => (await stored(crier, 'last')).length);
    for (const channel of channels) assert.equal((await stored(crier, channel)).length, 1, channel);
    assert.equal((await crier.redis.command('KEYS', '*}events')).length, channels.length + 1);
    assert.match(await call(crier.redis, `${prefix}x`), /^\d+$/);
  });

  test("crier_publish refuses what is not a channel of an app, and so cannot reach crier's own names", async (t) => {
    const { redis } = await startCrierOn(t, 'redis', { history: '*' });
    for (const name of ['', '!workers', '!live:news', '#online-u1', '#server-to-user-', 'a b', 'x'.repeat(201)]) {
      await assert.rejects(call(redis, `crier:${name}`), /a channel name is/, name);
    }
    await assert.rejects(call(redis, 'other:news'), /no crier app has a prefix/);
    await assert.rejects(redis.command('FCALL', 'crier_publish', 1, 'crier:news'), /usage/);
    assert.deepEqual(await redis.command('KEYS', '*head'), []);
  });

  test("a user's channel whose name holds braces is stored like any other", async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: '#server-to-user-*' });
    for (const channel of ['{a}', '{', '}', '{}', 'a}b{c}'].map((id) => `#server-to-user-${id}`)) {
      await call(crier.redis, `crier:${channel}`);
      await crier.publish(channel, 'posted');
      assert.deepEqual((await stored(crier, channel)).map((message) => message.event), ['called', 'posted'], channel);
    }
  });

  test('many large replays at once stay within what Redis lets a subscriber queue', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'large' });
    await crier.publish('large', 'event', 'x'.repeat(250000));
    await crier.redis.command('CLIENT', 'PAUSE', 300);
    const pages = await Promise.all(range(200).map(() => crier.api('/channels/large/history')));
    assert.deepEqual(new Set(pages.map(({ status }) => status)), new Set([200]));
    assert.doesNotMatch(crier.logs, /lost the link/);
  });
});
