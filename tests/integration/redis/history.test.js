// History that lives in Redis: FCALL, the recorder of plain PUBLISH, and catching up.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { currentId, publishNumbers, span, story, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { EVENT, fcall } from '../faults/publisher.js';
import { PAIR, startSite } from '../faults/site.js';
import { GAP } from '../faults/subscriber.js';
import { TRANSPORTS, connect, startCrier, startCrierOn, startProxy, startRedis, waitFor } from '../support/index.js';

const SETTINGS = { history: ['few=10', 'news*', 'n*=1'], 'lease-time': 1 };
const DEFAULT_LEASE = { ...SETTINGS, 'lease-time': undefined };

const resume = (t, server, channel, since) => subscriberOf(t, server, 'websocket', channel, { since });
const withoutGaps = (seen) => seen.filter(Number.isInteger);

describe('history in Redis', { concurrency: 4 }, () => {
  test('all routes share one sequence of ids, the same on every node, and FCALL returns its id', async (t) => {
    const { redis, nodes } = await startSite(t, PAIR, DEFAULT_LEASE);
    const since = await currentId(t, nodes[0], 'news');
    const clients = await Promise.all(nodes.map((node) => connect(t, node, { channels: ['news'] })));
    const id = await fcall(redis, 'news', EVENT, 1);
    await publishNumbers(nodes[1], 'news', [2]);
    await Promise.all(span(3, 500).map((n) => redis.publish('news', EVENT, n)));
    clients.push(await resume(t, nodes[1], 'news', since));
    for (const client of clients) {
      assert.deepEqual(await storyUpTo(client, 500), span(1, 500));
      assert.deepEqual(client.all(EVENT), clients[0].all(EVENT));
    }
    assert.equal(clients[0].all(EVENT)[0].id, id);
  });

  test('plain PUBLISH is recorded with nobody subscribed, and a skipped event replays as a gap', async (t) => {
    const crier = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const since = await currentId(t, crier, 'news');
    await crier.redis.publish('news', EVENT, 1);
    await crier.redis.command('PUBLISH', 'crier:news', Buffer.from([0xff]));
    await crier.redis.publish('news', EVENT, 'x'.repeat(3000000));
    await crier.redis.publish('news', EVENT, 2);
    assert.deepEqual(await storyUpTo(await resume(t, crier, 'news', since), 2), [1, 'invalid_utf8', 'too_large', 2]);
  });

  test('FCALL delivers on a channel without history too', async (t) => {
    const crier = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const client = await connect(t, crier, { channels: ['plain'] });
    await fcall(crier.redis, 'plain', EVENT, 1);
    assert.deepEqual(await storyUpTo(client, 1), [1]);
  });

  test('while no crier runs, FCALL stores, and a plain PUBLISH becomes a gap', async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    const since = await currentId(t, crier, 'news');
    await crier.stop();
    await fcall(crier.redis, 'news', EVENT, 1);
    await crier.redis.publish('news', EVENT, 2);
    await crier.start();
    const client = await resume(t, crier, 'news', since);
    await client.until(GAP);
    await crier.redis.publish('news', EVENT, 3);
    const seen = await storyUpTo(client, 3);
    assert.deepEqual(withoutGaps(seen), [1, 3]);
    assert.equal(seen.at(-2), 'not_recorded');
  });

  test('a state says of a time without a recorder that it was not recorded, not that it was lost', async (t) => {
    const crier = await startCrierOn(t, 'redis', { state: 'prices' });
    const since = await fcall(crier.redis, 'prices', EVENT, 1);
    await crier.stop();
    await crier.start();
    assert.deepEqual(await storyUpTo(await resume(t, crier, 'prices', since), 1), ['not_recorded', 1]);
    await crier.stop();
    await crier.redis.command('FLUSHALL');
    await crier.start();
    await fcall(crier.redis, 'prices', EVENT, 2);
    assert.deepEqual(await storyUpTo(await resume(t, crier, 'prices', since), 2), ['history_lost', 2]);
  });

  test("a subscribe renews a quiet channel's latest position", async (t) => {
    const crier = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const head = 'crier:!{crier:news}head';
    await fcall(crier.redis, 'news', EVENT, 1);
    await crier.redis.command('EXPIRE', head, 60);
    await connect(t, crier, { channels: ['news'] });
    assert.ok((await crier.redis.command('TTL', head)) > 24 * 3600);
  });

  test('FCALL is an error once Redis has lost what crier installed', async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    await crier.stop();
    await crier.redis.command('FLUSHALL');
    await assert.rejects(fcall(crier.redis, 'news', EVENT, 1), /crier/);
  });

  test('resuming after FLUSHALL is a gap, even where as many new events have come', async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    await publishNumbers(crier, 'few', [1, 2]);
    const since = await currentId(t, crier, 'few');
    await crier.redis.command('FLUSHALL');
    await waitFor(() => fcall(crier.redis, 'few', EVENT, 3));
    for (const n of [4, 5]) await fcall(crier.redis, 'few', EVENT, n);
    const seen = await storyUpTo(await resume(t, crier, 'few', since), 5);
    assert.equal(seen[0], 'history_lost');
    assert.deepEqual(withoutGaps(seen), [3, 4, 5]);
  });

  test("a channel's only event, once evicted, is told to a client that came before it", async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    const { redis } = crier;
    const since = await currentId(t, crier, 'news');
    await publishNumbers(crier, 'news', [1]);
    await redis.command('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru', 'maxmemory', 1);
    await waitFor(async () => (await redis.command('KEYS', '*news*')).length === 0);
    await redis.command('CONFIG', 'SET', 'maxmemory', 0);
    // A worker learns that Redis evicts within two seconds of the first time.
    await waitFor(async () => (await currentId(t, crier, 'news')) !== since);
    await publishNumbers(crier, 'news', [2]);
    assert.deepEqual(await storyUpTo(await resume(t, crier, 'news', since), 2), ['history_lost', 2]);
  });

  for (const [loss, lose] of [
    ['a flush', (redis) => redis.command('FLUSHALL')],
    ['an empty restart', (redis) => redis.restart()],
  ]) {
    test(`after ${loss} in mid-stream, the tail does not pass for the whole stream`, async (t) => {
      const crier = await startCrierOn(t, 'redis', SETTINGS);
      for (const channel of ['news', 'news-before']) await publishNumbers(crier, channel, [1]);
      assert.deepEqual(await storyUpTo(await resume(t, crier, 'news-before', 'start'), 1), [1]);
      await lose(crier.redis);
      await waitFor(() => fcall(crier.redis, 'news', EVENT, 2));
      const later = await startCrier(t, { ...SETTINGS, redis: crier.redis.url });
      for (const node of [crier, later]) {
        const seen = await storyUpTo(await resume(t, node, 'news', 'start'), 2);
        assert.deepEqual([seen[0], withoutGaps(seen)], ['history_lost', [2]]);
      }
    });
  }

  test('a rule that was away for a time gives a gap on its own channels only', async (t) => {
    const stayer = await startCrierOn(t, 'redis', { ...SETTINGS, history: 'other' });
    const visit = () => startCrier(t, { ...SETTINGS, history: ['other', 'news'], redis: stayer.redis.url });
    const visitor = await visit();
    const since = { news: await fcall(stayer.redis, 'news', EVENT, 1), other: await fcall(stayer.redis, 'other', EVENT, 1) };
    await visitor.stop();
    await waitFor(async () => (await fcall(stayer.redis, 'news', EVENT, 2)) === null);
    const node = await visit();
    for (const channel of ['news', 'other']) await publishNumbers(node, channel, [3]);
    const seen = await storyUpTo(await resume(t, node, 'news', since.news), 3);
    assert.deepEqual(seen.slice(-2), ['not_recorded', 3]);
    assert.deepEqual(await storyUpTo(await resume(t, node, 'other', since.other), 3), [3]);
  });

  test('without record-publish, a possible rollback is told as lost history', async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS, { config: { record_publish: false } });
    const since = await fcall(crier.redis, 'news', EVENT, 1);
    await crier.redis.command('SAVE');
    await fcall(crier.redis, 'news', EVENT, 2);
    await crier.redis.restart();
    await waitFor(() => publishNumbers(crier, 'news', [3]).then(() => true));
    assert.deepEqual(await storyUpTo(await resume(t, crier, 'news', since), 3), ['history_lost', 3]);
  });

  test('events are stored by every route in the moment after FUNCTION FLUSH', async (t) => {
    const crier = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const client = await connect(t, crier, { channels: ['news'] });
    await crier.redis.command('FUNCTION', 'FLUSH');
    await publishNumbers(crier, 'news', [1]);
    await crier.api('/events', { channel: 'news', name: EVENT, data: '2' }, { 'idempotency-key': 'two' });
    await crier.redis.publish('news', EVENT, 3);
    assert.deepEqual(await storyUpTo(client, 3), [1, 2, 3]);
    assert.ok(client.all(EVENT).every(({ id }) => id));
  });

  test('after a lost link, connected clients get what was stored, with no next event to prompt it', async (t) => {
    const recorder = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const { redis } = recorder;
    const link = await startProxy(t, redis.port);
    const crier = await startCrier(t, { ...DEFAULT_LEASE, redis: `redis://127.0.0.1:${link.port}` });
    const channels = ['news', 'few', 'plain'];
    const clients = await Promise.all(TRANSPORTS.map((transport) => connect(t, crier, { transport, channels })));
    link.partition();
    for (const channel of channels) await publishNumbers(recorder, channel, span(1, 12));
    await redis.publish('news', EVENT, 13);
    link.cut();
    link.heal();
    for (const client of clients) {
      await waitFor(() => story(client.messages).length >= 25).catch(() => {});
      assert.deepEqual(story(client.messages, 'news'), span(1, 13));
      assert.deepEqual(story(client.messages, 'few'), ['history_lost', ...span(3, 12)]);
      assert.deepEqual(story(client.messages, 'plain'), ['broker_lost']);
    }
  });

  test('a rolled-back event that no worker saw is told before the events stored after it', async (t) => {
    const { redis, links, nodes } = await startSite(t, { ...PAIR, nodes: 1 }, DEFAULT_LEASE);
    const connected = await connect(t, nodes[0], { channels: ['news'] });
    const since = await fcall(redis, 'news', EVENT, 1);
    await storyUpTo(connected, 1);
    await redis.command('SAVE');
    links[0].partition();
    await fcall(redis, 'news', EVENT, 2);
    await redis.restart();
    await fcall(redis, 'news', EVENT, 3);
    links[0].cut();
    links[0].heal();
    assert.deepEqual((await storyUpTo(connected, 3)).slice(0, 2), [1, 'not_recorded']);
    assert.equal((await storyUpTo(await resume(t, nodes[0], 'news', since), 3))[0], 'not_recorded');
  });

  test('each of two rollbacks that no worker saw is told at its place', async (t) => {
    const crier = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const { redis } = crier;
    const since = await fcall(redis, 'news', EVENT, 1);
    await fcall(redis, 'news', EVENT, 2);
    await crier.stop();
    for (const lost of [3, 5]) {
      await redis.command('SAVE');
      await fcall(redis, 'news', EVENT, lost);
      await redis.restart();
      await fcall(redis, 'news', EVENT, lost + 1);
    }
    await crier.start();
    const client = await resume(t, crier, 'news', since);
    assert.deepEqual((await storyUpTo(client, 6)).slice(1, 6), [2, 'not_recorded', 4, 'not_recorded', 6]);
    const fromGap = await resume(t, crier, 'news', client.all(GAP)[1].id);
    assert.deepEqual((await storyUpTo(fromGap, 6)).slice(0, 4), ['not_recorded', 4, 'not_recorded', 6]);
  });

  test('a rollback is told at its place on a server that was master before', async (t) => {
    const args = ['--repl-diskless-sync-delay', 0];
    const [first, second] = await Promise.all([startRedis(t, { args }), startRedis(t, { args })]);
    const follow = async (replica, master) => {
      await master.command('REPLICAOF', 'NO', 'ONE');
      await replica.command('REPLICAOF', '127.0.0.1', master.port);
      await waitFor(async () => /master_link_status:up/.test(await replica.command('INFO', 'replication')));
    };
    const inStep = async (master) => {
      await master.command('SET', 'mark', '');
      await waitFor(async () => (await master.command('WAIT', 1, 100)) === 1);
    };
    const serve = (redis) => startCrier(t, { redis: redis.url, ...DEFAULT_LEASE });
    await follow(second, first);
    await (await serve(first)).stop();
    await fcall(first, 'news', EVENT, 0);
    await inStep(first);
    await follow(first, second);
    await (await serve(second)).stop();
    const since = await fcall(second, 'news', EVENT, 1);
    await fcall(second, 'news', EVENT, 2);
    await inStep(second);
    await first.command('REPLICAOF', 'NO', 'ONE');
    await fcall(second, 'news', EVENT, 3);
    await fcall(first, 'news', EVENT, 4);
    const client = await resume(t, await serve(first), 'news', since);
    assert.deepEqual((await storyUpTo(client, 4)).slice(1, 4), [2, 'not_recorded', 4]);
  });

  test('the recorder hands over with no gap to a node that is slow to answer', async (t) => {
    const recorder = await startCrierOn(t, 'redis', DEFAULT_LEASE);
    const { redis } = recorder;
    const link = await startProxy(t, redis.port);
    const successor = await startCrier(t, { ...DEFAULT_LEASE, redis: `redis://127.0.0.1:${link.port}` });
    const client = await connect(t, successor, { channels: ['news'] });
    link.replyDelay = 400;
    let published = 0;
    const publishNext = () => redis.publish('news', EVENT, ++published);
    await Promise.all([recorder.stop(), waitFor(async () => (await publishNext(), recorder.child.status))]);
    link.replyDelay = 0;
    await waitFor(async () => (await publishNext(), story(client.messages).includes(published - 1)));
    assert.deepEqual(await storyUpTo(client, published), span(1, published));
  });

  test('a last PUBLISH that the killed recorder missed is told, with no next event to prompt it', async (t) => {
    const recorder = await startCrierOn(t, 'redis', SETTINGS);
    const crier = await startCrier(t, { ...SETTINGS, redis: recorder.redis.url });
    const client = await connect(t, crier, { channels: ['news'] });
    await recorder.kill();
    await recorder.redis.publish('news', EVENT, 1);
    await client.until(({ event }) => event === GAP || event === EVENT);
    assert.match(String(story(client.messages)[0]), /^(not_recorded|1)$/);
  });

  test('a full Redis refuses FCALL and the HTTP API, and a last PUBLISH is told', async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    const { redis } = crier;
    const client = await connect(t, crier, { channels: ['news'] });
    await redis.command('CONFIG', 'SET', 'maxmemory', 1);
    await assert.rejects(fcall(redis, 'news', EVENT, 1), /OOM/);
    await redis.publish('news', EVENT, 2);
    assert.equal((await crier.api('/events', { channel: 'news', name: EVENT, data: '3' })).status, 503);
    await redis.command('CONFIG', 'SET', 'maxmemory', 0);
    await client.until(({ event }) => event === GAP || event === EVENT);
    assert.match(String(story(client.messages)[0]), /^(not_recorded|2)$/);
  });
});
