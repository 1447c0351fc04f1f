// The backend subscribes, unsubscribes and disconnects users.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { heldAnswer, startBackend } from './backend.js';
import { endings, holding, issue, order, startPair } from './orders.js';
import { assertSubscribeRefused } from './refusal.js';
import { inSeconds, refresh } from './tokens.js';
import {
  BROKERS,
  SUBSCRIBED,
  TRANSPORTS,
  connect,
  dataOf,
  openClient,
  range,
  runCrier,
  startCrier,
  suiteOwner,
  uniqueName,
  waitFor,
  within,
} from '../support/index.js';
import { connectEcho, pusherSdk } from '../support/stock.js';

for (const broker of BROKERS) {
  describe(`withdrawals on ${broker}`, { concurrency: true }, () => {
    const owner = suiteOwner();
    let a, b;
    before(async () => {
      [a, b] = await startPair(owner, broker, { 'jwt-channels': 'private-{orgs}.*', 'max-subscriptions': 5 });
    });

    for (const transport of TRANSPORTS) {
      test(`${transport}: subscribe and unsubscribe reach every device, and count`, async (t) => {
        const [sub, left, kept, room] = ['user', 'left', 'kept', 'presence-room'].map(uniqueName);
        const channels = [`private-${left}.a`, `private-${left}.b`, `private-${kept}.a`];
        const open = (node, user) =>
          connect(t, node, { transport, channels, ...holding({ sub: user, orgs: [left, kept] }) });
        const [colleague, ...devices] = await Promise.all([open(a, `${sub}-colleague`), open(a, sub), open(b, sub)]);

        assert.equal(await order(a, sub, 'subscribe', { channels: [room, room, channels[2]] }), 2);
        await b.publish(room, 'welcome');
        for (const device of devices) {
          assert.deepEqual(dataOf(await device.until(SUBSCRIBED, room)).presence.ids, [sub]);
          await device.until('welcome');
        }

        assert.equal(await order(b, sub, 'unsubscribe', { channels: [`private-${left}.*`, room] }), 6);
        for (const channel of [room, ...channels]) await a.publish(channel, 'news');
        await waitFor(() => colleague.all('news').length === 3);
        for (const device of devices) {
          assert.equal((await device.until('news')).channel, channels[2]);
          assert.deepEqual(
            endings(device).sort(),
            [room, channels[0], channels[1]].map((channel) => [channel, 'removed']),
          );
        }
        assert.equal(await order(b, sub, 'unsubscribe', { channels: [`private-${left}.*`] }), 0);

        assert.equal(await order(a, sub, 'terminate_connections', { reconnect: true }), 2);
        for (const device of devices) assert.equal((await device.closed()).code, 4200);
        await colleague.ping();
      });
    }

    test('neither an old token nor a signature opens a withdrawn channel, but a new token or the backend does', async (t) => {
      const [sub, org] = ['user', 'org'].map(uniqueName);
      const [one, two] = ['one', 'two'].map((name) => `private-${org}.${name}`);
      const [old, older] = [-10, -20].map((age) => issue({ sub, orgs: org, iat: inSeconds(age) }));
      const client = await connect(t, b, { channels: [one], query: { token: old } });
      await order(a, sub, 'unsubscribe', { channels: [`private-${org}.*`] });
      await assertSubscribeRefused(client, one, b.authorize(client.socketId, one), 403, /removed/);
      for (const token of [old, older]) {
        await refresh(client, token);
        await assertSubscribeRefused(client, two, {}, 403, /removed/);
      }

      await order(a, sub, 'subscribe', { channels: [two] });
      await client.until(SUBSCRIBED, two);
      await client.join(two);
      await refresh(client, issue({ sub, orgs: org, iat: Math.floor(inSeconds(0)) }));
      await client.subscribe(one);
    });

    test('what the backend subscribed outlasts a refresh, and stops at max-subscriptions', async (t) => {
      const sub = uniqueName('user');
      const client = await connect(t, b, holding({ sub }));
      assert.equal(await order(a, sub, 'subscribe', { channels: range(7).map((i) => `private-${sub}-${i}`) }), 5);
      await refresh(client, issue({ sub }));
      await a.publish(`private-${sub}-4`, 'news');
      await client.until('news');
    });

    test("an Echo user, who never signs in, is found by a presence channel's member id", async (t) => {
      const [id, room, orders] = ['user', 'presence-room', 'private-orders'].map(uniqueName);
      const [echo, other] = [await connect(t, b), await connect(t, a)];
      await other.join(room, { user_id: 'other' });
      for (const channel of [room, `${room}-2`]) await echo.join(channel, { user_id: id });
      await echo.join(orders);
      assert.equal(await order(a, id, 'subscribe', { channels: ['private-new'] }), 0);
      assert.equal(await order(a, id, 'unsubscribe', { channels: [orders] }), 1);
      await assertSubscribeRefused(echo, orders, b.authorize(echo.socketId, orders), 403, /removed/);
      assert.equal(await order(a, id, 'terminate_connections'), 1);
      assert.equal((await echo.closed()).code, 4009);
      assert.equal(dataOf(await other.until('pusher_internal:member_removed')).user_id, id);
    });

    test("Pusher's SDK terminates a user of stock Echo", async (t) => {
      const id = uniqueName('user');
      const echo = await connectEcho(t, b, { user: { id } });
      await within(new Promise((resolve) => echo.join(uniqueName('room')).here(resolve)), 'the member list');
      const answer = await pusherSdk(a).terminateUserConnections(id);
      assert.deepEqual(await answer.json(), { connections: 1 });
      await waitFor(() => echo.connector.pusher.connection.state === 'disconnected');
    });

    test('crier sub says so and ends', async (t) => {
      const sub = uniqueName('user');
      const token = issue({ sub, channels: ['private-*'] });
      const watching = runCrier(t, ['sub', `private-${sub}`, '--url', b.url, '--token', token]);
      await waitFor(async () => `private-${sub}` in (await a.api('/channels')).json.channels);
      await order(a, sub, 'unsubscribe', { channels: ['*'] });
      const { code, stderr } = await watching;
      assert.equal(code, 1);
      assert.match(stderr, /private-.* was withdrawn/);
    });

    test('a bad body is named', async () => {
      const cases = [
        ['subscribe', {}, /array \\"channels/],
        ['subscribe', { channels: ['private-*'] }, /channel name/],
        ['subscribe', { channels: ['#online-a'] }, /channel name/],
        ['subscribe', { channels: ['#server-to-user-b'] }, /no other user/],
        ['unsubscribe', { channels: [1] }, /must be a string/],
        ['unsubscribe', { channels: ['a?'] }, /only wildcard/],
        ['unsubscribe', { channels: range(1001).map(String) }, /at most 1000/],
        ['terminate_connections', { reconnect: 'yes' }, /true or false/],
      ];
      for (const [call, body, cause] of cases) {
        const { status, text } = await a.api(`/users/a/${call}`, body);
        assert.equal(status, 400, text);
        assert.match(text, cause);
      }
    });
  });
}

describe('a withdrawal catches what waits for a hook', { concurrency: true }, () => {
  /** Its `hold(answer)` resolves, once the hook has been asked, to a function that lets it answer. */
  async function startHooked(t, kind) {
    const backend = await startBackend(t, () => ({ allow: true }));
    const crier = await startCrier(t, { hook: `${kind}=${backend.url}`, 'client-events': true });
    const hold = async (ask, answer = {}) => {
      const [held, asked] = [heldAnswer(), backend.requests.items.length];
      backend.answer = held;
      await ask();
      await waitFor(() => backend.requests.items.length > asked);
      return () => held.give({ allow: true, ...answer });
    };
    return { crier, hold };
  }

  test('a connect, whose user only the hook knows', async (t) => {
    const { crier, hold } = await startHooked(t, 'connect');
    let client;
    for (const [reconnect, code] of [
      [false, 4009],
      [true, 4200],
    ]) {
      const answer = await hold(() => (client = openClient(t, crier)), { user_id: 'ann' });
      await order(crier, 'ann', 'terminate_connections', { reconnect });
      answer();
      assert.equal((await client.closed()).code, code);
      assert.deepEqual(client.all('pusher:connection_established'), []);
    }
    await connect(t, crier);

    const answer = await hold(() => (client = openClient(t, crier, holding({ sub: 'bob', channels: ['private-*'] }))));
    await order(crier, 'bob', 'unsubscribe', { channels: ['private-a'] });
    answer();
    await client.until('pusher:connection_established');
    await assertSubscribeRefused(client, 'private-a', {}, 403, /removed/);
    await client.subscribe('private-b');
  });

  test('a subscribe, though the hook may allow the next', async (t) => {
    const { crier, hold } = await startHooked(t, 'subscribe');
    const [signedIn, anonymous] = [await connect(t, crier, holding({ sub: 'ann' })), await connect(t, crier)];
    for (const [client, channel] of [
      [signedIn, 'private-a'],
      [anonymous, 'presence-a'],
    ]) {
      const answer = await hold(() => client.send('pusher:subscribe', { channel }), { user_id: 'ann' });
      await order(crier, 'ann', 'unsubscribe', { channels: [channel] });
      answer();
      assert.equal(dataOf(await client.until('pusher:subscription_error')).status, 403);
      await client.subscribe(channel);
    }

    const joining = await connect(t, crier);
    const answer = await hold(() => joining.send('pusher:subscribe', { channel: 'presence-a' }), { user_id: 'bob' });
    await order(crier, 'bob', 'terminate_connections');
    answer();
    assert.equal((await joining.closed()).code, 4009);
  });

  test('a client event', async (t) => {
    const { crier, hold } = await startHooked(t, 'client-event');
    const open = (sub) => connect(t, crier, { channels: ['presence-a'], ...holding({ sub, channels: ['*'] }) });
    const [ann, bob] = await Promise.all(['ann', 'bob'].map(open));
    const answer = await hold(() => ann.send('client-said', {}, 'presence-a'));
    await order(crier, 'ann', 'unsubscribe', { channels: ['presence-a'] });
    answer();
    assert.match(dataOf(await ann.until('pusher:error')).message, /not subscribed/);
    await crier.publish('presence-a', 'news');
    await bob.until('news');
    assert.deepEqual(bob.all('client-said'), []);
  });

  test('a refresh', async (t) => {
    const { crier, hold } = await startHooked(t, 'subscribe');
    const client = await connect(t, crier, { channels: ['private-a'], ...holding({ sub: 'ann' }) });
    const answer = await hold(() =>
      client.send('crier:refresh', { token: issue({ sub: 'ann', channels: ['private-b'] }) }),
    );
    await order(crier, 'ann', 'unsubscribe', { channels: ['private-*'] });
    answer();
    await client.until('crier:refreshed');
    assert.deepEqual(endings(client), [['private-a', 'removed']]);
    const refusing = await hold(() => client.send('pusher:subscribe', { channel: 'private-b' }), { allow: false });
    refusing();
    await client.until('pusher:subscription_error');
  });
});
