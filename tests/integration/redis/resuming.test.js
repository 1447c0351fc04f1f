// Who is told of what after Redis has lost data, and who is not.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { currentId, publishNumbers, story, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { EVENT, fcall } from '../faults/publisher.js';
import { connect, startCrier, startCrierOn, startRedis, startRedisCluster, waitFor } from '../support/index.js';

const SETTINGS = { history: 'news*', acks: 'inbox' };
const STORES = { Redis: startRedis, Cluster: (t) => startRedisCluster(t, { replicas: 0, nodeTimeout: 15000 }) };
const resume = (t, crier, since, channel = 'news') => subscriberOf(t, crier, 'websocket', channel, { since });

describe('resuming after a loss', { concurrency: true }, () => {
  test("one client's id from before a flush brings no gap to another that resumes beside it", async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    const before = await currentId(t, crier, 'news');
    await crier.redis.command('FLUSHALL');
    await waitFor(() => fcall(crier.redis, 'news-other', EVENT, 1));
    const after = await currentId(t, crier, 'news');
    await publishNumbers(crier, 'news', [1]);
    assert.deepEqual(await storyUpTo(await resume(t, crier, before), 1), ['history_lost', 1]);
    assert.deepEqual(await storyUpTo(await resume(t, crier, after), 1), [1]);
  });

  test("one client's id that was rolled back does not cost another the events that are held", async (t) => {
    const crier = await startCrierOn(t, 'redis', SETTINGS);
    const { redis } = crier;
    const held = await fcall(redis, 'news', EVENT, 1);
    await fcall(redis, 'news', EVENT, 2);
    await redis.command('SAVE');
    const lost = await fcall(redis, 'news', EVENT, 3);
    await redis.restart();
    await waitFor(() => publishNumbers(crier, 'news', [4]).then(() => true));
    assert.deepEqual(await storyUpTo(await resume(t, crier, lost), 4), ['history_lost', 4]);
    assert.deepEqual((await storyUpTo(await resume(t, crier, held), 4)).slice(-3), [2, 'not_recorded', 4]);
  });

  test('a lost link is told on a cache channel, which stores no client event whatever its rule says', async (t) => {
    const config = { history: [{ glob: 'private-*', client_events: true }] };
    const crier = await startCrierOn(t, 'redis', { 'client-events': true }, { config });
    const client = await connect(t, crier);
    const channels = ['private-news', 'private-cache-news'];
    for (const channel of channels) await client.join(channel);
    await crier.redis.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
    await waitFor(() => story(client.messages, 'private-cache-news').includes('broker_lost'), 'the gap');
    await waitFor(() => publishNumbers(crier, 'private-news', [1]).then(() => true));
    assert.ok(!(await storyUpTo(client, 1, 'private-news')).includes('broker_lost'));
  });

  for (const [name, startStore] of Object.entries(STORES)) {
    test(`${name}: "start" and "acked" are told of a flush at once, and of nothing before it`, async (t) => {
      const redis = await startStore(t);
      const crier = await startCrier(t, { ...SETTINGS, redis: redis.url });
      const [early, late] = await Promise.all([connect(t, crier), connect(t, crier)]);
      const starts = Object.entries({ news: 'start', inbox: 'acked' });
      const storiesOf = async (client, n) => {
        await Promise.all(starts.map(([channel]) => publishNumbers(crier, channel, [n])));
        const stories = [];
        for (const [channel, since] of starts) {
          await client.subscribe(channel, { since });
          stories.push(await storyUpTo(client, n, channel));
          await client.unsubscribe(channel);
        }
        await client.ping();
        return stories;
      };
      for (const client of [early, late]) await client.signIn({ id: 'ann' });
      assert.deepEqual(await storiesOf(early, 1), [[1], [1]]);
      await Promise.all((redis.nodes ?? [redis]).map((node) => node.command('FLUSHALL')));
      for (const seen of await storiesOf(late, 2)) assert.deepEqual([seen[0], seen.filter(Number.isInteger)], ['history_lost', [2]]);
    });
  }
});
