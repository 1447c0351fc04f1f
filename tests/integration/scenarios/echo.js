// A Laravel app: stock laravel-echo in front, and behind it what Laravel's pusher driver sends.
import assert from 'node:assert/strict';
import { Inbox, uniqueName, within } from '../support/index.js';
import { connectEcho, pusherSdk } from '../support/stock.js';

const subscribed = (channel) => within(new Promise((resolve) => channel.subscribed(resolve)), channel.name);

export const scenarios = {
  async 'events, toOthers and notifications arrive'(t, server, transport) {
    const sdk = pusherSdk(server);
    const echo = await connectEcho(t, server, { transport });
    const [news, model] = [uniqueName('news.all'), uniqueName('App.Models.User')];
    const heard = new Inbox();
    const keep = (data) => heard.push(data);
    await Promise.all([
      subscribed(echo.channel(news).listen('OrderShipped', keep).listen('.custom.name', keep)),
      subscribed(echo.private(model).notification(keep)),
    ]);

    await sdk.trigger(news, 'App\\Events\\OrderShipped', { id: 0 }, { socket_id: echo.socketId() });
    await sdk.trigger(news, 'App\\Events\\OrderShipped', { id: 1 });
    assert.deepEqual(await heard.next(), { id: 1 });
    await sdk.trigger(news, 'custom.name', []);
    assert.deepEqual(await heard.next(), []);
    await sdk.trigger(`private-${model}`, 'Illuminate\\Notifications\\Events\\BroadcastNotificationCreated', {
      type: 'paid',
    });
    assert.deepEqual(await heard.next(), { type: 'paid' });
  },

  async 'here, joining, whispers and leaving'(t, server, transport) {
    const name = uniqueName('room');
    const [host, guest] = await Promise.all(
      [1, 2].map((id) => connectEcho(t, server, { transport, user: { id, user_info: { id } } })),
    );
    const seen = new Inbox();
    const room = host.join(name);
    for (const kind of ['here', 'joining', 'leaving']) room[kind]((data) => seen.push({ [kind]: data }));
    room.listenForWhisper('typing', (data) => seen.push({ whisper: data }));
    assert.deepEqual(await seen.next(), { here: [{ id: 1 }] });

    await subscribed(guest.join(name));
    assert.deepEqual(await seen.next(), { joining: { id: 2 } });
    guest.join(name).whisper('typing', { key: 'a' });
    assert.deepEqual(await seen.next(), { whisper: { key: 'a' } });
    guest.leave(name);
    assert.deepEqual(await seen.next(), { leaving: { id: 2 } });
  },

  async 'a bad signature reaches the error callback'(t, server, transport) {
    const echo = await connectEcho(t, server, { transport, sdk: pusherSdk(server, { secret: 'another secret' }) });
    const errors = new Inbox();
    echo.private(uniqueName('orders')).error((error) => errors.push(error));
    const { type, error } = await errors.next();
    assert.equal(type, 'AuthError');
    assert.match(error, /signature/);
  },
};
