// A Redis that answers, but refuses: clients and backends are told, and nobody is left waiting.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { describe, test } from 'node:test';
import { currentId, publishNumbers, story, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { EVENT } from '../faults/publisher.js';
import { startListener } from '../pusher/listener.js';
import { appsNamed, connect, dataOf, startCrier, startCrierOn, startRedis, SUBSCRIBED, waitFor } from '../support/index.js';
import { startBehindProxy } from './behind-proxy.js';

const METRIC = 'crier_redis_refusals_total';
const ROOM = 'presence-room';

const configure = (name, value) => (redis) => redis.command('CONFIG', 'SET', name, value);
const refusesWrites = (redis, code) => redis.command('SET', 'probe', 1).then(() => false, ({ message }) => message.startsWith(code));

/** By the error's code. OOM lets through the small writes of presence, and BUSY not even a PUBLISH. */
const REFUSALS = {
  NOREPLICAS: { begin: configure('min-replicas-to-write', 1), end: configure('min-replicas-to-write', 0) },
  MISCONF: {
    async begin(redis) {
      rmSync(redis.folder, { recursive: true });
      await redis.command('CONFIG', 'SET', 'save', '3600 1');
      await redis.command('BGSAVE');
    },
    end: configure('save', ''),
  },
  OOM: { begin: configure('maxmemory', 1), end: configure('maxmemory', 0), allowsPresence: true },
  BUSY: {
    async begin(redis) {
      await redis.command('CONFIG', 'SET', 'busy-reply-threshold', 50);
      (await redis.connect()).command('EVAL', 'while true do end', 0).catch(() => {});
    },
    end: (redis) => redis.command('SCRIPT', 'KILL'),
    refusesAll: true,
  },
};

async function beginRefusing(redis, code) {
  await REFUSALS[code].begin(redis);
  await waitFor(() => refusesWrites(redis, code), code);
}

function assertRefused(verdict) {
  assert.equal(verdict.event, 'pusher:subscription_error');
  assert.equal(dataOf(verdict).status, 503);
}

const tryJoin = (client, user) => client.trySubscribe(ROOM, client.server.authorize(client.socketId, ROOM, { user_id: user }));

describe('a Redis that refuses', { concurrency: 5 }, () => {
  for (const [code, { end, allowsPresence, refusesAll }] of Object.entries(REFUSALS)) {
    test(`${code}: what needs a write gets a 503, a metric shows it, and all works again after it`, async (t) => {
      const crier = await startCrierOn(t, 'redis', { history: 'kept-*' }, { admin: true });
      const { redis } = crier;
      const [stayer, client] = [await connect(t, crier, { channels: ['kept-1'] }), await connect(t, crier)];
      await stayer.join(ROOM, { user_id: 'stayer' });
      await beginRefusing(redis, code);

      const joined = await tryJoin(client, 'refused');
      if (allowsPresence) assert.equal(joined.event, SUBSCRIBED);
      else assertRefused(joined);
      // A read needs no write, so it may well succeed.
      const read = await client.trySubscribe('kept-2');
      if (read.event !== SUBSCRIBED || refusesAll) assertRefused(read);
      const response = await crier.api('/events', { channel: 'kept-1', name: EVENT, data: '1' });
      assert.equal(response.status, 503);
      assert.match(response.json.error, new RegExp(code));
      assert.ok((await crier.metric(METRIC)) > 0);

      await end(redis);
      await waitFor(() => publishNumbers(crier, 'kept-1', [2]).then(() => true));
      assert.deepEqual((await storyUpTo(stayer, 2)).filter(Number.isInteger), [2]);
      const newcomer = await connect(t, crier);
      const { presence } = dataOf(await newcomer.join(ROOM, { user_id: 'newcomer' }));
      assert.deepEqual(presence.ids.sort(), ['newcomer', ...(allowsPresence ? ['refused'] : []), 'stayer']);
    });

    if (refusesAll) continue;

    test(`${code}: plain channels go on, also after a link reset, and an unrecorded PUBLISH is told`, async (t) => {
      const { redis, proxy, crier } = await startBehindProxy(t, { history: 'kept' });
      const since = await currentId(t, crier, 'kept');
      const early = await connect(t, crier, { channels: ['plain'] });
      await beginRefusing(redis, code);
      await redis.publish('kept', EVENT, 1);
      await redis.publish('plain', EVENT, 1);
      assert.deepEqual(await storyUpTo(early, 1), [1]);

      proxy.cut();
      // A full Redis 8.8 refuses new subscriptions, so there the worker is back once Redis has room.
      const refusal = await (await redis.connect()).command('SUBSCRIBE', 'probe').catch((error) => error);
      if (/^OOM/.test(refusal.message)) await crier.logged(/refused SSUBSCRIBE.*OOM/).then(() => end(redis));
      await early.until('crier:gap');
      const late = await connect(t, crier, { channels: ['plain', 'new'] });
      await redis.publish('plain', EVENT, 2);
      await publishNumbers(crier, 'plain', [3]);
      assert.deepEqual(await storyUpTo(early, 3), [1, 'broker_lost', 2, 3]);
      assert.deepEqual(await storyUpTo(late, 3), [2, 3]);

      await end(redis);
      await waitFor(() => publishNumbers(crier, 'kept', [2]).then(() => true));
      const resumed = await subscriberOf(t, crier, 'websocket', 'kept', { since });
      await storyUpTo(resumed, 2);
      assert.match(String(story(resumed.messages)[0]), /^(not_recorded|1)$/);
    });
  }

  test('a SUBSCRIBE that the ACL forbids is refused, and the connection goes on', async (t) => {
    const redis = await startRedis(t);
    const channels = ['&crier:!*', '&crier:allowed', '&crier:*cache-*'];
    await redis.command('ACL', 'SETUSER', 'crier', 'on', '>secret', '~*', '+@all', 'resetchannels', ...channels);
    const url = `redis://crier:secret@127.0.0.1:${redis.port}`;
    const crier = await startCrier(t, { redis: url }, { ready: false });
    const client = await connect(t, crier);
    assertRefused(await client.trySubscribe('forbidden'));
    await client.subscribe('allowed');
    await redis.publish('allowed', EVENT, 1);
    assert.deepEqual(await storyUpTo(client, 1), [1]);
  });

  test('a client event that could not be published is not reported to the webhook', async (t) => {
    const listener = await startListener(t);
    const history = [{ glob: ROOM, client_events: true }];
    const apps = appsNamed(['crier'], { client_events: true, history, webhook: [listener.url] });
    const crier = await startCrierOn(t, 'redis', {}, { config: { apps } });
    const [sender, receiver] = await Promise.all([connect(t, crier), connect(t, crier)]);
    await Promise.all([sender.join(ROOM, { user_id: 'sender' }), receiver.join(ROOM, { user_id: 'receiver' })]);
    await beginRefusing(crier.redis, 'OOM');
    await sender.send('client-refused', {}, ROOM);
    await sender.until('pusher:error');
    await REFUSALS.OOM.end(crier.redis);
    await sender.send('client-published', {}, ROOM);
    await receiver.until('client-published');

    const reported = () => listener.events().flatMap(({ name, event }) => (name === 'client_event' ? [event] : []));
    await waitFor(() => reported().includes('client-published'));
    assert.deepEqual(reported(), ['client-published']);
  });
});
