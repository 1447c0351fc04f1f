// A new token on an open connection, and connections that have no credentials at all.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { heldAnswer, startBackend } from './backend.js';
import { endings, holding, issue } from './orders.js';
import { assertSubscribeRefused } from './refusal.js';
import { hmacIssuer, inSeconds, refresh } from './tokens.js';
import { TRANSPORTS, connect, dataOf, openClient, range, startCrier, suiteOwner, waitFor } from '../support/index.js';

async function assertRefreshRefused(client, token, cause) {
  await client.send('crier:refresh', { token });
  const { code, message } = dataOf(await client.until('pusher:error'));
  assert.equal(code, null);
  assert.match(message, cause);
}

describe('refresh', { concurrency: true }, () => {
  const owner = suiteOwner();
  let crier;
  before(async () => {
    crier = await startCrier(owner, { 'jwt-channels': 'private-org-{orgs}', 'public-channels': 'open-*' });
  });

  for (const transport of TRANSPORTS) {
    test(`${transport}: a connection outlives its first token, and presence sees nothing of it`, async (t) => {
      const room = `presence-${transport}`;
      const claims = { sub: transport, channels: [room] };
      const watcher = await connect(t, crier);
      await watcher.join(room, { user_id: 'watcher' });
      const exp = Math.ceil(inSeconds(8));
      const client = await connect(t, crier, { transport, channels: [room], ...holding({ ...claims, exp }) });
      const unrefreshed = await connect(t, crier, holding({ exp }));
      assert.deepEqual(dataOf(await client.until('crier:token_expiring')), { exp });
      assert.deepEqual(await refresh(client, issue({ ...claims, exp: exp + 600 })), { exp: exp + 600 });

      assert.equal((await unrefreshed.closed()).code, 4200);
      await crier.publish(room, 'later');
      await Promise.all([client.until('later'), watcher.until('later')]);
      assert.deepEqual(
        watcher.messages.slice(2).map(({ event }) => event),
        ['pusher_internal:member_added', 'later'],
      );
      assert.deepEqual(
        client.messages.slice(2).map(({ event }) => event),
        ['crier:token_expiring', 'crier:refreshed', 'later'],
      );
    });

    test(`${transport}: a narrower token ends only what the old one alone had opened`, async (t) => {
      const [kept, lost, gained, signed] = ['kept', 'lost', 'gained', 'signed'].map(
        (org) => `private-org-${org}-${transport}`,
      );
      const orgs = (...channels) => channels.map((channel) => channel.slice('private-org-'.length));
      const client = await connect(t, crier, {
        transport,
        channels: [kept, lost, 'open-a'],
        ...holding({ sub: 'ann', orgs: orgs(kept, lost) }),
      });
      await client.join(signed);
      await refresh(client, issue({ sub: 'ann', orgs: orgs(kept, gained) }));
      assert.deepEqual(endings(client), [[lost, 'not_allowed']]);
      await client.subscribe(gained);
      await assertSubscribeRefused(client, lost, {}, 403, /jwt-channels/);
      for (const channel of [lost, kept, gained, signed]) await crier.publish(channel, 'news');
      await waitFor(() => client.all('news').length >= 3);
      assert.deepEqual(
        client
          .all('news')
          .map(({ channel }) => channel)
          .sort(),
        [gained, kept, signed],
      );
    });
  }

  test('a user id that is too long is named on every transport', async (t) => {
    const id = 'u'.repeat(256);
    for (const transport of TRANSPORTS) {
      const client = await connect(t, crier, { transport, channels: ['open-a'] });
      await assertRefreshRefused(client, issue({ sub: id }), /255 bytes/);
      await client.send('pusher:signin', crier.authenticate(client.socketId, { id }));
      assert.equal((await client.closed()).code, 4009);
    }
  });

  test('a bad token changes nothing', async (t) => {
    const client = await connect(t, crier, { channels: ['private-org-bad'], ...holding({ sub: 'ann', orgs: 'bad' }) });
    const cases = [
      [undefined, /no string "token"/],
      ['nonsense', /not a JWT/],
      [hmacIssuer('another secret')({ sub: 'ann' }), /not signed/],
      [issue({ sub: 'ann', exp: inSeconds(-1) }), /expired/],
      [issue({ sub: 'bob' }), /\(sub\)/],
      [issue({}), /\(sub\)/],
    ];
    for (const [token, cause] of cases) await assertRefreshRefused(client, token, cause);
    await crier.publish('private-org-bad', 'news');
    await client.until('news');
  });

  test('a connection without a token may get its first', async (t) => {
    const client = await connect(t, crier);
    await refresh(client, issue({ sub: 'late', orgs: 'late' }));
    await client.subscribe('private-org-late');
    assert.deepEqual((await crier.api('/users?ids=late')).json.users, { late: { online: true } });

    const signedIn = await connect(t, crier);
    await signedIn.signIn({ id: 'ann' });
    await assertRefreshRefused(signedIn, issue({ sub: 'bob' }), /\(sub\)/);
  });

  test('what a hook allowed is put to it again with the new claims, unless it fails', async (t) => {
    const judge = ({ channel, claims }) => ({ allow: Number(channel.split('-')[1]) < claims.level });
    const backend = await startBackend(t, judge);
    const server = await startCrier(t, { hook: `subscribe=${backend.url}` });
    const channels = range(20).map((level) => `private-${level}`);
    const client = await connect(t, server, { channels, ...holding({ sub: 'ann', level: 20 }) });

    backend.answer = (request) => (request.channel === 'private-19' ? 500 : judge(request));
    await assertRefreshRefused(client, issue({ sub: 'ann', level: 0 }), /try again/);
    assert.deepEqual(endings(client), []);
    backend.answer = judge;
    await refresh(client, issue({ sub: 'ann', level: 18 }));
    assert.deepEqual(endings(client), [
      ['private-18', 'not_allowed'],
      ['private-19', 'not_allowed'],
    ]);

    const held = heldAnswer();
    const asked = backend.requests.items.length;
    backend.answer = held;
    await client.send('crier:refresh', { token: issue({ sub: 'ann', level: 1 }) });
    await waitFor(() => backend.requests.items.length > asked);
    client.close('rst');
    await waitFor(async () => Object.keys((await server.api('/channels')).json.channels).length === 0);
    held.give({ allow: true });
  });

  test("a new token's info replaces the old token's, but not a connect hook's", async (t) => {
    const judge = ({ user_id: id }) => ({ allow: true, user_info: id === 'ann' ? 'hook' : undefined });
    const backend = await startBackend(t, judge);
    const server = await startCrier(t, { hook: `connect=${backend.url}` });
    for (const [sub, info, shown] of [
      ['ann', 'new', 'hook'],
      ['bob', 'new', 'new'],
      ['cid', undefined, null],
    ]) {
      const client = await connect(t, server, holding({ sub, info: 'old' }));
      await refresh(client, issue({ sub, info, channels: ['*'] }));
      assert.equal(dataOf(await client.subscribe(`presence-${sub}`)).presence.hash[sub], shown);
    }
  });

  test('it costs a message for each subscription that it judges', async (t) => {
    const server = await startCrier(t, { 'message-rate': 10, 'client-event-rate': 10, 'max-subscriptions': 40 });
    const channels = range(40).map((index) => `private-${index}`);
    const client = await connect(t, server, { channels, ...holding({ channels: ['*'] }) });
    const start = performance.now();
    for (let count = 0; count < 3; count++) await refresh(client, issue({ channels: ['*'] }));
    // The first two cost 82, of a burst of 60, at 20 a second.
    assert.ok(performance.now() - start > 1000);
  });

  test('a token expires while the channels in its URL wait for a hook', async (t) => {
    const held = heldAnswer();
    const backend = await startBackend(t, held);
    const server = await startCrier(t, { hook: `subscribe=${backend.url}`, 'hook-timeout': 600 });
    const expiring = ['websocket', 'sse', 'poll'].map(async (transport) => {
      const client = openClient(t, server, { transport, channels: ['private-a'], ...holding({ exp: inSeconds(1.5) }) });
      assert.match(JSON.stringify([await client.closed(), client.messages]), /expired/);
    });
    await Promise.all(expiring);
    held.give({ allow: true });
  });

  test('require-auth closes whoever nothing has vouched for', async (t) => {
    const backend = await startBackend(t, ({ channel }) => ({ allow: channel === 'private-hooked' }));
    const server = await startCrier(t, {
      'require-auth': true,
      'handshake-timeout': 5,
      hook: `subscribe=${backend.url}`,
    });
    const proofs = [
      (client) => refresh(client, issue({})),
      (client) => client.signIn({ id: 'ann' }),
      (client) => client.join('private-a').then(() => client.unsubscribe('private-a')),
      (client) => client.subscribe('private-hooked'),
    ];
    const vouched = [await connect(t, server, holding({}))];
    for (const prove of proofs) {
      vouched.push(await connect(t, server));
      await prove(vouched.at(-1));
    }
    const closing = TRANSPORTS.map(async (transport) => {
      const client = await connect(t, server, { transport, channels: ['news'] });
      await assertSubscribeRefused(client, 'private-a', {}, 403, /hook/);
      assert.equal((await client.closed()).code, 4009);
    });
    await Promise.all(closing);
    await server.logged(/require-auth/);
    for (const client of vouched) await client.ping();
  });
});
