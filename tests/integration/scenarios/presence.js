// Presence channels, as a raw client and a backend see them.
import assert from 'node:assert/strict';
import { connect, dataOf, range, uniqueName } from '../support/index.js';

const ADDED = 'pusher_internal:member_added';
const REMOVED = 'pusher_internal:member_removed';

export const scenarios = {
  async 'a joiner gets the whole list, and the others one member_added'(t, server, transport) {
    const room = uniqueName('presence');
    const [first, second] = await Promise.all(range(2).map(() => connect(t, server, { transport })));
    const alone = await first.join(room, { user_id: 'u1', user_info: { role: 'host' } });
    assert.deepEqual(dataOf(alone), { presence: { ids: ['u1'], hash: { u1: { role: 'host' } }, count: 1 } });

    const { presence } = dataOf(await second.join(room, { user_id: 2 }));
    assert.deepEqual(presence.ids.sort(), ['2', 'u1']);
    assert.deepEqual(presence.hash, { u1: { role: 'host' }, 2: null });
    assert.equal(presence.count, 2);

    const { users } = (await server.api(`/channels/${room}/users`)).json;
    assert.deepEqual(users.map(({ id }) => id).sort(), ['2', 'u1']);

    await second.unsubscribe(room);
    assert.deepEqual(dataOf(await first.until(REMOVED)), { user_id: '2' });
    assert.deepEqual(first.all(ADDED).map(dataOf), [{ user_id: '2', user_info: null }]);
    assert.deepEqual(second.all(ADDED), []);
  },

  async 'members are users, not sockets'(t, server, transport) {
    const room = uniqueName('presence');
    const [watcher, tab1, tab2] = await Promise.all(range(3).map(() => connect(t, server, { transport })));
    await watcher.join(room, { user_id: 'u1' });
    await tab1.join(room, { user_id: 7 });
    assert.equal(dataOf(await tab2.join(room, { user_id: '7' })).presence.count, 2);

    await tab1.unsubscribe(room);
    await tab1.ping();
    await server.publish(room, 'one-tab-left');
    await watcher.until('one-tab-left');
    assert.deepEqual(watcher.all(REMOVED), []);

    await tab2.unsubscribe(room);
    await watcher.until(REMOVED);
    assert.equal(watcher.all(ADDED).length, 1);
  },

  async 'a client event names its sender, who cannot choose the name'(t, server, transport) {
    const room = uniqueName('presence');
    const [sender, peer] = await Promise.all(range(2).map(() => connect(t, server, { transport })));
    await Promise.all([sender.join(room, { user_id: 1 }), peer.join(room, { user_id: 2 })]);
    await sender.sendText(JSON.stringify({ event: 'client-typing', channel: room, data: 'yes', user_id: '3' }));
    assert.deepEqual(await peer.until('client-typing'), {
      event: 'client-typing',
      channel: room,
      data: 'yes',
      user_id: '1',
    });
  },

  async 'member data that was not signed is refused'(t, server, transport) {
    const room = uniqueName('presence');
    const client = await connect(t, server, { transport });
    const { auth } = server.authorize(client.socketId, room, { user_id: 'u1' });
    const verdict = await client.trySubscribe(room, { auth, channel_data: '{"user_id":"admin"}' });
    assert.equal(verdict.event, 'pusher:subscription_error');
    assert.deepEqual((await server.api(`/channels/${room}/users`)).json, { users: [] });
  },
};
