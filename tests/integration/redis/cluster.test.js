// Every feature on a Redis Cluster, with names enough to meet each of its masters.
// CRIER_TEST_CLUSTER=1 puts the other test files on one too.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { startNginx } from '../faults/nginx.js';
import { currentId, publishNumbers, span, storedNumbers, story, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { EVENT, fcall } from '../faults/publisher.js';
import { channelOf, DEMO, guest, ircUser, startChat } from '../irc/client.js';
import { startListener } from '../pusher/listener.js';
import { describeScenarios, SCENARIO_SETTINGS } from '../scenarios/index.js';
import { connect, dataOf, range, startCrier, startRedisCluster, suiteOwner, uniqueName, waitFor } from '../support/index.js';

describe('on a Redis Cluster', () => {
  const suite = suiteOwner();
  let cluster, listener, nodes;
  before(async () => {
    [cluster, listener] = await Promise.all([startRedisCluster(suite, { replicas: 0 }), startListener(suite)]);
    const history = [SCENARIO_SETTINGS.history, '#server-to-user-{*'];
    const settings = { ...SCENARIO_SETTINGS, history, webhook: listener.url, 'leave-grace': 0.1, 'offline-grace': 0.1 };
    // The second is given only one node's plain URL.
    const urls = [cluster.url, cluster.nodes[1].url];
    nodes = await Promise.all(urls.map((redis) => startCrier(suite, { redis, ...settings })));
  });

  /** A new name for each master, whose slot it has. */
  const onEachMaster = (prefix, channelFor = (name) => name) =>
    cluster.masters.map((master) => {
      for (;;) {
        const name = uniqueName(prefix);
        if (cluster.masterOf(`crier:${channelFor(name)}`) === master) return name;
      }
    });

  // Round robin, so the HTTP transports' requests are relayed between the nodes.
  describeScenarios('behind nginx', (owner) => startNginx(owner, nodes));

  test('a plain PUBLISH to any master is stored once, in one sequence with FCALL and the HTTP API', async (t) => {
    for (const channel of onEachMaster('kept')) {
      const since = await currentId(t, nodes[0], channel);
      const live = await connect(t, nodes[1], { channels: [channel] });
      for (const [index, master] of cluster.masters.entries()) {
        await master.publish(channel, EVENT, index + 1);
        await storyUpTo(live, index + 1);
      }
      const id = await fcall(cluster, channel, EVENT, 4);
      await publishNumbers(nodes[0], channel, [5]);
      const resumed = await subscriberOf(t, nodes[0], 'sse', channel, { since });
      for (const client of [live, resumed]) assert.deepEqual(await storyUpTo(client, 5), span(1, 5));
      assert.equal(resumed.all(EVENT)[3].id, id);
      assert.deepEqual(await storedNumbers(nodes[1], channel), span(1, 5));
    }
  });

  test('one request reaches channels on every master, and its retry none', async (t) => {
    const channels = [...onEachMaster('kept'), ...onEachMaster('plain')];
    const client = await connect(t, nodes[1], { channels });
    const event = { channels, name: EVENT, data: '1' };
    for (const node of nodes) assert.equal((await node.api('/events', event, { 'idempotency-key': 'one' })).status, 200);
    for (const channel of channels) await publishNumbers(nodes[0], channel, [2]);
    await waitFor(() => channels.every((channel) => story(client.messages, channel).includes(2)));
    for (const channel of channels) assert.deepEqual(story(client.messages, channel), [1, 2], channel);
  });

  test("a user's id may hold braces", async (t) => {
    for (const id of ['{', '{}', '{a}', '{a}{b}', '{}x}']) {
      const channel = `#server-to-user-${id}`;
      await publishNumbers(nodes[0], channel, [1]);
      await fcall(cluster, channel, EVENT, 2);
      const client = await connect(t, nodes[1]);
      await client.signIn({ id });
      await client.subscribe(channel, { last: 5 });
      await cluster.publish(channel, EVENT, 3);
      assert.deepEqual(await storyUpTo(client, 3), [1, 2, 3], id);
    }
  });

  test('presence, queries and webhooks cover every master', async (t) => {
    const rooms = onEachMaster('presence-hall');
    const [stayer, leaver] = await Promise.all(nodes.map((node) => connect(t, node)));
    await leaver.signIn({ id: 'leaver' });
    for (const room of rooms) {
      await stayer.join(room, { user_id: 'stayer' });
      assert.deepEqual(dataOf(await leaver.join(room, { user_id: 'leaver' })).presence.ids.sort(), ['leaver', 'stayer']);
    }
    const { json } = await nodes[0].api('/channels?filter_by_prefix=presence-hall&info=user_count');
    assert.deepEqual(json.channels, Object.fromEntries(rooms.map((room) => [room, { user_count: 2 }])));

    leaver.close();
    await listener.hears('user_offline leaver', ...rooms.map((room) => `member_removed ${room} leaver`));
    stayer.close();
    await listener.hears(...rooms.map((room) => `channel_vacated ${room}`));
    for (const room of rooms) {
      const lines = [`channel_occupied ${room}`, `member_added ${room} leaver`, `member_removed ${room} leaver`];
      assert.deepEqual(lines.map(listener.times), [1, 1, 1]);
    }
  });

  test('two nodes are one chat network', async (t) => {
    const settings = { redis: cluster.url, 'redis-prefix': 'chat:' };
    const [a, b] = await Promise.all(range(2).map(() => startChat(t, settings, DEMO)));
    const rooms = range(8).map((n) => `#room-${n}`);
    assert.equal(new Set(rooms.map((room) => cluster.masterOf(`chat:${channelOf(room)}`))).size, 3);
    const onA = await ircUser(t, a, { nick: 'on-a', rooms });
    await onA.ask(`TOPIC ${rooms[0]} :shared`);
    const onB = await ircUser(t, b, { nick: 'on-b', rooms });
    assert.ok(onB.items.some((line) => / 332 .* :shared$/.test(line)));
    assert.deepEqual((await onB.codes('NICK on-a', 'PRIVMSG on-a :private')).filter(Number), ['433']);
    await onA.hears(/ PRIVMSG on-a :private$/);
    const visitor = await guest(t, a);
    for (const room of rooms) {
      onB.send(`PRIVMSG ${room} :in ${room}`);
      await onA.hears(new RegExp(` :in ${room}$`));
      await visitor.subscribe(channelOf(room), { last: 5 });
      await visitor.until(({ data }) => data.includes(`in ${room}`));
    }
  });

  test("crier's own traffic does not cross the cluster bus", async (t) => {
    const sent = async () => (await cluster.each('CLUSTER', 'INFO')).map((info) => info.match(/publish_sent:(\d+)/)?.[1]);
    const before = await sent();
    for (const channel of [...onEachMaster('kept'), ...onEachMaster('plain')]) {
      const client = await connect(t, nodes[1], { channels: [channel] });
      await client.join(`presence-of-${channel}`, { user_id: 'u1' });
      await publishNumbers(nodes[0], channel, [1]);
      await fcall(cluster, channel, EVENT, 2);
      await storyUpTo(client, 2);
    }
    assert.deepEqual(await sent(), before);
  });

  test('a PUBLISH that the bus drops is told, with no next event to prompt it', async (t) => {
    for (const prefix of ['kept', 'plain']) {
      const [channel] = onEachMaster(prefix);
      const client = await connect(t, nodes[1], { channels: [channel] });
      await cluster.breakBusLinks(cluster.masters[1], `crier:${channel}`, JSON.stringify({ event: EVENT, data: 1 }));
      await client.until('crier:gap');
    }
  });

  test('a PUBLISH that the bus drops while the recorder is frozen is told after what came before it', async (t) => {
    const settings = { redis: cluster.url, 'redis-prefix': 'frozen:', history: 'kept', 'lease-time': 2 };
    const recorder = await startCrier(t, settings);
    const client = await connect(t, await startCrier(t, settings), { channels: ['kept'] });
    recorder.signal('SIGSTOP');
    const sender = cluster.masters.find((master) => master !== cluster.masterOf('frozen:kept'));
    await cluster.masterOf('frozen:kept').command('PUBLISH', 'frozen:kept', JSON.stringify({ event: EVENT, data: 1 }));
    await cluster.breakBusLinks(sender, 'frozen:kept', 'dropped');
    await client.until('crier:gap');
    assert.equal(story(client.messages)[0], 1);
  });
});
