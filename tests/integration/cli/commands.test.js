import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { change } from '../channels/state.js';
import {
  CRIER_BIN, Child, TEST_APP, connect, dataOf, freePort, run, runCrier, startCrier, startCrierOn,
  startRedis, temporaryFolder, waitFor,
} from '../support/index.js';

const flagsFor = (crier) => ['--listen', String(crier.port), '--app-secret', crier.app.secret];
const linesOf = (text) => text.split('\n').slice(0, -1);
const numbers = (count) => Array.from({ length: count }, (_, i) => String(i));

function startCommand(t, args) {
  return new Child(t, CRIER_BIN, args, { env: { PATH: process.env.PATH, HOME: temporaryFolder(t) } });
}

async function startSub(t, args) {
  const sub = startCommand(t, ['sub', ...args]);
  await sub.printed(/subscribed to/, 'stderr');
  return sub;
}

async function succeed(t, args, options) {
  const { code, stdout, stderr } = await runCrier(t, args, options);
  assert.equal(code, 0, stderr);
  return stdout;
}

describe('commands', { concurrency: 4 }, () => {
  test('--version and --help', async (t) => {
    assert.match(await succeed(t, ['--version']), /^crier \d+\.\d+\.\d+\n$/);
    assert.match(await succeed(t, ['--help']), /crier pub .*--max-event-bytes BYTES.*262144/s);
    assert.match(await succeed(t, ['token', '-h']), /--ttl SECONDS/);
  });

  test('a wrong command line exits with 2 and says why', async (t) => {
    for (const [args, cause] of [
      [['publish'], /"publish" is neither a command/],
      [['--listen', '1', 'demo'], /must come first/],
      [['pub', 'news'], /usage: crier pub/],
      [['token', '--info', '{'], /--info: "\{" is not JSON/],
    ]) {
      const { code, stderr } = await runCrier(t, args);
      assert.equal(code, 2);
      assert.match(stderr, cause);
    }
  });

  const certificate = async (t, folder) => {
    const files = { 'tls-cert': join(folder, 'cert.pem'), 'tls-key': join(folder, 'key.pem') };
    const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=push.test'.split(' ');
    await run(t, 'openssl', [...args, '-out', files['tls-cert'], '-keyout', files['tls-key']]);
    return files;
  };
  const setups = {
    'by default': () => ({}),
    'with odd paths and no public channel': (t, folder) => ({
      'state-dir': join(folder, "it's a folder"),
      'base-path': '/push',
      'app-id': 'shop',
      'public-channels': '',
    }),
    'over TLS': certificate,
  };
  for (const [name, makeSettings] of Object.entries(setups)) {
    test(`the printed commands work when pasted, ${name}`, async (t) => {
      const settings = { 'app-secret': undefined, ...(await makeSettings(t, temporaryFolder(t))) };
      const crier = await startCrier(t, settings, { ready: false });
      const [, subscribe, publish] = await crier.child.printed(/another:\n(.*)\n(.*)\n/, 'stdout');
      const env = { PATH: process.env.PATH, XDG_STATE_HOME: crier.folder };
      const subscriber = new Child(t, 'sh', ['-c', `exec ${subscribe}`], { env });
      await subscriber.printed(/subscription_succeeded|subscribed to/);
      const { code, stderr } = await run(t, 'sh', ['-c', publish], { env });
      assert.equal(code, 0, stderr);
      await subscriber.printed(/"event":"update".*hello.*world/, 'stdout');
    });
  }

  test('a local server with another certificate is not trusted', async (t) => {
    const crier = await startCrier(t, await certificate(t, temporaryFolder(t)), { ready: false });
    const other = await certificate(t, temporaryFolder(t));
    const pinned = await runCrier(t, ['health', ...flagsFor(crier), '--tls-cert', other['tls-cert']]);
    assert.match(pinned.stderr, /pinned/);
    assert.match((await runCrier(t, ['health', '--url', crier.url])).stderr, /certificate/);
  });

  test('pub sends data byte for byte', async (t) => {
    const crier = await startCrier(t);
    const client = await connect(t, crier, { channels: ['news'] });
    for (const data of ['{"b":1.50, "a":123456789012345678901234567890}', '', '"é\\\n😀', '-5', '--flag']) {
      await succeed(t, ['pub', ...flagsFor(crier), '--', 'news', 'update', data]);
      assert.equal((await client.until('update')).data, data);
    }
  });

  test('pub - and sub carry 20,000 lines in order', async (t) => {
    const crier = await startCrierOn(t, 'redis');
    const lines = [...numbers(20000), '', 'x'.repeat(200000), 'no newline at the end'];
    const sub = await startSub(t, [...flagsFor(crier), '--data', '--count', String(lines.length), 'news']);
    await succeed(t, ['pub', ...flagsFor(crier), 'news', 'line', '-'], { input: lines.join('\n') });
    assert.equal((await sub.exit()).code, 0);
    assert.ok(sub.stdout === `${lines.join('\n')}\n`);
  });

  test('pub - reports a bad line and still publishes the others', async (t) => {
    const crier = await startCrier(t, { 'max-event-bytes': 1000 });
    const client = await connect(t, crier, { channels: ['news'] });
    const input = Buffer.from(`1\n\xff\n3\n${'x'.repeat(2000)}\n5\n6\n`, 'latin1');
    const { code, stderr } = await runCrier(t, ['pub', ...flagsFor(crier), 'news', 'line', '-'], { input });
    assert.equal(code, 1);
    assert.match(stderr, /line 2 .*UTF-8.*\n.*line 4 .*413.*\n.*2 of 6 lines/);
    await client.until(({ data }) => data === '6');
    assert.deepEqual(client.all('line').map(({ data }) => data), ['1', '3', '5', '6']);
  });

  test('pub - and sub lose and repeat nothing across a restart', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'news' });
    const sub = await startSub(t, [...flagsFor(crier), '--data', '--count', '3', 'news']);
    const pub = startCommand(t, ['pub', ...flagsFor(crier), 'news', 'line', '-']);
    pub.process.stdin.write('before\n');
    await sub.printed(/before/);
    await crier.stop();
    pub.process.stdin.end('during\nafter\n');
    await pub.printed(/trying again/);
    await crier.start();
    assert.deepEqual([(await pub.exit()).code, (await sub.exit()).code], [0, 0]);
    assert.deepEqual(linesOf(sub.stdout), ['before', 'during', 'after']);
  });

  test('sub replays history, signs for private channels and reports a gap', async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'private-*' });
    for (const data of numbers(3)) await crier.publish('private-orders', 'order', data);
    const sub = await startSub(t, [...flagsFor(crier), '--last', '2', 'private-orders', 'news']);
    await sub.printed(/subscribed to "news"/);
    await sub.printed(/"data":"2"/);
    await crier.redis.command('PUBLISH', 'crier:news', JSON.stringify({ event: 'pusher:reserved' }));
    await sub.printed(/missed on "news"/, 'stderr');
    await sub.printed(/crier:gap.*\n/, 'stdout');
    const messages = linesOf(sub.stdout).map((line) => JSON.parse(line));
    assert.deepEqual(messages.map(({ event }) => event), ['order', 'order', 'crier:gap']);
    assert.equal(messages[0].data, '1');
  });

  test("sub prints a state's snapshot and removals", async (t) => {
    const crier = await startCrier(t, { state: 'prices' });
    await change(crier, 'prices', [['a', 1]]);
    const sub = await startSub(t, [...flagsFor(crier), '--count', '2', 'prices']);
    await sub.printed(/"key":"a"/, 'stdout');
    await change(crier, 'prices', [['a'], ['b', 2]]);
    assert.equal((await sub.exit()).code, 0);
    const messages = linesOf(sub.stdout).map((line) => JSON.parse(line));
    const story = messages.map(({ event, key }) => (event.startsWith('crier:') ? event : key));
    assert.deepEqual(story, ['crier:snapshot', 'a', 'crier:synced', 'crier:deleted', 'b']);
  });

  test('failures exit with 1 and name the cause', async (t) => {
    const crier = await startCrier(t);
    const [here, nowhere] = [['--listen', String(crier.port)], ['--listen', String(await freePort())]];
    for (const [args, cause] of [
      [['pub', ...here, 'a', 'b', 'c'], /crier\.secret.*give app-secret/],
      [['pub', ...here, '--app-secret', 'wrong', 'a', 'b', 'c'], /401: .+/],
      [['pub', ...flagsFor(crier), 'a b', 'b', 'c'], /400: .+/],
      [['pub', ...nowhere, '--app-secret', 's', 'a', 'b', 'c'], /no answer from crier at http:\/\/127/],
      [['sub', ...here, 'private-a'], /40[13]: .*give app-secret/],
      [['sub', ...here, '--app-secret', 'wrong', 'private-a'], /401: .+/],
      [['sub', ...nowhere, 'a'], /no answer/],
      [['health', ...nowhere], /no answer/],
    ]) {
      const { code, stderr } = await runCrier(t, args);
      assert.match(stderr, cause);
      assert.equal(code, 1);
    }
  });

  test('token mints what the server accepts, for the chosen app', async (t) => {
    const apps = ['a', 'b'].map((id) => ({ app_id: id, app_key: id, app_secret: id + TEST_APP.secret }));
    const crier = await startCrier(t, {}, { config: { apps } });
    const args = ['token', '--config', join(crier.folder, 'crier.json'), '--user', 'u1', '--info', '{"n":1}'];
    assert.match((await runCrier(t, args)).stderr, /choose one with --app/);

    const token = (await succeed(t, [...args, '--app', 'a', '--channel', 'presence-*', '--ttl', '60'])).trim();
    const { exp } = JSON.parse(Buffer.from(token.split('.')[1], 'base64url'));
    assert.ok(Math.abs(exp - Date.now() / 1000 - 45) < 17);
    const client = await connect(t, crier, { query: { token } });
    assert.deepEqual(dataOf(await client.subscribe('presence-room')).presence.hash, { u1: { n: 1 } });
    assert.equal((await client.trySubscribe('private-x')).event, 'pusher:subscription_error');
  });

  test('check tries the files and Redis', async (t) => {
    const redis = await startRedis(t, { password: 'hunter2' });
    assert.match(await succeed(t, ['check', '--redis', redis.url]), /settings are valid/);
    const refused = await runCrier(t, ['check', '--redis', redis.url.replace('hunter2', 'hunter3')]);
    assert.equal(refused.code, 1);
    assert.match(refused.stdout, /password|WRONGPASS/i);
    assert.doesNotMatch(refused.stdout + refused.stderr, /hunter/);

    const junk = join(temporaryFolder(t), 'junk.pem');
    writeFileSync(junk, 'not a key');
    for (const flags of [['--jwt-key', junk], ['--tls-cert', junk, '--tls-key', junk]]) {
      const { code, stderr } = await runCrier(t, ['check', ...flags]);
      assert.equal(code, 1);
      assert.match(stderr, /junk\.pem/);
    }
  });

  test('health follows readiness', async (t) => {
    const port = await freePort();
    const crier = await startCrier(t, { redis: `redis://127.0.0.1:${port}` }, { ready: false });
    const health = () => runCrier(t, ['health', '--url', `${crier.url}/`]);
    assert.match((await health()).stderr, /503/);
    await startRedis(t, { port });
    await waitFor(async () => (await health()).code === 0);
  });
});
