// The history rules of several nodes are merged, and `record-publish` turns the recorder off.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { currentId, publishNumbers, span, storedNumbers, story, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { EVENT, fcall } from '../faults/publisher.js';
import { appsNamed, connect, range, startCrier, startCrierOn, uniqueName, waitFor } from '../support/index.js';

const beside = (t, { redis }, settings, options) => startCrier(t, { redis: redis.url, ...settings }, options);

/** Asks with a new channel that starts with `prefix`, so that it leaves no trace in another. */
async function isStored(server, prefix) {
  const channel = uniqueName(prefix);
  await publishNumbers(server, channel, [1]);
  return (await server.api(`/channels/${channel}/history`)).json.messages?.length === 1;
}

/** Publishes the three numbers from `first`, one by each route, and waits until `client` has them. */
async function byEveryRoute(redis, server, client, channel, first) {
  await fcall(redis, channel, EVENT, first);
  await publishNumbers(server, channel, [first + 1]);
  await redis.publish(channel, EVENT, first + 2);
  await storyUpTo(client, first + 2, channel);
}

describe('history rules across nodes', { concurrency: 4 }, () => {
  test('a node without rules comes and goes, and the others keep theirs', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'news' });
    const client = await connect(t, crier, { channels: ['news'] });
    const bare = await beside(t, crier);
    await byEveryRoute(crier.redis, bare, client, 'news', 1);
    await bare.stop();
    await byEveryRoute(crier.redis, crier, client, 'news', 4);
    assert.deepEqual(story(client.messages), span(1, 6));
    assert.deepEqual(await storedNumbers(crier, 'news'), span(1, 6));
  });

  test('an old node that replaces a worker in mid-rollout does not undo the new rule', async (t) => {
    const old = await startCrierOn(t, 'redis', { history: 'news', workers: 2 });
    const rolledOut = await beside(t, old, { history: ['news', 'added-*'] });
    await waitFor(() => isStored(old, 'added'));
    const [worker] = old.child.children();
    process.kill(worker, 'SIGKILL');
    await waitFor(() => old.child.children().filter((pid) => pid !== worker).length === 2);
    await waitFor(() => old.logs.match(/linked to/g).length >= 3);
    assert.ok(await isStored(rolledOut, 'added'));
    await old.stop();
    assert.ok(await isStored(rolledOut, 'added'));
  });

  test('a rule holds from the first node that has it to the last, and other channels get no gap', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'news' });
    const { redis } = crier;
    const client = await connect(t, crier, { channels: ['news', 'plain'] });
    const since = await currentId(t, crier, 'news');
    let published = 0;
    const publishNext = () => Promise.all([redis.publish('news', EVENT, ++published), redis.publish('plain', EVENT, published)]);
    const whilePublishing = async (promise) => {
      let isSettled = false;
      const settled = promise.finally(() => (isSettled = true));
      return (await Promise.all([settled, waitFor(() => publishNext().then(() => isSettled))]))[0];
    };

    const [first, last] = await whilePublishing(Promise.all(range(2).map(() => beside(t, crier, { history: 'added-*' }))));
    await whilePublishing(waitFor(() => isStored(crier, 'added')));
    await whilePublishing(first.stop());
    assert.ok(await isStored(crier, 'added'));
    await whilePublishing(last.stop());
    await whilePublishing(waitFor(async () => !(await isStored(crier, 'added'))));

    await publishNext();
    await waitFor(() => story(client.messages).filter((n) => n === published).length === 2);
    for (const channel of ['news', 'plain']) assert.deepEqual(story(client.messages, channel), span(1, published), channel);
    assert.deepEqual(await storyUpTo(await subscriberOf(t, crier, 'websocket', 'news', { since }), published), span(1, published));
  });

  test("a killed node's rule ends with its lease", async (t) => {
    const crier = await startCrierOn(t, 'redis', { 'lease-time': 1 });
    const other = await beside(t, crier, { history: 'added-*', 'lease-time': 1 });
    await waitFor(() => isStored(crier, 'added'));
    await other.kill();
    await waitFor(async () => !(await isStored(crier, 'added')));
  });

  test('a subscriber misses nothing when its channel gains history and loses it', async (t) => {
    const crier = await startCrierOn(t, 'redis');
    const client = await connect(t, crier, { channels: ['added-live'] });
    const other = await beside(t, crier, { history: 'added-*' });
    await waitFor(() => isStored(crier, 'added'));
    await byEveryRoute(crier.redis, other, client, 'added-live', 1);
    await other.stop();
    await waitFor(async () => !(await isStored(crier, 'added')));
    await byEveryRoute(crier.redis, crier, client, 'added-live', 4);
    assert.deepEqual(story(client.messages).filter(Number.isInteger), span(1, 6));
  });

  test('each limit is the most generous that a node has', async (t) => {
    const many = await startCrierOn(t, 'redis', { history: ['news=5/0.2', 'clock-*=5/0.2'] });
    const long = await beside(t, many, { history: ['n*=2/600', 'added-*'] });
    await waitFor(() => isStored(many, 'added'));
    await publishNumbers(long, 'news', span(1, 4));
    for (const n of span(5, 8)) await fcall(many.redis, 'news', EVENT, n);
    await publishNumbers(many, 'clock-1', [1]);
    await waitFor(async () => (await storedNumbers(many, 'clock-1')).length === 0, 'the short age to pass');
    for (const node of [many, long]) assert.deepEqual(await storedNumbers(node, 'news'), span(4, 8));
  });

  test('a client event is stored if the rule of any node asks for it', async (t) => {
    const rule = (name) => ({ config: { history: [{ glob: 'private-room', client_events: `client-${name}` }, `${name}-*`] } });
    const first = await startCrierOn(t, 'redis', { 'client-events': true }, rule('a'));
    await Promise.all(['b', 'c'].map((name) => beside(t, first, { 'client-events': true }, rule(name))));
    await waitFor(async () => (await isStored(first, 'b')) && isStored(first, 'c'));
    const [sender, reader] = await Promise.all([connect(t, first), connect(t, first)]);
    for (const client of [sender, reader]) await client.join('private-room');
    for (const name of ['a', 'b', 'c', 'd']) await sender.send(`client-${name}`, {}, 'private-room');
    await reader.until('client-d');
    const { messages } = (await first.api('/channels/private-room/history')).json;
    assert.deepEqual(messages.map(({ event }) => event), ['client-a', 'client-b', 'client-c']);
  });

  test('the merged rules come back after a flush', async (t) => {
    const first = await startCrierOn(t, 'redis', { history: 'first-*' });
    const second = await beside(t, first, { history: 'second-*' });
    await first.redis.command('FLUSHALL');
    await waitFor(async () => (await isStored(first, 'second')) && isStored(second, 'first'));
  });

  test('while no node runs, FCALL follows the last rules', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'news=2' });
    await crier.stop();
    for (const n of span(1, 3)) await fcall(crier.redis, 'news', EVENT, n);
    await crier.start();
    assert.deepEqual(await storedNumbers(crier, 'news'), [2, 3]);
  });
});

