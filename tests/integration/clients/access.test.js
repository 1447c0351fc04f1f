// Tokens, the backend's orders and receipts, in the crier client and in the add-on.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { resume } from '../../../clients/js/pusher-resume.js';
import { issue, order } from '../auth/orders.js';
import { inSeconds } from '../auth/tokens.js';
import { CLIENT_TRANSPORTS, bareClient, follow } from '../support/crier-client.js';
import { seededRandom, sleep, startCrierOn, suiteOwner, uniqueName, waitFor } from '../support/index.js';
import { startRoute } from '../support/outage.js';
import { STOCK_TRANSPORTS, connectEcho, connectPusher, nextEvent, record } from '../support/stock.js';

const SUCCEEDED = 'pusher:subscription_succeeded';
const channels = ['private-*', 'presence-*'];
const heard = (inbox, name) => inbox.items.filter(({ event }) => event === name).map(({ data }) => data);

/** A getToken() that gives what each of `steps` makes, and then the last again. */
function inTurn(...steps) {
  const getToken = async () => steps[Math.min(getToken.calls++, steps.length - 1)]();
  return Object.assign(getToken, { calls: 0 });
}

/** A token that expires soon; then a failure, the same from a cache, and at last a good one. */
function expiringTokens(sub) {
  let first;
  const short = () => (first ??= issue({ sub, channels, exp: inSeconds(8) }));
  const getToken = inTurn(short, () => Promise.reject(new Error('provider down')), short, () => issue({ sub, channels }));
  const expired = () => waitFor(() => Date.now() / 1000 > JSON.parse(Buffer.from(first.split('.')[1], 'base64url')).exp + 0.3);
  return { getToken, expired };
}

/** A listener that finishes each event only when told to. */
function slowListener() {
  const finish = new Map();
  return { finish, listener: (number) => new Promise((resolve) => finish.set(number, resolve)) };
}

