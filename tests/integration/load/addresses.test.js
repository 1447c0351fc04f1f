// No client address can take a worker from the others.
import assert from 'node:assert/strict';
import { connect as connectTcp } from 'node:net';
import { describe, test } from 'node:test';
import { startChat } from '../irc/client.js';
import { command, openCrowd, send, upgrade } from '../misbehaving/crowd.js';
import {
  TRANSPORTS, becomesEmpty, connect, dataOf, defer, once, openClient, range, startCrier, startCrierOn, waitFor,
} from '../support/index.js';

const PROXIED = { 'trusted-proxies': '127.0.0.1' };
const from = (address, options) => ({ headers: { 'x-forwarded-for': address }, ...options });
const [HEAVY, LIGHT] = ['192.0.2.1', '192.0.2.2'];

async function connectMany(t, crier, count, options) {
  const clients = [];
  while (clients.length < count) clients.push(await connect(t, crier, options));
  return clients;
}

async function assertRefused(t, crier, options, cause) {
  const client = openClient(t, crier, options);
  const { reason } = await client.closed();
  assert.match(reason + JSON.stringify(client.messages), cause);
  assert.deepEqual(client.all('pusher:connection_established'), []);
}

const gaveWay = (client) => client.all('pusher:error').some((error) => dataOf(error).code === 4100);

describe('max-address-connections', { concurrency: 2 }, () => {
  test('counts every transport, and an IPv6 /64 as one address', async (t) => {
    const crier = await startCrier(t, { ...PROXIED, 'max-address-connections': TRANSPORTS.length });
    const clients = [];
    for (const [n, transport] of TRANSPORTS.entries()) {
      clients.push(await connect(t, crier, from(`2001:db8::${n + 1}`, { transport })));
    }
    for (const transport of TRANSPORTS) {
      await assertRefused(t, crier, from('2001:db8::ffff:1', { transport }), /max-address-connections/);
    }
    await connect(t, crier, from('2001:db8:0:1::1'));
    clients[0].close();
    await waitFor(() => connect(t, crier, from('2001:db8::1')), 'room for the address');
  });

  test('holds for IRC', async (t) => {
    const crier = await startChat(t, { 'max-address-connections': 1 });
    await connect(t, crier);
    const greet = async (localAddress) => {
      const socket = connectTcp({ host: '127.0.0.1', port: crier.ircPort, localAddress }).on('error', () => {});
      defer(t, () => socket.destroy());
      if (localAddress !== '127.0.0.1') socket.write('PING :here\r\n');
      return String((await once(socket, 'data'))[0]);
    };
    assert.match(await greet('127.0.0.1'), /ERROR .*max-address-connections/);
    assert.match(await greet('127.0.0.2'), /PONG/);
  });
});

describe('a full worker', { concurrency: 4 }, () => {
  for (const transport of ['websocket', 'sse', 'poll']) {
    test(`makes room at the heaviest address's expense, by ${transport}`, async (t) => {
      const crier = await startCrier(t, { ...PROXIED, 'max-connections': 14 });
      const modest = await connectMany(t, crier, 4, from('192.0.2.3'));
      const heavy = await connectMany(t, crier, 10, from(HEAVY, { transport }));
      await assertRefused(t, crier, from(HEAVY), /max-connections/);
      await assertRefused(t, crier, from('192.0.2.3'), /max-connections/);

      await connectMany(t, crier, 3, from(LIGHT, { transport }));
      await waitFor(() => heavy.filter(gaveWay).length === 3);
      await assertRefused(t, crier, from(LIGHT), /max-connections/);
      await assertRefused(t, crier, from(HEAVY), /max-connections/);
      for (const client of modest) await client.ping();
    });
  }

  test('does so at its limit of open files, with no setting', async (t) => {
    const crier = await startCrier(t, PROXIED, { wrapper: ['prlimit', '--nofile=100'] });
    const statuses = [];
    for (const n of range(100)) statuses.push((await crier.request(`/app/crier/poll?channel=c${n}`, from(HEAVY))).status);
    assert.equal(statuses.at(-1), 503);
    for (const client of await connectMany(t, crier, 3, from(LIGHT))) await client.ping();
  });

  test('refuses newcomers when all share one address', async (t) => {
    const crier = await startCrier(t, { 'max-connections': 6 });
    const clients = await connectMany(t, crier, 6, from(HEAVY));
    await assertRefused(t, crier, from(LIGHT), /max-connections/);
    for (const client of clients) await client.ping();
  });

  test('closes none of many ordinary clients for one more', async (t) => {
    const crier = await startCrier(t, { ...PROXIED, 'max-worker-subscriptions': 110 * 3 });
    const channels = ['a', 'b', 'c'];
    await Promise.all(range(110).map((n) => connect(t, crier, from(`198.51.100.${n}`, { channels }))));
    const refusal = dataOf(await (await connect(t, crier, from(LIGHT))).trySubscribe('a'));
    assert.deepEqual([refusal.status, refusal.type], [503, 'SubscriptionError']);
  });

  test('bounds subscriptions, in Redis too, and closes a connection that holds many of them', async (t) => {
    const crier = await startCrierOn(t, 'redis', { ...PROXIED, 'max-worker-subscriptions': 500 }, { admin: true });
    const subscribes = (index) => range(100).map((n) => command('pusher:subscribe', { channel: `c-${index}-${n}` }));
    const sockets = await openCrowd(t, crier, 8, (socket, index) =>
      upgrade(socket).then(() => send(socket, Buffer.concat(subscribes(index)))),
    );
    await waitFor(async () => (await crier.metric('crier_refusals_total{kind="subscribe"}')) === 300);
    // A refusal does not wait for Redis, as those that were let in do.
    await waitFor(async () => (await crier.metric('crier_subscriptions')) === 500);
    assert.equal((await crier.redis.command('PUBSUB', 'CHANNELS', 'crier:c-*')).length, 500);

    const idle = await connect(t, crier);
    assert.match(dataOf(await idle.trySubscribe('news')).error, /max-worker-subscriptions/);
    const newcomer = await connect(t, crier, from(LIGHT, { channels: ['news'] }));
    await waitFor(() => sockets.filter(({ destroyed, readableEnded }) => destroyed || readableEnded).length === 1);
    await idle.subscribe('news');
    for (const socket of sockets) socket.destroy();
    for (const client of [idle, newcomer]) client.close();
    await becomesEmpty(crier);
  });
});
