// The ways to reach a Redis, and what crier says about one that it cannot use.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { assertWorks, check, event, startServer } from './servers.js';
import {
  connect, defer, freePort, makeCertificate, once, ROOT, startCrier, startProxy, startRedis, startRedisCluster,
  temporaryFolder, waitFor,
} from '../support/index.js';

const history = 'kept';

/** The command that docs/redis.md gives for making `user`. */
function documentedAcl(user) {
  const manual = readFileSync(join(ROOT, 'docs/redis.md'), 'utf8');
  return manual.match(new RegExp(`ACL SETUSER ${user} [^\`]+`))[0].trim().split(/\s+/);
}

async function assertLacking(t, url, cause, ...flags) {
  const { code, stdout, stderr } = await check(t, url, ...flags);
  assert.equal(code, 1, stdout);
  assert.match(stdout, new RegExp(`^lacking .*${cause.source}`, 'm'));
  return stdout + stderr;
}

async function startTlsRedis(t, hosts, clientCa) {
  const [{ cert, key }, port] = await Promise.all([makeCertificate(t, { hosts }), freePort()]);
  const args = ['--tls-port', port, '--tls-cert-file', cert, '--tls-key-file', key];
  args.push(...(clientCa ? ['--tls-ca-cert-file', clientCa] : ['--tls-auth-clients', 'no']));
  return { redis: await startRedis(t, { args }), cert, port };
}

