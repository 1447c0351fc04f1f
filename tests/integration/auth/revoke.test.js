// Revoked tokens, and withdrawals that a worker cannot hear at once.
import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { heldAnswer, startBackend } from './backend.js';
import { endings, holding, issue, order, startPair } from './orders.js';
import { assertRefused } from './refusal.js';
import { inSeconds } from './tokens.js';
import {
  BROKERS,
  TRANSPORTS,
  connect,
  dataOf,
  openClient,
  range,
  runCrier,
  startCrier,
  startProxy,
  startRedis,
  waitFor,
} from '../support/index.js';

const before = (sub) => holding({ sub, iat: inSeconds(-1) });
const after = (sub) => holding({ sub, iat: inSeconds(0.002) });

describe('revoke', { concurrency: 3 }, () => {
  for (const broker of BROKERS) {
    test(`${broker}: closes those who hold an older token, and refuses it from then on`, async (t) => {
      const [a, b] = await startPair(t, broker);
      const sub = `auth0|${'u'.repeat(240)}`;
      const holders = await Promise.all(TRANSPORTS.map((transport) => connect(t, b, { transport, ...before(sub) })));
      holders.push(await connect(t, a, holding({ sub })));
      const spared = [
        await connect(t, b, before('other')),
        await connect(t, b, holding({ sub, iat: inSeconds(50) })),
        await connect(t, b),
      ];
      await spared[2].signIn({ id: sub });

      assert.equal(await order(a, sub, 'revoke'), holders.length);
      for (const holder of holders) assert.equal((await holder.closed()).code, 4009);
      await spared[1].send('crier:refresh', { token: issue({ sub }) });
      assert.match(dataOf(await spared[1].until('pusher:error')).message, /revoked/);
      for (const client of spared) await client.ping();
      const minted = await runCrier(t, ['token', '--user', sub, '--app-secret', a.app.secret]);
      await connect(t, b, { query: { token: minted.stdout.trim() } });

      const old = holding({ sub, iat: inSeconds(-60) });
      for (const node of [a, b]) await assertRefused(t, node, old, 401, /revoked/);
      await Promise.all([a.stop(), b.stop()]);
      await b.start();
      for (const transport of TRANSPORTS) await assertRefused(t, b, { transport, ...old }, 401, /revoked/);
      await connect(t, b, after(sub));
    });
  }

  test('catches a connect that waits for a hook', async (t) => {
    const held = heldAnswer();
    const backend = await startBackend(t, held);
    const crier = await startCrier(t, { hook: `connect=${backend.url}` });
    const client = openClient(t, crier, before('ann'));
    await backend.requests.next();
    await order(crier, 'ann', 'revoke');
    held.give({ allow: true });
    assert.equal((await client.closed()).code, 4009);
    assert.deepEqual(client.all('pusher:connection_established'), []);
  });

  test('without Redis, a line cut short spoils no other, and a folder that cannot keep one is named', async (t) => {
    const crier = await startCrier(t);
    await order(crier, 'ann', 'revoke');
    appendFileSync(join(crier.folder, 'crier', 'crier.revocations'), '\n{"user_id":"cut sh');
    await order(crier, 'bob', 'revoke');
    await crier.kill();
    await crier.start();
    for (const sub of ['ann', 'bob']) await assertRefused(t, crier, holding({ sub }), 401, /revoked/);

    const homeless = await startCrier(t, { 'state-dir': '/dev/null/state' });
    const { status, text } = await homeless.api('/users/ann/revoke', {});
    assert.equal(status, 503);
    assert.match(text, /until a restart.*state-dir/);
    await assertRefused(t, homeless, holding({ sub: 'ann' }), 401, /revoked/);
  });

  test('a running node puts back what a flush has removed', async (t) => {
    const redis = await startRedis(t, {});
    const first = await startCrier(t, { redis: redis.url, 'lease-time': 2 });
    await order(first, 'ann', 'revoke');
    await redis.command('FLUSHALL');
    await waitFor(async () => (await redis.command('KEYS', '*revocations*')).length > 0);
    await assertRefused(t, await startCrier(t, { redis: redis.url }), holding({ sub: 'ann' }), 401, /revoked/);
  });

  test('a running node puts back what Redis has lost, and needs no Redis to refuse', async (t) => {
    const redis = await startRedis(t, {});
    const first = await startCrier(t, { redis: redis.url });
    await order(first, 'ann', 'revoke');
    await redis.stop();
    await assertRefused(t, first, holding({ sub: 'ann' }), 401, /revoked/);
    await connect(t, first, holding({ sub: 'bob' }));

    const second = await startCrier(t, { redis: redis.url }, { ready: false });
    const early = openClient(t, second, holding({ sub: 'bob' }));
    await connect(t, second);
    assert.deepEqual(early.messages, []);
    first.signal('SIGSTOP');
    await redis.start();
    await early.until('pusher:connection_established');
    const admitted = await connect(t, second, holding({ sub: 'ann' }));
    first.signal('SIGCONT');
    assert.equal((await admitted.closed()).code, 4009);
    await assertRefused(t, second, holding({ sub: 'ann' }), 401, /revoked/);
  });
});

