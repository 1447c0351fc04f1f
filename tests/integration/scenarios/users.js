// Signed-in users, as a raw client and a backend see them.
import assert from 'node:assert/strict';
import { connect, dataOf, range, uniqueName, waitFor } from '../support/index.js';

const isOnline = async (server, id) => (await server.api(`/users?ids=${id}`)).json.users[id].online;

export const scenarios = {
  async "only a user hears that user's own channel"(t, server, transport) {
    const id = uniqueName('user');
    const own = `#server-to-user-${id}`;
    const [user, stranger] = await Promise.all(range(2).map(() => connect(t, server, { transport })));
    assert.equal((await stranger.trySubscribe(own)).event, 'pusher:subscription_error');
    await stranger.signIn({ id: uniqueName('user') });
    assert.equal((await stranger.trySubscribe(own)).event, 'pusher:subscription_error');

    assert.deepEqual(dataOf(await user.signIn({ id })), { user_data: JSON.stringify({ id }) });
    await user.subscribe(own, { auth: '' });
    await server.publish(own, 'note', 'for one user');
    assert.equal((await user.until('note', own)).data, 'for one user');
    await stranger.ping();
    assert.deepEqual(stranger.all('note'), []);
  },

  async 'a signed-in user joins presence as that user, and cannot become another'(t, server, transport) {
    const id = uniqueName('user');
    const client = await connect(t, server, { transport });
    await client.signIn({ id, user_info: { role: 'host' } });
    await client.send('pusher:signin', server.authenticate(client.socketId, { id: 'other' }));
    await client.until('pusher:error');
    assert.deepEqual(dataOf(await client.join(uniqueName('presence'))).presence.hash, { [id]: { role: 'host' } });
  },

  async 'a watchlist starts with who is online, and only its first 100 count'(t, server, transport) {
    const watchlist = range(101).map(() => uniqueName('user'));
    const [friend, watcher] = await Promise.all(range(2).map(() => connect(t, server, { transport })));
    await friend.signIn({ id: watchlist[0] });
    await watcher.signIn({ id: uniqueName('user'), watchlist });
    assert.equal((await watcher.until('pusher:error')).data.code, 4302);
    assert.deepEqual(dataOf(await watcher.until('pusher_internal:watchlist_events')).events, [
      { name: 'online', user_ids: watchlist.slice(0, 1) },
      { name: 'offline', user_ids: watchlist.slice(1, 100) },
    ]);
  },

  async "terminating a user closes that user's connections, and watchers are told"(t, server, transport) {
    const id = uniqueName('user');
    const [watcher, ...tabs] = await Promise.all(range(3).map(() => connect(t, server, { transport })));
    const told = (name) =>
      watcher.until(
        (message) =>
          message.event === 'pusher_internal:watchlist_events' &&
          dataOf(message).events.some((event) => event.name === name && event.user_ids.includes(id)),
      );
    await watcher.signIn({ id: uniqueName('user'), watchlist: [id] });
    assert.equal(await isOnline(server, id), false);

    for (const tab of tabs) await tab.signIn({ id });
    await told('online');
    await waitFor(() => isOnline(server, id));

    assert.equal((await server.api(`/users/${id}/terminate_connections`, {})).status, 200);
    for (const tab of tabs) assert.equal((await tab.closed()).code, 4009);
    await told('offline');
    assert.equal(await isOnline(server, id), false);
    await watcher.ping();
  },
};