describe('access and receipts', { concurrency: true }, () => {
  const suite = suiteOwner();
  let crier;
  before(async () => {
    crier = await startCrierOn(suite, 'redis', { acks: '#server-to-user-*', history: 'private-log-*' });
  });
  const unacked = async (user) => (await crier.api(`/channels/%23server-to-user-${user}/acks?user=${user}`)).json.unacked;
  const notify = async (user, numbers) => {
    for (const number of numbers) await crier.publish(`#server-to-user-${user}`, 'n', number);
  };

  for (const transport of CLIENT_TRANSPORTS) {
    test(`${transport}: a token is refreshed on the open connection`, async (t) => {
      const { getToken, expired } = expiringTokens('u1');
      const client = bareClient(t, crier, { transport, getToken });
      const errors = [];
      client.on('error', ({ message }) => errors.push(message));
      const holder = await follow(client.subscribe(uniqueName('presence-room'))).live();
      const { socketId } = client;
      await expired();
      await crier.publish(holder.channel.name, 'n', 1);
      await holder.upTo(1);
      assert.deepEqual([holder.story, client.socketId, errors, getToken.calls], [[1], socketId, ['provider down'], 4]);
    });

    test(`${transport}: an expired token is asked for again, but not for ever`, async (t) => {
      const old = () => issue({ exp: inSeconds(-5) });
      const cured = bareClient(t, crier, { transport, getToken: inTurn(old, old, () => issue()) });
      const getToken = inTurn(old);
      const hopeless = bareClient(t, crier, { transport, getToken });
      await waitFor(() => cured.state === 'connected' && hopeless.state === 'failed');
      assert.equal(getToken.calls, 6);
    });

    test(`${transport}: it follows the backend's orders, and a new token's rights`, async (t) => {
      const [sub, name, granted, later] = ['u', 'private-a', 'presence-b', 'later'].map((kind) => uniqueName(kind));
      const route = await startRoute(t, crier);
      let claims = { sub, channels: [name] };
      const client = bareClient(t, route, { transport, getToken: () => issue(claims) });
      const holder = await follow(client.subscribe(name)).live();
      assert.equal(await order(crier, sub, 'unsubscribe', { channels: [name] }), 1);
      await waitFor(() => !holder.channel.subscribed);
      assert.deepEqual(holder.all('unsubscribed'), [{ reason: 'removed' }]);
      route.down();
      await waitFor(() => client.state !== 'connected');
      route.up();
      await follow(client.hold('fence')).live();
      assert.deepEqual([holder.all('subscribed').length, holder.all('error')], [1, []]);

      const unasked = [];
      client.on('channel', (channel) => unasked.push(follow(channel)));
      await order(crier, sub, 'subscribe', { channels: [name, granted] });
      await waitFor(() => unasked[0]?.channel.subscribed && holder.channel.subscribed);
      const second = await follow(client.hold(granted)).live();
      assert.deepEqual([...second.channel.members.keys()], [sub]);
      for (const each of [name, granted]) await crier.publish(each, 'n', 1);
      await Promise.all([holder, unasked[0], second].map((each) => each.upTo(1)));
      assert.deepEqual([holder.story, unasked.length], [['resubscribed', 1], 1]);

      const refused = follow(client.hold(`private-${later}`));
      await waitFor(() => refused.all('error').length > 0);
      claims = { sub, channels: [`private-${later}`] };
      client.refresh();
      await refused.live();
      claims = { sub };
      client.refresh();
      await waitFor(() => refused.all('unsubscribed')[0]?.reason === 'not_allowed');
    });

    test(`${transport}: a refused replay is a gap once the backend subscribes`, async (t) => {
      const [sub, name] = ['u', 'private-log'].map((kind) => uniqueName(kind));
      await crier.publish(name, 'n', 1);
      const client = bareClient(t, crier, { transport, getToken: () => issue({ sub }) });
      const holders = [{ since: 'start' }, { autoAck: true }, {}].map((options) => follow(client.hold(name, options)));
      await waitFor(() => holders.every((holder) => holder.all('error').length > 0));
      await order(crier, sub, 'subscribe', { channels: [name] });
      await crier.publish(name, 'n', 2);
      await Promise.all(holders.map((holder) => holder.upTo(2)));
      assert.deepEqual(holders.map(({ story }) => story), [['resubscribed', 2], ['resubscribed', 2], [2]]);
    });

    test(`${transport}: among seeded orders and drops, each holder is complete or told`, async (t) => {
      const [sub, name] = ['u', 'private-log'].map((kind) => uniqueName(kind));
      const random = seededRandom();
      const route = await startRoute(t, crier);
      const client = bareClient(t, route, { transport, getToken: () => issue({ sub, channels }) });
      const holders = [];
      for (let number = 1; number <= 120; number++) {
        await crier.publish(name, 'n', number);
        if (random.chance(0.2)) {
          const options = random.pick([{}, { last: 3 }, { since: 'start' }]);
          holders.push(Object.assign(follow(client.hold(name, options)), { options }));
        }
        if (random.chance(0.08)) holders[random.int(0, holders.length)]?.channel.release();
        if (random.chance(0.04)) route.proxy.cut();
        if (random.chance(0.1)) route.proxy.requestDelay = random.pick([0, 30]);
        if (random.chance(0.2)) await order(crier, sub, 'subscribe', { channels: [name] });
        if (random.chance(0.03)) await order(crier, sub, 'unsubscribe', { channels: [name] });
        await sleep(random.int(0, 8));
      }
      assert.ok(holders.some(({ story }) => story.length > 0));
      for (const { story, options } of holders) {
        const steps = options.since ? [0, ...story] : story;
        const isBreak = (step, at) => typeof step === 'number' && typeof steps[at - 1] === 'number' && step !== steps[at - 1] + 1;
        assert.ok(!steps.some(isBreak), `${JSON.stringify(options)} got ${story}`);
      }
    });

    test(`${transport}: autoAck waits for listeners in order, and devices stay in step`, async (t) => {
      const sub = uniqueName('u');
      const name = `#server-to-user-${sub}`;
      const route = await startRoute(t, crier);
      const device = (server, options) => follow(bareClient(t, server, { transport, getToken: () => issue({ sub }) }).hold(name, options));
      await notify(sub, [1, 2, 3]);
      const { finish, listener } = slowListener();
      const phone = device(crier, { autoAck: true });
      phone.channel.bind('n', listener);
      const laptop = device(route, { since: 'acked' });
      await Promise.all([phone.upTo(3), laptop.upTo(3)]);
      const ids = phone.all('event').map(({ id }) => id);
      finish.get(3)();
      finish.get(1)();
      await waitFor(() => laptop.channel.acked);
      assert.deepEqual([laptop.all('acked'), await unacked(sub)], [[{ id: ids[0] }], 2]);

      route.down();
      await waitFor(() => !laptop.channel.subscribed);
      await notify(sub, [4]);
      await phone.upTo(4);
      finish.get(2)();
      finish.get(4)();
      await waitFor(async () => (await unacked(sub)) === 0);
      route.up();
      await laptop.upTo(4);
      assert.equal(laptop.channel.acked, phone.channel.id);

      await notify(sub, [5]);
      await laptop.upTo(5);
      route.down();
      await waitFor(() => !laptop.channel.subscribed);
      laptop.channel.ack();
      route.up();
      await waitFor(async () => (await unacked(sub)) === 0);
      assert.deepEqual(laptop.story, [1, 2, 3, 4, 5]);
    });
  }

  test("subscribe() in the listener for the backend's channel costs no event", async (t) => {
    const [sub, name] = ['u', 'private-a'].map((kind) => uniqueName(kind));
    const route = await startRoute(t, crier);
    const client = bareClient(t, route, { getToken: () => issue({ sub }) });
    let holder;
    client.on('channel', () => (holder = follow(client.subscribe(name))));
    const fence = await follow(bareClient(t, crier, { getToken: () => issue({ channels }) }).hold(name)).live();
    await waitFor(() => client.state === 'connected');
    route.proxy.holdReplies();
    await order(crier, sub, 'subscribe', { channels: [name] });
    await crier.publish(name, 'n', 1);
    await fence.upTo(1);
    await crier.publish(name, 'n', 2);
    await fence.upTo(2);
    route.proxy.heal();
    await crier.publish(name, 'n', 3);
    await waitFor(() => holder?.story.includes(3));
    assert.deepEqual(holder.story, [1, 2, 3]);
  });

  for (const [stage, isSent] of [['being signed', false], ['on its way', true]]) {
    test(`the backend brings a channel back while the client's own subscribe is ${stage}`, async (t) => {
      const [sub, name] = ['u', 'private-log'].map((kind) => uniqueName(kind));
      const route = await startRoute(t, crier);
      const signings = [];
      const authorize = () => new Promise((resolve) => signings.push(resolve));
      const client = bareClient(t, route, { getToken: () => issue({ sub }), authorize });
      let holder;
      client.on('channel', (channel) => (holder = follow(channel)));
      await waitFor(() => client.state === 'connected');
      await order(crier, sub, 'subscribe', { channels: [name] });
      await waitFor(() => holder?.channel.subscribed);
      route.proxy.cut();
      await waitFor(() => signings.length === 1);
      await crier.publish(name, 'n', 1);

      route.proxy.holdReplies();
      await order(crier, sub, 'subscribe', { channels: [name] });
      if (isSent) signings[0]();
      await crier.publish(name, 'n', 2);
      route.proxy.heal();
      await holder.upTo(2);
      signings[0]();
      await follow(client.hold('fence')).live();
      await crier.publish(name, 'n', 3);
      await holder.upTo(3);
      assert.deepEqual(holder.story, ['resubscribed', 2, 3]);
    });
  }

  for (const options of [{ since: 'start' }, { last: 2 }]) {
    test(`a first ${JSON.stringify(options)} that the backend's subscribe overtakes is still replayed`, async (t) => {
      const [sub, name] = ['u', 'private-log'].map((each) => uniqueName(each));
      const route = await startRoute(t, crier);
      const client = bareClient(t, route, { getToken: () => issue({ sub, channels }) });
      await waitFor(() => client.state === 'connected');
      for (const number of [1, 2]) await crier.publish(name, 'n', number);
      route.proxy.holdReplies();
      await order(crier, sub, 'subscribe', { channels: [name] });
      const holder = follow(client.hold(name, options));
      route.proxy.heal();
      await holder.live();
      await crier.publish(name, 'n', 3);
      await holder.upTo(3);
      assert.deepEqual(holder.story, [1, 2, 3]);
    });
  }

  for (const kind of ['client', 'add-on']) {
    test(`${kind}: the backend's subscribe is a gap even if the client's own is never answered`, async (t) => {
      const [sub, name] = ['u', 'private-log'].map((each) => uniqueName(each));
      const route = await startRoute(t, crier);
      const getToken = () => issue({ sub, channels });
      // Else it may fall back to long-poll while the route is down, and its polls would be held too.
      const options = { getToken, transport: 'websocket' };
      const client = kind === 'client' ? bareClient(t, route, options) : resume(await connectPusher(t, route), { getToken });
      const channel = client.subscribe(name);
      const story = [];
      channel.bind('n', (number) => story.push(number));
      if (kind === 'client') channel.on('gap', ({ reason }) => story.push(reason));
      else channel.bind('crier:gap', ({ reason }) => story.push(reason));
      await waitFor(() => channel.subscribed);

      route.down();
      await waitFor(() => !channel.subscribed);
      await crier.publish(name, 'n', 1);
      const holdRequests = () => (route.proxy.requestDelay = 60_000);
      if (kind === 'client') client.on('state', (state) => state === 'connected' && holdRequests());
      else client.connection.bind('connected', holdRequests);
      route.up();
      await waitFor(() => route.proxy.requestDelay);
      await order(crier, sub, 'subscribe', { channels: [name] });
      await crier.publish(name, 'n', 2);
      await waitFor(() => story.includes(2));
      assert.deepEqual(story, ['resubscribed', 2]);
    });

    test(`${kind}: refresh() while connecting reaches the connection`, async (t) => {
      const [sub, name] = ['u', 'private-a'].map((each) => uniqueName(each));
      const route = await startRoute(t, crier);
      const getToken = inTurn(() => issue({ sub }), () => issue({ sub, channels }));
      const client = kind === 'client' ? bareClient(t, route, { getToken }) : resume(await connectPusher(t, route), { getToken });
      route.proxy.holdReplies();
      await waitFor(() => getToken.calls === 1);
      client.refresh();
      route.proxy.heal();
      let isLive = false;
      if (kind === 'client') client.hold(name).on('subscribed', () => (isLive = true));
      else client.bind('crier:refreshed', () => client.subscribe(name).bind(SUCCEEDED, () => (isLive = true)));
      await waitFor(() => isLive);
    });
  }

  test('close() in a listener for members does not leave the channel dead', async (t) => {
    const name = uniqueName('presence-room');
    const member = (sub) => bareClient(t, crier, { getToken: () => issue({ sub, channels }) });
    const client = member('u1');
    const holder = await follow(client.hold(name)).live();
    client.close();
    await follow(member('u2').hold(name)).live();
    holder.channel.on('join', () => client.close());
    client.connect();
    await waitFor(() => client.state === 'closed');
    assert.equal(holder.channel.subscribed, false);
    client.connect();
    await holder.live();
    await crier.publish(name, 'n', 1);
    await holder.upTo(1);
    assert.equal(holder.story[0], 'reconnected');
  });

  test('add-on: a channel that was refused gets a gap once the backend subscribes', async (t) => {
    const [sub, name, whole] = ['u', 'private-log', 'private-log-whole'].map((kind) => uniqueName(kind));
    let claims = { sub, channels: [name] };
    const options = { getToken: () => issue(claims), channels: { [whole]: { since: 'start' } } };
    const pusher = resume(await connectPusher(t, crier), options);
    await nextEvent(pusher.subscribe(name), SUCCEEDED);
    claims = { sub };
    pusher.disconnect();
    const inboxes = [name, whole].map((each) => record(pusher.subscribe(each)));
    pusher.connect();
    await waitFor(() => inboxes.every((inbox) => heard(inbox, 'pusher:subscription_error').length > 0));
    for (const each of [name, whole]) await crier.publish(each, 'n', 1);
    await order(crier, sub, 'subscribe', { channels: [name, whole] });
    await waitFor(() => inboxes.every((inbox) => heard(inbox, SUCCEEDED).length > 0));
    assert.deepEqual(inboxes.map((inbox) => heard(inbox, 'crier:gap')), Array(2).fill([{ reason: 'resubscribed' }]));
  });

  for (const transport of STOCK_TRANSPORTS) {
    test(`add-on, ${transport}: it connects with a token and refreshes it`, async (t) => {
      const { getToken, expired } = expiringTokens('é1');
      const pusher = resume(await connectPusher(t, crier, { transport }), { getToken });
      const channel = pusher.subscribe(uniqueName('presence-room'));
      const inbox = record(channel);
      await nextEvent(channel, SUCCEEDED);
      assert.equal(channel.members.me.id, 'é1');
      await expired();
      await crier.publish(channel.name, 'n', 1);
      await inbox.until(({ event }) => event === 'n');
      assert.deepEqual([inbox.items.map(({ event }) => event), getToken.calls], [[SUCCEEDED, 'n'], 4]);
    });

    test(`add-on, ${transport}: it gets over an expired token, and follows the backend's orders`, async (t) => {
      const [sub, name, granted] = ['u', 'private-a', 'private-b'].map((kind) => uniqueName(kind));
      const getToken = inTurn(() => issue({ exp: inSeconds(-5) }), () => issue({ sub, channels: [name] }));
      const pusher = resume(await connectPusher(t, crier, { transport }), { getToken });
      const inbox = record(pusher.subscribe(name));
      await inbox.next();
      await order(crier, sub, 'unsubscribe', { channels: [name] });
      assert.deepEqual(await inbox.next(), { event: 'crier:unsubscribed', data: { reason: 'removed' } });
      pusher.disconnect();
      pusher.connect();
      await nextEvent(pusher.subscribe('fence'), SUCCEEDED);
      assert.deepEqual(inbox.unread, []);

      let unasked;
      pusher.bind('crier:subscribed', ({ channel }) => (unasked = record(pusher.subscribe(channel))));
      await order(crier, sub, 'subscribe', { channels: [name, granted] });
      for (const each of [name, granted]) await crier.publish(each, 'n', 1);
      await waitFor(() => heard(inbox, 'n').length && heard(unasked, 'n').length);
      assert.deepEqual(inbox.unread.map(({ event }) => event), ['crier:unasked', 'crier:gap', SUCCEEDED, 'n']);
      assert.deepEqual(unasked.items.map(({ event }) => event), [SUCCEEDED, 'n']);
    });

    test(`add-on, ${transport}: autoAck waits for a signed-in user's listeners`, async (t) => {
      const user = uniqueName('u');
      await notify(user, [1, 2, 3]);
      const options = { channels: { '#server-to-user-*': { autoAck: true } } };
      const pusher = resume(await connectPusher(t, crier, { transport, user: { id: user } }), options);
      const { finish, listener } = slowListener();
      pusher.user.bind('n', listener);
      pusher.signin();
      await waitFor(() => finish.size === 3);
      finish.get(3)();
      finish.get(1)();
      await nextEvent(pusher.user, 'crier:acked');
      assert.equal(await unacked(user), 2);
      finish.get(2)();
      await waitFor(async () => (await unacked(user)) === 0);
    });
  }

  test('add-on: Echo uses a token, and acknowledges by hand', async (t) => {
    const sub = uniqueName('u');
    const name = `#server-to-user-${sub}`;
    await notify(sub, [1, 2]);
    const options = { getToken: () => issue({ sub, channels }), channels: { '#*': { since: 'acked' } } };
    const echo = resume(await connectEcho(t, crier), options);
    const ids = [];
    echo.channel(name).listen('.n', (_, { id }) => ids.push(id));
    await nextEvent(echo.private('orders').subscription, SUCCEEDED);
    await waitFor(() => ids.length === 2);
    echo.ack(name, ids[0]);
    await waitFor(async () => (await unacked(sub)) === 1);
    echo.ack(name);
    await waitFor(async () => (await unacked(sub)) === 0);
  });
});