describe('reaching Redis', { concurrency: 4 }, () => {
  test('a silent link is noticed within 10 s, under the default settings', async (t) => {
    const redis = await startRedis(t);
    const proxy = await startProxy(t, redis.port);
    const crier = await startCrier(t, { redis: `redis://127.0.0.1:${proxy.port}` });
    const client = await connect(t, crier, { channels: ['news'] });
    proxy.partition();
    const [, seconds] = await crier.logged(/lost the link .* silent for ([\d.]+) s/);
    assert.ok(Number(seconds) < 9, seconds);
    proxy.heal();
    await client.until('crier:gap');
    await redis.publish('news', 'back');
    await client.until('back');
  });

  test('a password and a database; a wrong or missing password is named, and never printed', async (t) => {
    const redis = await startRedis(t, { password: 'p@ss/w%rd' });
    const address = `127.0.0.1:${redis.port}`;
    const crier = await startCrier(t, { redis: `redis://:p%40ss%2Fw%25rd@${address}/3`, 'redis-prefix': 'three:', history });
    assert.equal(await redis.command('DBSIZE'), 0);
    await redis.command('SELECT', 3);
    await assertWorks(t, crier, redis, 'three:');
    assert.doesNotMatch(crier.logs, /ss.{1,3}w/);

    assert.doesNotMatch(await assertLacking(t, `redis://:mistaken@${address}`, /WRONGPASS/), /mistaken/);
    await assertLacking(t, `redis://${address}`, /needs a password/);
  });

  test('the rights in the manual are enough, for crier and for a backend', async (t) => {
    const redis = await startRedis(t);
    await redis.command(...documentedAcl('crier'));
    await redis.command(...documentedAcl('backend'));
    const url = `redis://crier:PASSWORD@127.0.0.1:${redis.port}`;
    const report = await check(t, url);
    assert.equal(report.code, 0, report.stdout);
    assert.doesNotMatch(report.stdout, /warning|lacking/);
    assert.equal(await redis.command('DBSIZE'), 0);

    const crier = await startCrier(t, { redis: url, history });
    const backend = await redis.connect();
    await backend.command('AUTH', 'backend', 'PASSWORD');
    await assertWorks(t, crier, backend);
    await crier.stop();
    const refused = (await redis.command('ACL', 'LOG')).map((entry) => entry[entry.indexOf('object') + 1]);
    assert.deepEqual(refused.sort(), ['crier:*cache-*', 'crier:kept'], 'only the narrow patterns');
  });

  test('`crier check` names each right that is lacking', async (t) => {
    const redis = await startRedis(t);
    const url = `redis://limited:secret@127.0.0.1:${redis.port}`;
    const limit = (...rules) => redis.command('ACL', 'SETUSER', 'limited', 'reset', 'on', '>secret', '+@all', ...rules);
    await limit('~*', '&*', '-rpush', '-zscore');
    await assertLacking(t, url, /RPUSH, ZSCORE/);
    await limit('~*');
    await assertLacking(t, url, /PSUBSCRIBE under crier:/);
    await limit('~other:*', '&*');
    await assertLacking(t, url, /keys under crier:/);
    await limit('~*', '&*', '-script');
    await assertLacking(t, url, /SCRIPT/);
  });

  test('without FUNCTION, all but FCALL works; that and an eviction policy are warned of', async (t) => {
    const redis = await startRedis(t, {
      args: ['--rename-command', 'FUNCTION', '', '--maxmemory', '100mb', '--maxmemory-policy', 'volatile-lru'],
    });
    const crier = await startCrier(t, { redis: redis.url, history });
    const client = await connect(t, crier, { channels: ['kept'] });
    await redis.publish('kept', 'recorded');
    assert.ok((await client.until('recorded')).id);

    const { code, stdout } = await check(t, redis.url);
    assert.equal(code, 0, stdout);
    for (const output of [stdout, crier.logs]) {
      assert.match(output, /warn.*FCALL crier_publish/i);
      assert.match(output, /warn.*maxmemory-policy is volatile-lru/i);
    }
  });

  test('TLS works by name and by address', async (t) => {
    const { redis, cert, port } = await startTlsRedis(t);
    const crier = await startCrier(t, { redis: `rediss://localhost:${port}`, 'redis-ca': cert, history });
    const client = await assertWorks(t, crier, redis);
    assert.equal((await check(t, `rediss://127.0.0.1:${port}`, '--redis-ca', cert)).code, 0);

    await redis.restart();
    await client.until('crier:gap', 'plain');
    await redis.publish('plain', 'again');
    await client.until('again');
  });

  test('TLS refuses another name, another address and an unknown authority', async (t) => {
    const { cert, port } = await startTlsRedis(t, 'DNS:other.invalid');
    await assertLacking(t, `rediss://localhost:${port}`, /hostname mismatch/, '--redis-ca', cert);
    await assertLacking(t, `rediss://127.0.0.1:${port}`, /IP address mismatch/, '--redis-ca', cert);
    await assertLacking(t, `rediss://localhost:${port}`, /self.signed/);
    await assertLacking(t, `rediss://localhost:${port}`, /No such file/, '--redis-ca', `${cert}.missing`);
  });

  test('redis-verify: ca accepts another name but no other authority; off accepts all, with a warning', async (t) => {
    const { redis, cert, port } = await startTlsRedis(t, 'DNS:other.invalid');
    const url = `rediss://localhost:${port}`;
    await assertWorks(t, await startCrier(t, { redis: url, 'redis-ca': cert, 'redis-verify': 'ca', history }), redis);
    await assertLacking(t, url, /self.signed/, '--redis-verify', 'ca');
    assert.match((await startCrier(t, { redis: url, 'redis-verify': 'off' })).logs, /warn.*redis-verify is off/);
  });

  test('a client certificate; a missing one, and a key that is not its own, are named', async (t) => {
    const [own, other] = await Promise.all([makeCertificate(t), makeCertificate(t)]);
    const { redis, cert, port } = await startTlsRedis(t, undefined, own.cert);
    const url = `rediss://localhost:${port}`;
    const crier = await startCrier(t, { redis: url, 'redis-ca': cert, 'redis-cert': own.cert, 'redis-key': own.key, history });
    await assertWorks(t, crier, redis);
    await assertLacking(t, url, /give redis-cert and redis-key/, '--redis-ca', cert);
    await assertLacking(t, url, /must be redis-cert's key/, '--redis-cert', own.cert, '--redis-key', other.key);
    assert.match((await check(t, url, '--redis-cert', own.cert)).stderr, /must be given together/);
  });

  test('a Cluster: by any node, past a dead one, and with the rights in the manual', async (t) => {
    const cluster = await startRedisCluster(t, { replicas: 0 });
    await cluster.each(...documentedAcl('crier'));
    await cluster.each(...documentedAcl('backend'));
    const { port } = cluster.nodes[1];
    const url = `redis+cluster://crier:PASSWORD@127.0.0.1:${await freePort()},localhost:${port}`;
    const report = await check(t, url);
    assert.equal(report.code, 0, report.stdout);
    assert.equal(report.stdout.match(/^ok +reached/gm).length, 3);
    assert.deepEqual(await cluster.each('DBSIZE'), [0, 0, 0]);

    const crier = await startCrier(t, { redis: url, history }, { admin: true });
    await assertWorks(t, crier, cluster);
    assert.equal(await crier.metric('crier_redis_masters{state="up"}'), 3);
    const second = await startCrier(t, { redis: `redis://127.0.0.1:${port}`, 'redis-prefix': 'second:', history });
    await assertWorks(t, second, cluster, 'second:');

    await cluster.nodes[2].command('ACL', 'SETUSER', 'crier', '-ssubscribe', '-cluster|links');
    assert.match(await assertLacking(t, url, /SSUBSCRIBE under crier:/), /^warning .*cluster bus/m);
    await cluster.nodes[0].stop();
    await waitFor(async () => (await crier.metric('crier_redis_masters{state="down"}')) === 1);
  });

  test('a Cluster under TLS', async (t) => {
    const { cert, key } = await makeCertificate(t);
    const port = await freePort();
    const tls = ['--tls-port', port, '--tls-cert-file', cert, '--tls-key-file', key, '--tls-ca-cert-file', cert];
    const args = [...tls, '--tls-auth-clients', 'no', '--tls-cluster', 'yes'];
    const cluster = await startRedisCluster(t, { masters: 1, replicas: 0, args });
    const crier = await startCrier(t, { redis: `rediss+cluster://127.0.0.1:${port}`, 'redis-ca': cert, history });
    await assertWorks(t, crier, cluster.nodes[0]);
  });

  test('a Unix socket', async (t) => {
    const path = join(temporaryFolder(t), 'redis.sock');
    const redis = await startRedis(t, { args: ['--unixsocket', path], password: 'secret' });
    await assertWorks(t, await startCrier(t, { redis: `unix://:secret@${path}`, history }), redis);
    await assertLacking(t, `unix://${path}.missing`, /No such file/);
  });

  test('an empty Cluster, a replica, a closed port and a web server are refused, each by name', async (t) => {
    const cluster = await startRedis(t, { args: ['--cluster-enabled', 'yes', '--cluster-port', await freePort()] });
    const crier = await startCrier(t, { redis: cluster.url }, { ready: false });
    await crier.logged(/knows of no slots/);
    assert.equal((await crier.request('/readyz')).status, 503);
    await assertLacking(t, cluster.url, /knows of no slots/);

    const closedPort = await freePort();
    const replica = await startRedis(t, { args: ['--replicaof', '127.0.0.1', closedPort] });
    await assertLacking(t, replica.url, /is a replica/);
    await assertLacking(t, replica.url.replace('redis', 'redis+cluster'), /not part of a Redis Cluster/);
    await assertLacking(t, `redis://127.0.0.1:${closedPort}`, /Connection refused/);
    await assertLacking(t, `redis://127.0.0.1:${crier.port}`, /cannot use Redis/);
  });

  test('a database that Redis lacks is named, and the link is never used', async (t) => {
    const redis = await startRedis(t);
    const crier = await startCrier(t, { redis: `${redis.url}/99`, 'redis-prefix': 'other:' }, { ready: false });
    await crier.logged(/DB index is out of range/);
    assert.doesNotMatch(crier.logs, /linked to/);
    await assertLacking(t, `${redis.url}/99`, /cannot use .*DB index is out of range/, '--redis-prefix', 'other:');
  });

  test('a database on a Cluster is refused, whichever URL names it', async (t) => {
    const { url } = await startRedis(t, { args: ['--cluster-enabled', 'yes', '--cluster-port', await freePort()] });
    await assertLacking(t, `${url}/1`, /crier uses only database 0/, '--redis-prefix', 'other:');
  });

  test('Redis 6.2 and 7.0.0 are refused by their version', async (t) => {
    for (const version of ['6.2.14', '7.0.0']) {
      const hello = ['server', 'redis', 'version', version].map((word) => `$${word.length}\r\n${word}\r\n`);
      const server = createServer((socket) => socket.on('error', () => {}).once('data', () => socket.write(`*4\r\n${hello.join('')}`)));
      defer(t, () => server.close());
      await once(server.listen(0, '127.0.0.1'), 'listening');
      await assertLacking(t, `redis://127.0.0.1:${server.address().port}`, /needs Redis 7\.0\.1 or later/);
    }
  });

  test('a master that is made a replica is given up, and used again once it is promoted', async (t) => {
    const redis = await startRedis(t);
    const crier = await startCrier(t, { redis: redis.url, history });
    await redis.command('REPLICAOF', '127.0.0.1', await freePort());
    await crier.logged(/is a replica/);
    await redis.command('REPLICAOF', 'NO', 'ONE');
    await waitFor(async () => (await crier.api('/channels')).status === 200);
    await assertWorks(t, crier, redis);
  });

  test('Sentinel: past a dead one, with passwords, and to the new master while the old still answers', async (t) => {
    const args = ['--masterauth', 'secret', '--repl-diskless-sync-delay', 0];
    const master = await startRedis(t, { password: 'secret', args });
    const replica = await startRedis(t, { password: 'secret', args: [...args, '--replicaof', '127.0.0.1', master.port] });
    await waitFor(async () => /master_link_status:up/.test(await replica.command('INFO', 'replication')));
    const lines = ['requirepass watch', `sentinel monitor main 127.0.0.1 ${master.port} 1`, 'sentinel auth-pass main secret'];
    const sentinel = await startServer(t, lines, { args: ['--sentinel'], password: 'watch' });

    const hosts = `:secret@127.0.0.1:${await freePort()},127.0.0.1:${sentinel.port}`;
    const url = `redis+sentinel://${hosts}/main?sentinel_password=watch`;
    const crier = await startCrier(t, { redis: url, history });
    const client = await assertWorks(t, crier, master);
    assert.equal((await check(t, url)).code, 0);
    await assertLacking(t, url.replace('main', 'other'), /knows no master named other/);
    await assertLacking(t, `redis://:watch@127.0.0.1:${sentinel.port}`, /is a Sentinel/);

    await waitFor(() => sentinel.command('SENTINEL', 'FAILOVER', 'main'));
    await crier.logged(/Sentinels have chosen another master/);
    await client.until('crier:gap', 'plain');
    const id = await replica.command('FCALL', 'crier_publish', 1, 'crier:kept', event('moved'));
    assert.equal((await client.until('moved')).id, id);
    assert.deepEqual(client.all('pusher_internal:member_removed'), []);
  });

  const skip = spawnSync('valkey-server', ['--version']).status !== 0 && 'valkey-server is not on the PATH';
  test('Valkey', { skip }, async (t) => {
    const valkey = await startServer(t, ['save ""'], { program: 'valkey-server' });
    await valkey.command(...documentedAcl('crier'));
    const url = `redis://crier:PASSWORD@127.0.0.1:${valkey.port}`;
    await assertWorks(t, await startCrier(t, { redis: url, history }), valkey);
    const { code, stdout } = await check(t, url);
    assert.equal(code, 0, stdout);
  });
});
