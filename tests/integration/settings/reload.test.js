// SIGHUP: every per-app setting and whole apps, all or nothing.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { reload, requestReload, tryReload } from './reload.js';
import { heldAnswer, startBackend } from '../auth/backend.js';
import { endings } from '../auth/orders.js';
import { assertRefused, assertSubscribeRefused } from '../auth/refusal.js';
import { hmacIssuer, keyIssuer } from '../auth/tokens.js';
import {
  BROKERS,
  TRANSPORTS,
  appsNamed,
  connect,
  dataOf,
  openClient,
  range,
  startCrier,
  startCrierOn,
  waitFor,
} from '../support/index.js';

const [A, B, C] = appsNamed(['a', 'b', 'c']);
const holding = (app, claims) => ({ query: { token: hmacIssuer(app.app_secret)(claims) } });
const only = (changes) => ({ apps: [{ ...A, ...changes }] });
const workersOn = (broker) => ({ workers: broker === 'redis' ? 2 : 1 });

describe('reload', { concurrency: 3 }, () => {
  for (const broker of BROKERS) {
    test(`${broker}: an app comes and another goes, and the third sees nothing of it`, async (t) => {
      const crier = await startCrierOn(t, broker, workersOn(broker), { config: { apps: [A, B] } });
      const [b, c] = [B, C].map((app) => crier.forApp(app));
      const bystander = await connect(t, crier, { channels: ['news'] });
      const leavers = await Promise.all(
        TRANSPORTS.map((transport) => connect(t, b, { transport, channels: ['news'], ...holding(B, { sub: 'ann' }) })),
      );

      await reload(crier, { apps: [C, A] });
      for (const client of leavers) {
        const { code, status } = await client.closed();
        // A client that was between two requests finds the app gone.
        assert.ok(
          code === 4001 || (status === 404 && client.transport.includes('poll')),
          `${client.transport}: ${code ?? status}`,
        );
      }
      assert.equal((await b.api('/channels')).status, 404);
      assert.equal((await openClient(t, b).closed()).code, 4001);
      const newcomers = await Promise.all(range(6).map(() => connect(t, c, { channels: ['news'] })));
      for (const server of [crier, c]) await server.publish('news', server.app.id);
      for (const client of newcomers) await client.until('c');
      assert.equal((await bystander.next()).event, 'a');

      // Another app takes over a prefix in the same reload that frees it.
      await reload(crier, { apps: [A, { ...B, redis_prefix: C.redis_prefix }] });
      const successor = await connect(t, b, { channels: ['news'] });
      await b.publish('news', 'b');
      await successor.until('b');
      assert.deepEqual((await b.api('/channels?info=subscription_count')).json.channels, {
        news: { subscription_count: 1 },
      });
    });

    test(`${broker}: narrower rules end only the subscriptions that nothing allows now`, async (t) => {
      const config = only({
        public_channels: ['news', 'draft-*'],
        jwt_channels: ['private-{org}', 'draft-{org}', 'private-old-{org}'],
      });
      const crier = await startCrierOn(t, broker, workersOn(broker), { config });
      const guests = await Promise.all(
        TRANSPORTS.map((transport) => connect(t, crier, { transport, channels: ['draft-x', 'news'] })),
      );
      const member = await connect(t, crier, {
        channels: ['draft-x', 'private-x', 'private-old-x'],
        ...holding(A, { org: 'x' }),
      });
      await member.join('private-signed');

      await reload(
        crier,
        only({ public_channels: ['news'], jwt_channels: ['private-{org}', 'draft-{org}', 'private-new-{org}'] }),
      );
      for (const channel of ['private-old-x', 'draft-x', 'news']) await crier.publish(channel, 'update');
      for (const guest of guests) {
        assert.equal((await guest.until('update')).channel, 'news');
        assert.deepEqual(endings(guest), [['draft-x', 'not_allowed']]);
        await assertSubscribeRefused(guest, 'draft-x', {}, 401, /not public/);
      }
      assert.equal((await member.until('update')).channel, 'draft-x');
      assert.deepEqual(endings(member), [['private-old-x', 'not_allowed']]);
      await member.subscribe('private-new-x');
    });

    test(`${broker}: history, state, counts, client events and webhooks change in place`, async (t) => {
      const [first, second] = [await startBackend(t), await startBackend(t)];
      const told = ({ requests }) =>
        requests.items.flatMap(({ json }) => json.events).map(({ name, channel }) => `${name} ${channel}`);
      const crier = await startCrierOn(t, broker, {}, { config: only({ history: ['kept'] }) });
      const client = await connect(t, crier, { channels: ['kept', 'plain'] });
      await crier.publish('kept', 'before');
      const { id } = await client.until('before');

      const changes = { history: ['kept', 'fresh'], state: ['prices'], client_events: true, subscription_counts: true };
      await reload(crier, only({ ...changes, webhook: [first.url] }));
      for (const channel of ['kept', 'fresh', 'prices']) await crier.publish(channel, 'after');
      const other = await connect(t, crier);
      for (const [channel, extra] of [['kept', { since: id }], ['fresh', { last: 1 }], ['prices']]) {
        await other.subscribe(channel, extra);
        await other.until('after', channel);
      }
      await other.subscribe('plain');
      await client.until((message) => message.channel === 'plain' && dataOf(message).subscription_count === 2);
      for (const each of [client, other]) await each.join('private-a');
      await client.send('client-typing', {}, 'private-a');
      await other.until('client-typing');
      await waitFor(() => told(first).includes('client_event private-a'));

      await reload(crier, only({ ...changes, client_events: false, webhook: [second.url] }));
      await client.send('client-typing', {}, 'private-a');
      await client.until('pusher:error');
      await client.subscribe('last');
      await waitFor(() => told(second).includes('channel_occupied last'));
      assert.ok(!told(first).includes('channel_occupied last'));
      assert.deepEqual(client.all('crier:gap'), []);
    });
  }

  test('hooks, origins, key sets and require-auth change, and checks that wait carry on', async (t) => {
    const [held, key] = [heldAnswer(), keyIssuer('ES256', 'k')];
    const [oldHook, oldIssuer] = [await startBackend(t, held), await startBackend(t, held)];
    const [newHook, newIssuer] = [
      await startBackend(t, () => ({ allow: false })),
      await startBackend(t, () => ({ keys: [key.jwk] })),
    ];
    const access = (hook, issuer) => ({ hook: [`subscribe=${hook.url}`], jwks_url: issuer.url, jwt_audience: 'push' });
    const crier = await startCrier(t, { 'handshake-timeout': 2 }, { config: only(access(oldHook, oldIssuer)) });
    const [asking, signed, stranger] = await Promise.all(range(3).map(() => connect(t, crier)));
    await signed.join('private-signed');
    const withKey = { query: { token: key({ aud: 'push' }) } };
    const waiting = openClient(t, crier, withKey);
    const verdict = asking.subscribe('private-a');
    await oldHook.requests.next();

    await reload(
      crier,
      only({ ...access(newHook, newIssuer), allowed_origins: ['https://app.example'], require_auth: true }),
    );
    held.give({ allow: true });
    await verdict;
    await waitFor(() => waiting.closure?.code === 4100 || waiting.socketId);
    await assertSubscribeRefused(await connect(t, crier, withKey), 'private-a', {}, 403, /hook/);
    await assertRefused(t, crier, { headers: { origin: 'https://other.example' } }, 403, /allowed-origins/);
    assert.equal((await stranger.closed()).code, 4009);
    for (const client of [asking, signed]) await client.ping();
  });

  test('a refresh that waits for a hook is judged by the rules in force when it ends', async (t) => {
    const backend = await startBackend(t, () => ({ allow: true }));
    const rules = (changes) => only({ hook: [`subscribe=${backend.url}`], ...changes });
    const config = rules({ public_channels: ['draft-*'], jwt_channels: ['private-{old}', 'private-{new}'] });
    const crier = await startCrier(t, {}, { config });
    const channels = ['private-x', 'draft-x', 'private-hooked'];
    const client = await connect(t, crier, { channels, ...holding(A, { old: 'x' }) });
    await backend.requests.next();
    const held = (backend.answer = heldAnswer());
    await client.send('crier:refresh', holding(A, { new: 'x' }).query);
    await backend.requests.next();

    await reload(crier, rules({ public_channels: ['news'], jwt_channels: ['private-{old}', 'draft-{old}'] }));
    held.give({ allow: true });
    await client.until('crier:refreshed');
    assert.deepEqual(endings(client).sort(), [
      ['draft-x', 'not_allowed'],
      ['private-x', 'not_allowed'],
    ]);
  });

  test('a new key closes clients for good and keeps history; a new prefix has them reconnect', async (t) => {
    const crier = await startCrierOn(t, 'redis', {}, { config: only({ history: ['news'] }) });
    const client = await connect(t, crier);
    await crier.publish('news', 'before');
    await reload(crier, only({ history: ['news'], app_key: 'other' }));
    assert.equal((await client.closed()).code, 4001);
    const rekeyed = crier.forApp({ ...A, app_key: 'other' });
    const returned = await connect(t, rekeyed, { channels: ['news'], query: { last: 1 } });
    await returned.until('before');

    await reload(crier, only({ app_key: 'other', redis_prefix: 'crier:' }));
    assert.equal((await returned.closed()).code, 4200);
    const moved = await connect(t, rekeyed, { channels: ['news'] });
    await crier.redis.publish('news', 'after');
    await moved.until('after');
  });

  for (const broker of BROKERS) {
    test(`${broker}: one bad setting keeps all the old ones, and one that needs a restart is named`, async (t) => {
      const crier = await startCrierOn(t, broker, workersOn(broker), { config: { apps: [A, B] } });
      const clients = await Promise.all(
        [crier, crier, crier.forApp(B), crier.forApp(B)].map((server) => connect(t, server, { channels: ['news'] })),
      );
      const narrowed = { ...A, public_channels: [] };
      const cases = [
        ['{"apps": [', /not JSON/],
        [{ apps: [narrowed, { ...C, jwt_key: '/no/such/key.pem' }] }, /app "c": jwt-key/],
        [{ apps: [narrowed, { ...C, hook: ['connect=exec:/no/such/hook'] }] }, /cannot be run/],
        [{ apps: [narrowed, { ...C, app_key: 'a' }] }, /same app_key/],
      ];
      for (const [config, cause] of cases) assert.match(await tryReload(crier, config), cause);
      assert.equal((await crier.forApp(C).api('/channels')).status, 404);

      await reload(crier, {
        apps: [A, B, { ...C, app_secret: undefined }],
        heartbeat: 5,
        trusted_proxies: ['10.0.0.0/8'],
      });
      assert.deepEqual(crier.logs.match(/\S+(?= has changed, and needs a restart)/g), ['trusted-proxies', 'heartbeat']);
      const secret = readFileSync(join(crier.folder, 'crier', 'c.secret'), 'utf8').trim();
      assert.equal((await crier.forApp({ ...C, app_secret: secret }).api('/channels')).status, 200);
      for (const server of [crier, crier.forApp(B)]) await server.publish('news', 'update');
      for (const client of clients) assert.equal((await client.next()).event, 'update');
    });
  }

  test('no worker takes new settings until all can, and a replacement starts with them', async (t) => {
    const crier = await startCrierOn(t, 'redis', { workers: 2 }, { config: only({}) });
    const clients = await Promise.all(range(12).map(() => connect(t, crier, { channels: ['news'] })));
    const [frozen] = crier.child.children();
    process.kill(frozen, 'SIGSTOP');
    const outcome = tryReload(crier, only({ public_channels: [] }));
    await Promise.any(clients.map((client) => client.ping()));
    assert.deepEqual(clients.flatMap(endings), []);
    process.kill(frozen, 'SIGKILL');
    assert.equal(await outcome, null);
    await crier.logged(/serving again/);
    await waitFor(() => clients.every((client) => client.closure || endings(client).length === 1));
    for (const client of await Promise.all(range(12).map(() => connect(t, crier))))
      await assertSubscribeRefused(client, 'news', {}, 401, /not public/);
  });

  test("the chat's app cannot be removed", async (t) => {
    const crier = await startCrier(t, { 'irc-listen': '127.0.0.1:0' }, { config: { apps: [A, B] } });
    assert.match(await tryReload(crier, { apps: [B] }), /first app serves the chat/);
    await reload(crier, { apps: [A] });
  });

  test('a stop may come while an app is being removed', async (t) => {
    const crier = await startCrierOn(t, 'redis', {}, { config: { apps: [A, B] } });
    const client = await connect(t, crier.forApp(B));
    requestReload(crier, { apps: [A, { ...C, redis_prefix: B.redis_prefix }] });
    await client.closed();
    await crier.stop();
  });
});
