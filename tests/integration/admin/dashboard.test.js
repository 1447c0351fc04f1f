import assert from 'node:assert/strict';
import { test } from 'node:test';
import { hmacIssuer } from '../auth/tokens.js';
import { startNginx } from '../faults/nginx.js';
import { launchBrowser, openPage } from '../support/browser.js';
import { TIMEOUT_MS, appsNamed, connect, defer, freePort, range, startCrier, startProxy, startRedis, waitFor } from '../support/index.js';
import { statusOf } from './calls.js';

const JWT_SECRET = 'a-secret-for-tokens-0123456789abcdef';
const MARKUP = '<img src=x onerror="throw 1">';

async function openDashboard(t, browser, url) {
  const page = await openPage(t, browser, url);
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on('dialog', (dialog) => dialog.accept());
  return {
    page,
    shows: (selector, text) => page.locator(selector, { hasText: text }).first().waitFor(),
    async enter(selector, text) {
      await page.locator(selector).fill(text);
      await page.keyboard.press('Enter');
    },
  };
}

test('the dashboard, in Chromium, on two nodes of two workers', async (t) => {
  const [browser, redis] = await Promise.all([launchBrowser(t), startRedis(t, {})]);
  const link = await startProxy(t, redis.port);
  const apps = appsNamed(['shop', 'blog'], { state: 'prices', acks: 'private-inbox', jwt_secret: JWT_SECRET, public_channels: '*' });
  const start = (port, settings) =>
    startCrier(t, { redis: `redis://127.0.0.1:${port}`, workers: 2, 'lease-time': 3, ...settings }, { admin: true, config: { apps } });
  const nodes = await Promise.all([start(redis.port), start(link.port)]);
  const [near, far] = nodes;
  const adminPort = (node) => Number(new URL(node.adminUrl).port);
  const front = await startNginx(t, nodes.map((node) => ({ port: adminPort(node) })));
  const { prefix } = await statusOf(near, ({ workers }) => workers.length === 4);
  const { page, shows, enter } = await openDashboard(t, browser, front.url);

  const clients = await Promise.all(range(7).map((n) => connect(t, n < 2 ? near : far, { channels: ['news'] })));
  await clients[6].join('presence-room', { user_id: MARKUP });

  await t.test('opens only to the secret, behind nginx', async () => {
    await shows('#sign-in', 'crier.secret');
    await enter('#secret', 'wrong');
    await shows('#sign-in-problem', "not an app's secret");
    assert.equal(await page.locator('#main').isVisible(), false);
    await enter('#secret', near.app.secret);
    await shows('#health', 'Live, Redis connected');
  });

  await t.test("shows every node, Redis, and the cluster's connections and channels", async () => {
    for (const node of nodes) await shows('#nodes tr', new RegExp(`:${node.port}.*live2`));
    await shows('#shards tr', `:${redis.port}up`);
    await shows('#figure-connections', /^7$/);
    await shows('#channels tr', /^news7/);
  });

  await t.test('finds a channel by a part of its name, or by a glob', async () => {
    await enter('#channel-filter', 'room');
    await shows('#channels tbody', /^presence-room10$/);
    await enter('#channel-filter', 'room*');
    await shows('#channels tbody', 'No channel with a subscriber');
    await enter('#channel-filter', '');
  });

  await t.test('reads 15 events a second as 15, and keeps up under the keyboard', async (t) => {
    await page.locator('#channels').getByRole('button', { name: 'news' }).focus();
    const startedAt = Date.now();
    let sent = 0;
    const timer = setInterval(() => {
      for (; sent < (Date.now() - startedAt) * 0.015; sent++) redis.command('PUBLISH', `${prefix}news`, 'text');
    }, 20);
    defer(t, () => clearInterval(timer));
    await shows('#figure-in', /^1[456]$/);
    await shows('#channels tr', /^news7[1-9]/);
    assert.equal(await page.locator(':focus').textContent(), 'news');
  });

  await t.test('says why an event did not arrive', async (t) => {
    await redis.command('PUBLISH', `${prefix}news`, '{"event":"pusher:mine"}');
    await clients[0].trySubscribe(`private-${'x'.repeat(190)}`, { auth: 'shop:bad' });
    await shows('#incidents tr', /skipped an event1.*reserved.*news/);
    await shows('#incidents tr', /refused a subscribe1.*private-x/);
    const isCut = await page.locator('#incidents').evaluate((table) => table.scrollWidth > table.parentElement.clientWidth);
    assert.equal(isCut, false, 'a long name hides other columns');

    await enter('#prefix-channel', 'news');
    await shows('#publish-line', `PUBLISH ${prefix}news '{`);
    const timer = setInterval(() => redis.command('PUBLISH', 'laravel_database_news', 'text'), 200);
    defer(t, () => clearInterval(timer));
    await shows('#prefix-result', `Heard laravel_database_news, but subscribers of news hear only ${prefix}news`);
  });

  await t.test('tails a channel, lists its members and publishes once, with text as text', async () => {
    await page.getByRole('button', { name: 'presence-room' }).click();
    await shows('#watch-state', 'Watching presence-room');
    await shows('#members li', MARKUP);
    await page.locator('#publish-data').fill(MARKUP);
    await page.getByRole('button', { name: 'Publish' }).dblclick({ delay: 100 });
    await shows('#publish-result', 'Subscribers: 1');
    await shows('#tail li', MARKUP);
    await near.publish('presence-room', 'last');
    await clients[6].until('last');
    assert.deepEqual(clients[6].all('test').map(({ data }) => data), [MARKUP]);
    assert.equal(await page.locator('img').count(), 0);
  });

  await t.test("shows a state's keys and a user's receipts", async () => {
    await near.publish('prices', 'quote', '1.08', { key: 'EURUSD' });
    await enter('#watch-channel', 'prices');
    await shows('#keys tr', 'EURUSDquote1.08');
    assert.equal(await page.locator('#publish-result').textContent(), '', "another channel's result is left");
    await near.publish('private-inbox', 'mail');
    await page.locator('#receipt-channel').fill('private-inbox');
    await enter('#receipt-user', 'ann');
    await shows('#receipt-result', 'ann had acknowledged nothing. Not acknowledged: 1.');
  });

  await t.test('finds an address or a user, and unsubscribes, closes and revokes', async (t) => {
    const query = { token: hmacIssuer(JWT_SECRET)({ sub: 'org/ann' }) };
    const tabs = await Promise.all(nodes.map((node) => connect(t, node, { channels: ['orders'], query })));
    await enter('#find-query', '127.0.0.1');
    await shows('#people-state', 'Found: 9.');
    await enter('#find-query', 'org/ann');
    await shows('#people-state', 'Found: 2.');
    const press = (name) => page.getByRole('button', { name }).first().click();
    await press('Unsubscribe org/ann from orders');
    await shows('#people-result', 'Subscriptions ended: 2.');
    await press(`Close connection ${tabs[0].socketId}`);
    assert.equal((await tabs[0].closed()).code, 4009);
    await press('Revoke the tokens of org/ann');
    await shows('#people-result', 'Tokens revoked. Connections closed: 1.');
    await tabs[1].closed();
  });

  await t.test('leaves nothing of one app for the next', async () => {
    await page.getByRole('button', { name: 'Sign out' }).click();
    await enter('#secret', apps[1].app_secret);
    await shows('#app', 'app blog');
    await shows('#figure-connections', /^0$/);
    const values = await page.locator('input, textarea').evaluateAll((fields) => fields.map((field) => field.value));
    assert.doesNotMatch(`${await page.content()} ${values}`, /news|prices|EURUSD|org\/ann|onerror|shop/);
    await page.close();
  });

  // From here on the page is tied to a node, by an address that outlasts a restart.
  const door = await startProxy(t, adminPort(far));
  const view = await openDashboard(t, browser, `http://127.0.0.1:${door.port}`);
  await view.enter('#secret', far.app.secret);
  await view.shows('#figure-connections', /^7$/);
  await view.enter('#watch-channel', 'presence-room');
  await view.shows('#members li', MARKUP);
  const recovers = () => view.shows('#health', 'Live, Redis connected');

  await t.test('names a stalled node, even once its lease has lapsed', async () => {
    near.child.signalAll('SIGSTOP');
    await view.shows('#warning', new RegExp(`no answer from worker \\d of \\S+ 127.0.0.1:${near.port}`));
    await statusOf(far, ({ workers }) => workers.length === 2);
    await view.shows('#figure-connections', '≥ 5');
    await view.shows('#nodes tr', new RegExp(`:${near.port}.*worker 0, 1 silent.*was 2`));
    near.child.signalAll('SIGCONT');
    await recovers();
  });

  await t.test('forgets each of two nodes that died together', async () => {
    // Their address puts them in neighbouring rows.
    const others = await Promise.all(range(2).map(async () => start(redis.port, { listen: `127.0.0.2:${await freePort()}` })));
    const rows = others.map(({ port }) => view.page.locator('#nodes tr', { hasText: `:${port}` }));
    for (const row of rows) await row.filter({ hasText: /live2/ }).waitFor();
    await Promise.all(others.map((node) => node.kill()));
    const buttons = view.page.getByRole('button', { name: 'Forget' });
    await waitFor(async () => (await buttons.count()) === 2);
    for (const left of [1, 0]) {
      await buttons.first().click();
      await waitFor(async () => (await buttons.count()) === left);
    }
    await recovers();
  });

  await t.test('says that it is partial while its node is partitioned from Redis', async () => {
    link.partition();
    await view.shows('#health', 'Redis unreachable');
    await view.shows('#figure-connections', '≥');
    await view.shows('#members li', 'not known');
    link.heal();
    await recovers();
    await view.shows('#figure-connections', /^7$/);
    await view.shows('#members li', MARKUP);
  });

  await t.test('says that it is stale while the server is frozen', async () => {
    far.child.signalAll('SIGSTOP');
    await view.shows('#health', 'Stale');
    far.child.signalAll('SIGCONT');
    await recovers();
  });

  await t.test('watches again after a restart, with the right members', async () => {
    await far.stop();
    await view.shows('#watch-state', 'Trying again');
    await clients[0].join('presence-room', { user_id: 'bob' });
    await far.start();
    door.targetPort = adminPort(far);
    await view.shows('#tail li', 'The watch is back');
    await near.publish('presence-room', 'again');
    await view.shows('#tail li', 'again');
    await waitFor(async () => (await view.page.locator('#members').textContent()) === 'bob');
  });
});
