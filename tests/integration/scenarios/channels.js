// Public, private and cache channels, as a raw client sees them.
import assert from 'node:assert/strict';
import { connect, dataOf, range, SUBSCRIBED, uniqueName, waitFor } from '../support/index.js';

export const scenarios = {
  async 'the server speaks first, and answers a ping'(t, server, transport) {
    const client = await connect(t, server, { transport });
    const greeting = client.messages[0];
    assert.equal(typeof greeting.data, 'string');
    assert.match(dataOf(greeting).socket_id, /^\d+\.\d+$/);
    assert.ok(dataOf(greeting).activity_timeout > 0);
    await client.send('pusher:ping');
    assert.deepEqual(await client.next(), { event: 'pusher:pong', data: '{}' });
  },

  async 'events arrive once and in order, until the client unsubscribes'(t, server, transport) {
    const [news, other] = [uniqueName(), uniqueName()];
    const client = await connect(t, server, { transport, channels: [news, other] });
    const numbers = range(200).map(String);
    await server.api('/batch_events', { batch: numbers.map((data) => ({ channel: news, name: 'n', data })) });
    await client.until(({ data }) => data === '199');

    await client.unsubscribe(news);
    await client.ping();
    await server.publish(news, 'n', 'too late');
    await server.publish(other, 'done');
    await client.until('done');
    assert.deepEqual(
      client.all('n'),
      numbers.map((data) => ({ event: 'n', channel: news, data })),
    );
  },

  async 'a history channel and a plain one share a connection'(t, server, transport) {
    const channels = [uniqueName('kept'), uniqueName('plain')];
    const client = await connect(t, server, { transport, channels });
    for (const n of range(10)) await server.publish(channels[n % 2], 'n', String(n));
    await waitFor(() => client.all('n').length === 10);
    const [kept, plain] = channels.map((name) => client.all('n').filter(({ channel }) => channel === name));
    assert.deepEqual(kept.map(dataOf), [0, 2, 4, 6, 8]);
    assert.deepEqual(plain.map(dataOf), [1, 3, 5, 7, 9]);
    assert.ok(kept.every(({ id }) => id) && plain.every(({ id }) => id === undefined));
  },

  async 'a publisher can skip one connection'(t, server, transport) {
    const channels = [uniqueName()];
    const [skipped, other] = await Promise.all(range(2).map(() => connect(t, server, { transport, channels })));
    await server.publish(channels[0], 'to-others', '', { socket_id: skipped.socketId });
    await server.publish(channels[0], 'to-all');
    await Promise.all([skipped.until('to-all'), other.until('to-all')]);
    assert.deepEqual([skipped.all('to-others').length, other.all('to-others').length], [0, 1]);
  },

  async 'a private channel needs a signature for this very socket'(t, server, transport) {
    const [channel, open] = [uniqueName('private'), uniqueName()];
    const member = await connect(t, server, { transport });
    const outsider = await connect(t, server, { transport, channels: [open] });
    await member.join(channel);
    for (const extra of [
      {},
      { auth: '' },
      { auth: `${server.app.key}:${'0'.repeat(64)}` },
      server.authorize(member.socketId, channel),
    ]) {
      const verdict = await outsider.trySubscribe(channel, extra);
      assert.equal(verdict.event, 'pusher:subscription_error');
      assert.ok([401, 403].includes(dataOf(verdict).status));
    }
    await server.publish(channel, 'secret', 'for members');
    assert.equal((await member.until('secret')).data, 'for members');
    await server.publish(open, 'done');
    await outsider.until('done');
    assert.deepEqual(outsider.all('secret'), []);
  },

  async 'a client event reaches each other member once, and not its sender'(t, server, transport) {
    const channel = uniqueName('private');
    const [sender, ...peers] = await Promise.all(range(3).map(() => connect(t, server, { transport })));
    for (const client of [sender, ...peers]) await client.join(channel);
    await sender.sendText(`{"event":"client-move","channel":"${channel}","data":{"x":1.10}}`);
    for (const peer of peers) await peer.until('client-move');
    await server.publish(channel, 'done');
    for (const client of [sender, ...peers]) await client.until('done');
    assert.deepEqual(sender.all('client-move'), []);
    for (const peer of peers) {
      assert.deepEqual(peer.all('client-move'), [{ event: 'client-move', channel, data: '{"x":1.10}' }]);
    }
  },

  async 'client events from outsiders, on public channels or with other names are refused'(t, server, transport) {
    const [channel, open] = [uniqueName('private'), uniqueName()];
    const [listener, member, outsider] = await Promise.all(
      range(3).map(() => connect(t, server, { transport, channels: [open] })),
    );
    await Promise.all([listener.join(channel), member.join(channel)]);
    const attempts = [
      [outsider, 'client-x', channel],
      [member, 'client-x', open],
      [member, 'pusher_internal:member_added', channel],
      [member, 'crier:gap', channel],
      [member, 'update', channel],
    ];
    for (const [client, event, target] of attempts) {
      await client.send(event, 'forbidden', target);
      assert.equal(typeof (await client.until('pusher:error')).data.message, 'string');
    }
    await member.send('client-done', {}, channel);
    await listener.until('client-done');
    assert.doesNotMatch(JSON.stringify(listener.messages), /forbidden/);
  },

  async 'a cache channel hands a newcomer its last backend event'(t, server, transport) {
    const channel = uniqueName('private-cache');
    const [first, second] = await Promise.all(range(2).map(() => connect(t, server, { transport })));
    await first.join(channel);
    await first.until('pusher:cache_miss', channel);
    await server.publish(channel, 'state', 'old');
    await server.publish(channel, 'state', 'new');
    await first.send('client-note', {}, channel);
    await first.ping();

    await second.join(channel);
    await server.publish(channel, 'done');
    await second.until('done');
    const heard = second.messages.filter(({ event }) => !/^pusher_internal:|established|client-note/.test(event));
    assert.deepEqual(
      heard.map(({ event, data }) => [event, data]),
      [
        ['state', 'new'],
        ['done', ''],
      ],
    );
  },

  async 'subscribers are told how many they are'(t, server, transport) {
    const channels = [uniqueName()];
    const counted = (client, count) =>
      client.until(
        (message) =>
          message.event === 'pusher_internal:subscription_count' && dataOf(message).subscription_count === count,
      );
    const first = await connect(t, server, { transport, channels });
    await counted(first, 1);
    const second = await connect(t, server, { transport, channels });
    await Promise.all([counted(first, 2), counted(second, 2)]);
    await second.unsubscribe(channels[0]);
    await counted(first, 1);
  },

  async 'subscribing twice does not deliver twice'(t, server, transport) {
    const channel = uniqueName();
    const client = await connect(t, server, { transport, channels: [channel] });
    await client.send('pusher:subscribe', { channel });
    await client.ping();
    await server.publish(channel, 'once');
    await server.publish(channel, 'done');
    await client.until('done');
    assert.equal(client.all('once').length, 1);
    assert.deepEqual(client.all(SUBSCRIBED)[0], { event: SUBSCRIBED, channel, data: '{}' });
  },

  async 'a malformed message earns its sender an error and harms no one'(t, server, transport) {
    const channels = [uniqueName()];
    const [sender, other] = await Promise.all(range(2).map(() => connect(t, server, { transport, channels })));
    const isError = ({ event }) => event.endsWith('error');
    const texts = [
      'null',
      '[]',
      'not json',
      '{"event":7}',
      '{"event":"pusher:subscribe"}',
      '{"event":"pusher:subscribe","data":{"channel":7}}',
      '{"event":"pusher:subscribe","data":{"channel":"no spaces"}}',
      '{"event":"pusher:subscribe","data":{"channel":"#online-u1"}}',
      '{"event":"pusher:signin","data":[]}',
      '['.repeat(15000) + ']'.repeat(15000),
    ];
    for (const text of texts) {
      const response = await sender.sendText(text);
      if (response?.status !== 400) await sender.until(isError);
    }
    await server.publish(channels[0], 'done');
    await Promise.all([sender.until('done'), other.until('done')]);
    assert.deepEqual(other.messages.filter(isError), []);
  },

  async 'large events of any characters survive a long stream'(t, server, transport) {
    const channel = uniqueName();
    const client = await connect(t, server, { transport, channels: [channel] });
    const texts = range(8).map((n) => `${n}é😀"\\\n\u2028\0`.repeat(4000));
    await server.api('/batch_events', { batch: texts.map((data) => ({ channel, name: 'big', data })) });
    for (const text of texts) assert.ok((await client.until('big')).data === text);
    assert.equal(client.all('pusher:connection_established').length, 1);
  },
};
