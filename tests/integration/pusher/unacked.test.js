// The `unacked` webhook across nodes, routes and shards.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { never } from '../auth/backend.js';
import { connect, dataOf, range, startCrier, startRedis, waitFor } from '../support/index.js';
import { startRedisCluster } from '../support/redis-cluster.js';
import { startListener } from './listener.js';

const own = (user) => `#server-to-user-${user}`;
const PAYLOAD = JSON.stringify({ event: 'note', data: '' });
const unacked = (listener) => listener.events().filter(({ name }) => name === 'unacked');
const fcall = (redis, user) => redis.command('FCALL', 'crier_publish', 1, `crier:${own(user)}`, PAYLOAD);
const STORES = { Redis: startRedis, Cluster: (t) => startRedisCluster(t, { replicas: 0, nodeTimeout: 15000 }) };

describe('unacked', { concurrency: true }, () => {
  for (const [name, startStore] of Object.entries(STORES)) {
    test(`${name}: each event comes once by any route, but for those acknowledged on another node`, async (t) => {
      const [redis, listener] = await Promise.all([startStore(t), startListener(t)]);
      const settings = { redis: redis.url, webhook: listener.url, acks: [`${own('reader')}=3600`, `${own('*')}=0.5`] };
      const [a, b] = await Promise.all(range(2).map(() => startCrier(t, settings)));
      const devices = await Promise.all([a, b].map((node) => connect(t, node)));
      for (const device of devices) {
        await device.signIn({ id: 'reader' });
        await device.subscribe(own('reader'));
      }
      const id = await fcall(redis, 'reader');
      await devices[0].until('note');
      await devices[0].send('crier:ack', { id }, own('reader'));
      assert.equal(dataOf(await devices[1].until('crier:acked')).id, id);
      await listener.hears(`acked ${own('reader')} reader`);

      const users = [...range(12).map((n) => `user-${n}`), '{a}', '}{'];
      for (const user of users) {
        await Promise.all([fcall(redis, user), redis.publish(own(user), 'note'), b.publish(own(user), 'note')]);
      }
      await waitFor(() => unacked(listener).length >= 3 * users.length);
      await fcall(redis, 'last');
      await listener.hears(`unacked ${own('last')} last`);
      for (const user of users) {
        const { messages } = (await a.api(`/channels/${encodeURIComponent(own(user))}/history`)).json;
        const reported = unacked(listener).filter(({ user_id }) => user_id === user);
        assert.deepEqual(messages.map(({ event }) => event), ['note', 'note', 'note']);
        assert.deepEqual(reported.map((event) => event.id).sort(), messages.map((message) => message.id));
      }
      assert.equal(listener.times(`acked ${own('reader')} reader`), 1);
    });
  }

  test('many that fall due together come once each, however slow the webhook', async (t) => {
    let answer;
    const answered = new Promise((resolve) => (answer = resolve));
    const [redis, listener] = await Promise.all([startRedis(t), startListener(t, () => answered)]);
    const crier = await startCrier(t, { redis: redis.url, webhook: listener.url, acks: `${own('*')}=0.1`, 'lease-time': 4 });
    const batch = range(100).map((n) => ({ channel: own(n), name: 'note', data: '', info: 'id' }));
    const ids = (await crier.api('/batch_events', { batch })).json.batch.map(({ id }, n) => `${n} ${id}`);
    await waitFor(() => unacked(listener).length > 0);
    const dueAt = async (index) => (await redis.command('ZRANGE', 'crier:!due', index, index, 'WITHSCORES'))[1];
    const taken = await dueAt(-1);
    await waitFor(async () => (await dueAt(-1)) > taken, 'the reports to be put off');
    assert.equal(await dueAt(0), await dueAt(-1));
    answer();
    await waitFor(async () => (await redis.command('EXISTS', 'crier:!due')) === 0, 'the reports to be settled');
    assert.deepEqual(unacked(listener).map(({ user_id, id }) => `${user_id} ${id}`).sort(), ids.sort());
  });

  test('a node that dies with the webhook undelivered, and a time with no node, lose none', async (t) => {
    const [redis, stuck, listener] = await Promise.all([startRedis(t), startListener(t, never), startListener(t)]);
    const settings = { redis: redis.url, acks: `${own('*')}=0.1`, 'lease-time': 1 };
    const first = await startCrier(t, { ...settings, webhook: stuck.url });
    const ids = [await fcall(redis, 'ann')];
    await waitFor(() => unacked(stuck).length === 1);
    await first.kill();
    ids.push(await fcall(redis, 'ann'));
    await startCrier(t, { ...settings, webhook: listener.url });
    await waitFor(() => unacked(listener).length >= 2);
    assert.deepEqual(unacked(listener).map(({ id }) => id).sort(), ids);
    await waitFor(async () => (await redis.command('EXISTS', 'crier:!due')) === 0, 'the reports to be settled');
  });
});
