// An app written for Pusher: stock pusher-js in front and the stock SDK behind.
import assert from 'node:assert/strict';
import { range, uniqueName, waitFor } from '../support/index.js';
import { connectPusher, nextEvent, pusherSdk, record } from '../support/stock.js';

/** The channel, with `heard(event)`, which reads on to that event. */
async function subscribe(pusher, name) {
  const channel = pusher.subscribe(name);
  const inbox = record(channel);
  channel.heard = (wanted) => inbox.until(({ event }) => event === wanted, `${wanted} on ${name}`);
  await channel.heard('pusher:subscription_succeeded');
  return channel;
}

export const scenarios = {
  async 'public and private channels hear triggers and batches'(t, server, transport) {
    const sdk = pusherSdk(server);
    const pusher = await connectPusher(t, server, { transport });
    assert.equal(pusher.connection.connection.transport.name, transport);
    const names = [uniqueName(), uniqueName('private')];
    const channels = await Promise.all(names.map((name) => subscribe(pusher, name)));

    await sdk.trigger(names, 'update', 'skipped', { socket_id: pusher.connection.socket_id });
    await sdk.trigger(names, 'update', { price: 19.99, name: 'é😀' });
    await sdk.triggerBatch(names.map((channel) => ({ channel, name: 'update', data: 'plain text' })));
    for (const channel of channels) {
      assert.deepEqual((await channel.heard('update')).data, { price: 19.99, name: 'é😀' });
      assert.equal((await channel.heard('update')).data, 'plain text');
    }
  },

  async 'presence follows members, who exchange client events'(t, server, transport) {
    const name = uniqueName('presence');
    const users = [
      { id: 'u1', user_info: { role: 'host' } },
      { id: 'u2', user_info: { role: 'guest' } },
    ];
    const [host, guest] = await Promise.all(users.map((user) => connectPusher(t, server, { transport, user })));
    const hostRoom = await subscribe(host, name);
    const guestRoom = await subscribe(guest, name);
    assert.deepEqual(guestRoom.members.members, { u1: { role: 'host' }, u2: { role: 'guest' } });
    assert.equal(guestRoom.members.me.id, 'u2');
    assert.deepEqual((await hostRoom.heard('pusher:member_added')).data, { id: 'u2', info: { role: 'guest' } });

    const info = await pusherSdk(server).get({ path: `/channels/${name}`, params: { info: 'user_count' } });
    assert.deepEqual(await info.json(), { occupied: true, user_count: 2 });

    let sender;
    hostRoom.bind('client-wave', (data, metadata) => (sender = metadata.user_id));
    guestRoom.trigger('client-wave', { hand: 'left' });
    assert.deepEqual((await hostRoom.heard('client-wave')).data, { hand: 'left' });
    assert.equal(sender, 'u2');
    guest.unsubscribe(name);
    assert.equal((await hostRoom.heard('pusher:member_removed')).data.id, 'u2');
  },

  async 'an encrypted channel is read end to end'(t, server, transport) {
    const sdk = pusherSdk(server, { encryptionMasterKeyBase64: Buffer.alloc(32, 7).toString('base64') });
    const name = uniqueName('private-encrypted');
    const channel = await subscribe(await connectPusher(t, server, { transport, sdk }), name);
    await sdk.trigger(name, 'secret', { pin: 1234 });
    assert.deepEqual((await channel.heard('secret')).data, { pin: 1234 });
  },

  async 'a cache channel misses for the first client and serves the second'(t, server, transport) {
    const name = uniqueName('cache');
    const first = await subscribe(await connectPusher(t, server, { transport }), name);
    await first.heard('pusher:cache_miss');
    await pusherSdk(server).trigger(name, 'state', { level: 3 });
    const second = await subscribe(await connectPusher(t, server, { transport }), name);
    assert.deepEqual((await second.heard('state')).data, { level: 3 });
    await waitFor(() => first.subscriptionCount === 2);
  },

  async 'a user signs in, is watched, gets an event and is terminated'(t, server, transport) {
    const sdk = pusherSdk(server);
    const id = uniqueName('user');
    const watcher = await connectPusher(t, server, { transport, user: { id: uniqueName('user'), watchlist: [id] } });
    const changes = record(watcher.user.watchlist);
    watcher.signin();
    const pusher = await connectPusher(t, server, { transport, user: { id } });
    pusher.signin();
    assert.deepEqual((await changes.until(({ event }) => event === 'online')).data.user_ids, [id]);

    await waitFor(() => pusher.user.serverToUserChannel?.subscribed);
    const note = nextEvent(pusher.user, 'note');
    await sdk.sendToUser(id, 'note', { unread: 1 });
    assert.deepEqual(await note, { unread: 1 });

    await sdk.terminateUserConnections(id);
    await waitFor(() => pusher.connection.state === 'disconnected');
    await changes.until(({ event }) => event === 'offline');
  },

  async 'nothing is lost when a stream rolls over'(t, server, transport) {
    const name = uniqueName();
    const pusher = await connectPusher(t, server, { transport });
    const socketId = pusher.connection.socket_id;
    const channel = await subscribe(pusher, name);
    const events = range(60).map((n) => ({ channel: name, name: 'big', data: { n, text: 'é😀x'.repeat(1000) } }));
    await pusherSdk(server).triggerBatch(events.map((event) => ({ ...event })));
    for (const { data } of events) assert.deepEqual((await channel.heard('big')).data, data);
    assert.equal(pusher.connection.socket_id, socketId);
  },
};
