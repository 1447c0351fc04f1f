// How a Redis Cluster names its nodes, gains them, and moves slots between them.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { describe, test } from 'node:test';
import { slotsMove } from '../faults/faults.js';
import { CLUSTER_PAIR } from '../faults/site.js';
import { runTrial } from '../faults/trial.js';
import { assertWorks, event } from './servers.js';
import { connect, freePort, SEED, sleep, slotOf, startCrier, startRedis, startRedisCluster, waitFor } from '../support/index.js';

const history = 'kept';
const ENDPOINT_TYPE = 'cluster-preferred-endpoint-type';
const [, server, version] = String(spawnSync('redis-server', ['--version']).stdout).match(/(\w+) server v=(\d+\.\d+)/) ?? [];
const hasIpv6 = networkInterfaces().lo.some(({ address }) => address === '::1');

const startPair = (t, args) => startRedisCluster(t, { masters: 2, replicas: 0, args });
const otherMaster = (cluster, key) => cluster.masters.find((master) => master !== cluster.masterOf(key));

async function callsOf(node, command) {
  const stats = await node.command('INFO', 'commandstats');
  return Number(stats.split(`cmdstat_${command}:calls=`)[1]?.split(',')[0] ?? 0);
}

describe("a Redis Cluster's layout", { concurrency: 3 }, () => {
  for (const [name, args] of Object.entries({
    'by hostname': [`--${ENDPOINT_TYPE}`, 'hostname', '--cluster-announce-hostname', 'localhost'],
    'as "?", for want of a hostname': [`--${ENDPOINT_TYPE}`, 'hostname'],
    'by IPv6 address': hasIpv6 && ['--bind', '127.0.0.1', '::1', '--cluster-announce-ip', '::1'],
    'by port alone': [`--${ENDPOINT_TYPE}`, 'unknown-endpoint'],
  })) {
    test(`nodes that are named ${name} are reached, and so is a slot that moves`, { skip: !args && 'loopback has no IPv6' }, async (t) => {
      const cluster = await startPair(t, args);
      const crier = await startCrier(t, { redis: cluster.url, history });
      const client = await assertWorks(t, crier, cluster);
      // Nobody subscribes there, so only a redirection tells of the move.
      await cluster.moveSlot(slotOf('crier:unheard'), otherMaster(cluster, 'crier:unheard'));
      assert.equal((await crier.api('/events', { channel: 'unheard', name: 'redirected', data: '' })).status, 200);
      await cluster.moveSlot(slotOf('crier:kept'), otherMaster(cluster, 'crier:kept'));
      assert.equal((await crier.api('/events', { channel: 'kept', name: 'moved', data: '' })).status, 200);
      await client.until('moved');
      assert.doesNotMatch(crier.logs, /cannot use/);
    });
  }

  test('masters that name each other differently are not asked about it without end', async (t) => {
    const cluster = await startPair(t, ['--cluster-announce-hostname', 'localhost']);
    const [master] = cluster.masters;
    await master.command('CONFIG', 'SET', ENDPOINT_TYPE, 'hostname');
    const startedAt = Date.now();
    const crier = await startCrier(t, { redis: cluster.url, history });
    await assertWorks(t, crier, cluster);
    const before = await callsOf(master, 'cluster|slots');
    await waitFor(async () => (await callsOf(master, 'cluster|slots')) > before);
    await sleep(500);
    const asked = (await callsOf(master, 'cluster|slots')) - before;
    assert.ok(asked < (Date.now() - startedAt) / 100, `asked ${asked} times`);
  });

  test('a node that was dead when crier started gives a gap when it comes back', async (t) => {
    const cluster = await startRedisCluster(t, { masters: 1 });
    const replica = await cluster.replicaOf(cluster.masters[0]);
    await replica.stop();
    const client = await connect(t, await startCrier(t, { redis: cluster.masters[0].url }), { channels: ['plain'] });
    // It takes a PUBLISH before it has a link to pass it on by.
    await replica.start();
    await client.until('crier:gap');
  });

  test('a node that joins gives no gap', async (t) => {
    const cluster = await startPair(t);
    const master = cluster.masterOf('crier:plain');
    const client = await connect(t, await startCrier(t, { redis: cluster.url }), { channels: ['plain'] });
    const joiner = await startRedis(t, { args: ['--cluster-enabled', 'yes', '--cluster-port', await freePort()] });
    await joiner.command('CLUSTER', 'MEET', '127.0.0.1', master.port, master.busPort);
    await waitFor(async () => (await master.command('CLUSTER', 'LINKS')).filter((link) => link.includes('from')).length === 2);
    const looks = await callsOf(master, 'cluster|links');
    await waitFor(async () => (await callsOf(master, 'cluster|links')) > looks + 1);
    await joiner.publish('plain', 'joined');
    await client.until('joined');
    assert.deepEqual(client.all('crier:gap'), []);
  });

  test('FCALL answers TRYAGAIN while its slot moves, and loses nothing if the move is called off', async (t) => {
    const cluster = await startPair(t);
    const crier = await startCrier(t, { redis: cluster.url, history });
    const client = await connect(t, crier, { channels: ['kept', 'plain'] });
    for (const channel of ['kept', 'plain']) {
      const key = `crier:${channel}`;
      const [from, to] = [cluster.masterOf(key), otherMaster(cluster, key)];
      const fcall = () => cluster.command('FCALL', 'crier_publish', 1, key, event(channel));
      await to.command('CLUSTER', 'SETSLOT', slotOf(key), 'IMPORTING', from.id);
      await from.command('CLUSTER', 'SETSLOT', slotOf(key), 'MIGRATING', to.id);
      await assert.rejects(fcall(), /TRYAGAIN/, channel);
      await cluster.each('CLUSTER', 'SETSLOT', slotOf(key), 'STABLE');
      await fcall();
      await client.until(channel);
    }
    assert.deepEqual(client.all('crier:gap'), []);
  });

  const lacksDatabases = !(server === 'Valkey' && Number(version) >= 9) && 'it needs Valkey 9';
  test('FCALL from another database is stored with the rest', { skip: lacksDatabases }, async (t) => {
    const cluster = await startRedisCluster(t, { masters: 1, replicas: 0, args: ['--cluster-databases', 2] });
    const client = await connect(t, await startCrier(t, { redis: cluster.url, history }), { channels: ['kept'] });
    const elsewhere = await cluster.nodes[0].connect();
    await elsewhere.command('SELECT', 1);
    const ids = [];
    for (const backend of [cluster, elsewhere, cluster]) ids.push(await backend.command('FCALL', 'crier_publish', 1, 'crier:kept', event('sent')));
    await client.until(({ id }) => id === ids[2]);
    assert.deepEqual(client.all('sent').map(({ id }) => id), ids);
    assert.equal(await elsewhere.command('DBSIZE'), 0);
  });

  const skip = Number(version) < (server === 'Valkey' ? 9 : 8.4) && 'it needs Valkey 9 or Redis 8.4';
  test('slots that move atomically keep the promise for slots that move', { skip }, (t) =>
    runTrial(t, CLUSTER_PAIR, [slotsMove((cluster, slot, master) => cluster.moveSlotAtomically(slot, master))], SEED));
});