describe('record-publish', { concurrency: 2 }, () => {
  test('when off, there is no recorder, and no gap for the time that no node ran', async (t) => {
    const settings = { history: 'news', 'lease-time': 1 };
    const crier = await startCrierOn(t, 'redis', settings, { admin: true, env: { CRIER_RECORD_PUBLISH: 'false' } });
    const since = await currentId(t, crier, 'news');
    await crier.kill();
    await fcall(crier.redis, 'news', EVENT, 1);
    await crier.start();
    const client = await subscriberOf(t, crier, 'websocket', 'news', { since });
    await client.subscribe('plain');
    await crier.redis.publish('plain', 'live');
    await client.until('live');
    await publishNumbers(crier, 'news', [2]);
    assert.deepEqual(await storyUpTo(client, 2), [1, 2]);
    // First, since reading the metrics starts a pattern of its own, to count publishes.
    assert.equal(await crier.redis.command('PUBSUB', 'NUMPAT'), 0);
    assert.equal(await crier.metric('crier_recorders'), 0);
  });

  test('it is set for each app', async (t) => {
    const [on, off] = appsNamed(['on', 'off'], { history: ['news'] });
    const crier = await startCrierOn(t, 'redis', {}, { config: { apps: [on, { ...off, record_publish: false }] } });
    const servers = [on, off].map((app) => crier.forApp(app));
    const ids = await Promise.all(servers.map((server) => currentId(t, server, 'news')));
    await crier.stop();
    await crier.start();
    const stories = servers.map(async (server, index) => {
      const client = await subscriberOf(t, server, 'websocket', 'news', { since: ids[index] });
      await publishNumbers(server, 'news', [1]);
      return storyUpTo(client, 1);
    });
    assert.deepEqual(await Promise.all(stories), [['not_recorded', 1], [1]]);
  });
});