describe('a worker that cannot hear a withdrawal', { concurrency: 3 }, () => {
  /** Two nodes, of which `far` reaches Redis through `proxy`. */
  async function startApart(t, { history = 'private-*', isCutOff = false } = {}) {
    const redis = await startRedis(t, {});
    const proxy = Object.assign(await startProxy(t, redis.port), { refusing: isCutOff });
    const settings = { history, 'lease-time': 2 };
    const near = await startCrier(t, { redis: redis.url, ...settings });
    const far = await startCrier(t, { redis: `redis://127.0.0.1:${proxy.port}`, ...settings }, { ready: !isCutOff });
    return { near, far, proxy, redis };
  }

  const FAULTS = {
    'cut off from Redis': ({ proxy }) => {
      proxy.refusing = true;
      proxy.cut();
      return () => (proxy.refusing = false);
    },
    frozen: ({ far }) => {
      far.signal('SIGSTOP');
      return () => far.signal('SIGCONT');
    },
    'frozen while Redis is flushed': async ({ far, redis }) => {
      far.signal('SIGSTOP');
      await redis.command('FLUSHALL');
      return () => far.signal('SIGCONT');
    },
    'cut off while Redis restarts': async ({ proxy, redis }) => {
      proxy.refusing = true;
      await redis.restart();
      return () => (proxy.refusing = false);
    },
  };
  for (const [name, begin] of Object.entries(FAULTS)) {
    test(`${name}: once its lease has lapsed it is not waited for, and on its return it acts before it delivers`, async (t) => {
      // A frozen worker keeps its link, so its channels need no history to go on.
      const { near, far, proxy, redis } = await startApart(t, name.startsWith('frozen') ? { history: 'none' } : {});
      const channels = ['private-left', 'private-kept'];
      const open = (sub) => connect(t, far, { channels, ...holding({ sub, channels, iat: inSeconds(-1) }) });
      const [moved, ended, revoked] = await Promise.all(['moved', 'ended', 'revoked'].map(open));

      await order(near, 'nobody', 'terminate_connections');
      const end = await begin({ proxy, far, redis });
      const call = (user) => near.api(`/users/${user}/unsubscribe`, { channels: [channels[0]] });
      await waitFor(async () => (await call('nobody')).status === 200);
      // More than a page of them, so that catching up takes longer than the channels need to resume.
      await Promise.all(
        range(name.startsWith('frozen') ? 0 : 10).map(async () => {
          for (const index of range(101)) await call(`other-${index}`);
        }),
      );
      assert.equal((await call('moved')).status, 200);
      await order(near, 'ended', 'terminate_connections');
      await order(near, 'revoked', 'revoke');
      for (const channel of channels) await near.publish(channel, 'news');
      // Replies now come slowly, so that a read which is not waited for loses the race.
      proxy.replyDelay = 100;
      end();

      assert.equal((await moved.until('news')).channel, channels[1]);
      assert.deepEqual(endings(moved), [[channels[0], 'removed']]);
      for (const client of [ended, revoked]) {
        assert.equal((await client.closed()).code, 4009);
        assert.deepEqual(client.all('news'), []);
      }
      await assertRefused(t, far, holding({ sub: 'revoked' }), 401, /revoked/);
      await waitFor(async () => (await order(near, 'moved', 'terminate_connections')) === 1 || moved.closure);
      assert.equal(moved.all('news').length, 1);
    });
  }

  /** Gives orders of 190 KB each. */
  async function orderBulk(node, count) {
    const channels = range(1000).map((index) => String(index).padStart(187, '0'));
    for (const index of range(count)) await order(node, `other-${index}`, 'unsubscribe', { channels });
  }

  /** Signs in and asks for channels, without waiting for Redis to confirm. */
  async function ask(t, node, id, channels) {
    const client = await connect(t, node);
    await client.send('pusher:signin', node.authenticate(client.socketId, { id }));
    for (const channel of channels) {
      await client.send('pusher:subscribe', { channel, last: 1, ...node.authorize(client.socketId, channel) });
    }
    await client.ping();
    return client;
  }

  test('has never reached Redis, and acts on what was ordered since its start', async (t) => {
    const { near, far, proxy } = await startApart(t, { isCutOff: true });
    const channels = ['private-left', 'private-kept'];
    const [moved, ended] = await Promise.all(['moved', 'ended'].map((id) => ask(t, far, id, channels)));
    // Pages of orders, so that the subscribes behind the sign-ins start while it still reads them.
    await orderBulk(near, 30);
    await order(near, 'moved', 'unsubscribe', { channels: [channels[0]] });
    await order(near, 'ended', 'terminate_connections');
    for (const channel of channels) await near.publish(channel, 'news');
    // Reading them takes longer than the 3 s that a channel waits for a worker that gets nowhere.
    Object.assign(proxy, { refusing: false, replyDelay: 220 });

    assert.equal((await moved.until('news')).channel, channels[1]);
    assert.equal((await ended.closed()).code, 4009);
    assert.deepEqual(ended.all('news'), []);
  });

  test('has its users connect again if it missed more than is kept', async (t) => {
    const { near, far, proxy } = await startApart(t);
    const channels = ['private-a'];
    const user = await connect(t, far, { channels, ...holding({ sub: 'ann', channels }) });
    const stranger = await connect(t, far);
    proxy.refusing = true;
    proxy.cut();
    await waitFor(async () => (await near.api('/users/ann/unsubscribe', { channels })).status === 200);
    await orderBulk(near, 100);
    await near.publish(channels[0], 'news');
    proxy.refusing = false;

    assert.equal((await user.closed()).code, 4200);
    assert.deepEqual(user.all('news'), []);
    await stranger.ping();
  });

  test('spares a connection that came after the order, though only a signature names its user', async (t) => {
    const { near, far, proxy } = await startApart(t);
    const earlier = await ask(t, far, 'ann', []);
    proxy.refusing = true;
    proxy.cut();
    await waitFor(async () => (await near.api('/users/ann/terminate_connections', {})).status === 200);
    const pastSkew = Date.now() + 1100;
    await waitFor(() => Date.now() > pastSkew);
    const later = await ask(t, far, 'ann', ['private-a']);
    await near.publish('private-a', 'news');
    proxy.refusing = false;

    assert.equal((await earlier.closed()).code, 4009);
    await later.until('news');
  });

  test('gets a 503 for the backend while it counts as running', async (t) => {
    const [near, far] = await startPair(t, 'redis', { 'lease-time': 60 });
    far.signal('SIGSTOP');
    const { status, text } = await near.api('/users/ann/terminate_connections', {});
    assert.equal(status, 503);
    assert.match(text, new RegExp(`did not answer.*${far.pid}`));
    await far.stop();
    assert.equal(await order(near, 'ann', 'terminate_connections'), 0);
  });
});
