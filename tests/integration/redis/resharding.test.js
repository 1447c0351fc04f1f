// Where gaps come, and where they do not, as slots move between the masters of a Redis Cluster.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { currentId, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { EVENT, fcall } from '../faults/publisher.js';
import { GAP } from '../faults/subscriber.js';
import { connect, range, slotOf, startCrier, startRedisCluster, waitFor } from '../support/index.js';

const slotOfChannel = (channel) => slotOf(`crier:${channel}`);

function channelWhere(isRight) {
  for (let n = 0; ; n++) if (isRight(slotOfChannel(`kept-${n}`))) return `kept-${n}`;
}

const recordOf = async (master) => (await master.command('KEYS', 'crier:!{*}app'))[0];

async function marked(master, slot) {
  const record = await recordOf(master);
  await waitFor(async () => (await master.command('HGET', record, 'gaps')).includes(` ${slot},`), 'the gap of the move');
}

async function start(t) {
  const cluster = await startRedisCluster(t, { masters: 2, replicas: 0 });
  return { cluster, crier: await startCrier(t, { redis: cluster.url, history: 'kept-*' }) };
}

describe('resharding', { concurrency: true }, () => {
  test('a gap keeps its place and its id when its slot moves on, for a node that starts later too', async (t) => {
    const { cluster, crier } = await start(t);
    const [home, away] = cluster.masters;
    const channel = channelWhere((slot) => slot > 100 && slot < 8000);
    const since = await currentId(t, crier, channel);
    const live = await connect(t, crier, { channels: [channel] });
    await fcall(cluster, channel, EVENT, 0);
    for (const [n, master] of [away, home].entries()) {
      await cluster.moveSlot(slotOfChannel(channel), master);
      await marked(master, slotOfChannel(channel));
      await cluster.publish(channel, EVENT, n + 1);
      await storyUpTo(live, n + 1);
    }
    const gapAway = live.messages.slice(0, live.messages.indexOf(live.all(EVENT)[1])).findLast(({ event }) => event === GAP);
    for (const node of [crier, await startCrier(t, { redis: cluster.url, history: 'kept-*' })]) {
      const resume = async (id) => storyUpTo(await subscriberOf(t, node, 'websocket', channel, { since: id }), 2);
      // A replay that will have a gap also starts with one.
      assert.deepEqual(await resume(since), ['not_recorded', 0, 'not_recorded', 1, 'not_recorded', 2]);
      assert.deepEqual(await resume(gapAway.id), ['not_recorded', 1, 'not_recorded', 2]);
    }
  });

  test('more moves than a shard keeps gaps are still told on their slots, and on no others', async (t) => {
    const { cluster, crier } = await start(t);
    const target = cluster.masters[1];
    const [early, resident] = [channelWhere((slot) => slot === 9000), channelWhere((slot) => slot > 10000)];
    const [sinceEarly, since] = await Promise.all([early, resident].map((channel) => currentId(t, crier, channel)));
    const live = await connect(t, crier, { channels: [resident] });

    // Real moves would take most of a minute to leave these.
    const record = await recordOf(target);
    const [seconds, micros] = await target.command('TIME');
    const earlier = range(63).map((index) => `${seconds * 1e6 + Number(micros) + index} ${9000 + index} ${9000 + index},`);
    await target.command('HSET', record, 'gaps', (await target.command('HGET', record, 'gaps')) + earlier.join(''));
    await cluster.moveSlot(1000, target);
    await marked(target, 1000);
    assert.ok((await target.command('HGET', record, 'gaps')).split(',').length < 64);

    for (const channel of [early, resident]) await fcall(cluster, channel, EVENT, 1);
    assert.deepEqual(await storyUpTo(live, 1), [1]);
    assert.deepEqual(await storyUpTo(await subscriberOf(t, crier, 'websocket', resident, { since }), 1), [1]);
    const moved = await subscriberOf(t, crier, 'websocket', early, { since: sinceEarly });
    assert.deepEqual(await storyUpTo(moved, 1), ['not_recorded', 1]);
  });
});
