// A real Redis Cluster on loopback: three masters, their replicas, and the faults that tests need.
import { freePort } from './process.js';
import { startRedis } from './redis.js';
import { waitFor } from './wait.js';

const SLOTS = 16384;

/** The slot of a key or a sharded channel. */
export function slotOf(key) {
  let crc = 0;
  for (const byte of Buffer.from(String(key).match(/^[^{]*\{([^}]+)\}/)?.[1] ?? String(key))) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOTS;
}

function keyOf([name, ...rest]) {
  return /^(eval|fcall)/i.test(name) ? rest[2] : rest[0];
}

class RedisCluster {
  #owners = [];

  /** `nodes` are as startRedis() gives them, with an `id` and a `busPort`. */
  constructor(nodes, password) {
    this.nodes = nodes;
    this.url = `redis+cluster://${password ? `:${password}@` : ''}${nodes.map(({ port }) => `127.0.0.1:${port}`).join()}`;
  }

  get running() {
    return this.nodes.filter((node) => !node.child.status && !node.isFrozen);
  }

  /** The owners of slots, as of the last refresh(). */
  get masters() {
    return this.nodes.filter((node) => this.#owners.includes(node));
  }

  masterOf(key) {
    return this.#owners[slotOf(key)];
  }

  #at(port) {
    return this.nodes.find((node) => node.port === Number(port));
  }

  /** Reads the layout again. */
  async refresh(from = this.running[0]) {
    for (const [first, last, [, port]] of await from.command('CLUSTER', 'SLOTS')) {
      this.#owners.length = SLOTS;
      this.#owners.fill(this.#at(port), first, last + 1);
    }
  }

  /** Waits until every running node serves, and all agree on a running owner for each slot. */
  async settled() {
    await waitFor(async () => {
      const views = new Set();
      for (const node of this.running) {
        if (!/cluster_state:ok/.test(await node.command('CLUSTER', 'INFO'))) return false;
        views.add(String((await node.command('CLUSTER', 'SLOTS')).map(([first, last, [, port]]) => [first, last, port])));
      }
      await this.refresh();
      return views.size === 1 && this.masters.every((master) => this.running.includes(master));
    }, 'the cluster to settle');
  }

  /** Runs a command on its key's master, as a cluster client would. It fails while that is down. */
  async command(...words) {
    const key = keyOf(words) ?? '';
    if (!this.running.includes(this.masterOf(key))) await this.refresh();
    let [node, asking] = [this.masterOf(key), false];
    for (let redirections = 0; ; redirections++) {
      try {
        return (await Promise.all([asking && node.command('ASKING'), node.command(...words)]))[1];
      } catch (error) {
        const [, kind, slot, port] = error.message.match(/(MOVED|ASK) (\d+) \S*:(\d+)/) ?? [];
        if (!kind || redirections > 8) throw error;
        [node, asking] = [this.#at(port), kind === 'ASK'];
        if (!asking) this.#owners[slot] = node;
      }
    }
  }

  /** A plain PUBLISH of one event, under crier's default prefix. */
  publish(channel, event, data = '') {
    return this.command('PUBLISH', `crier:${channel}`, JSON.stringify({ event, data }));
  }

  /** Runs a command on every master, and resolves to their replies. */
  each(...words) {
    return Promise.all(this.masters.map((master) => master.command(...words)));
  }

  /** A replica of `master` that is in step with it. */
  replicaOf(master) {
    const inStep = new RegExp(`master_port:${master.port}\\s+master_link_status:up`);
    return waitFor(async () => {
      for (const node of this.running) if (inStep.test(await node.command('INFO', 'replication'))) return node;
      return null;
    }, 'a replica');
  }

  /** A manual failover, with the old master alive. Resolves to the new master. */
  async failOver(master) {
    const replica = await this.replicaOf(master);
    let askedAt = 0;
    await waitFor(async () => {
      if ((await replica.command('ROLE'))[0] === 'master') return true;
      // Redis gives a manual failover up, silently, after five seconds.
      if (Date.now() - askedAt > 6000) await replica.command('CLUSTER', 'FAILOVER').then(() => (askedAt = Date.now()));
      return false;
    }, 'the replica to become master');
    await this.settled();
    return replica;
  }

  /** Moves a slot as redis-cli does, a key at a time. `between` is awaited after each key. */
  async moveSlot(slot, to, between = () => {}) {
    const from = this.#owners[slot];
    await to.command('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
    await from.command('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
    const migrate = (keys) => from.command('MIGRATE', '127.0.0.1', to.port, '', 0, 5000, 'KEYS', ...keys);
    for (let keys; (keys = await from.command('CLUSTER', 'GETKEYSINSLOT', slot, 10000)).length > 0; ) {
      // Idempotency keys are many and all alike, so they go together.
      const alike = keys.filter((key) => key.includes('once:'));
      for (const batch of [...keys.filter((key) => !key.includes('once:')).map((key) => [key]), alike]) {
        if (batch.length > 0) await migrate(batch).then(() => between(batch[0]));
      }
    }
    for (const node of new Set([to, from, ...this.masters])) await node.command('CLUSTER', 'SETSLOT', slot, 'NODE', to.id);
    this.#owners[slot] = to;
  }

  /** Moves a slot with all its keys in one step, as Valkey 9 and Redis 8.4 can. */
  async moveSlotAtomically(slot, to) {
    const from = this.#owners[slot];
    if (/server_name:valkey/.test(await to.command('INFO', 'server'))) {
      await from.command('CLUSTER', 'MIGRATESLOTS', 'SLOTSRANGE', slot, slot, 'NODE', to.id);
    } else {
      // It is refused until the keys that an earlier move left there have been deleted.
      await waitFor(() => to.command('CLUSTER', 'MIGRATION', 'IMPORT', slot, slot));
    }
    await waitFor(async () => (await this.settled(), this.#owners[slot] === to), 'the slot to move');
  }

  /** Makes `node` close its outgoing bus links, and drop a PUBLISH of `payload` on `channel` with them. */
  async breakBusLinks(node, channel = 'filler', payload = '') {
    // The node sleeps until its next look at the links' buffers is due, which precedes its next write.
    const commands = [['MULTI'], ['PUBLISH', channel, payload], ['DEBUG', 'SLEEP', 0.15], ['EXEC']];
    const client = await node.connect();
    const publish = () => Promise.all(commands.map((words) => client.command(...words)));
    const broken = async () => (await node.command('CLUSTER', 'INFO')).match(/buffer_limit_exceeded:(\d+)/)[1];
    const before = await broken();
    await node.command('CONFIG', 'SET', 'cluster-link-sendbuf-limit', 1);
    await waitFor(async () => (await publish(), (await broken()) !== before));
    await node.command('CONFIG', 'SET', 'cluster-link-sendbuf-limit', 0);
  }
}

async function startNode(owner, { args = [], password, nodeTimeout }) {
  const busPort = await freePort();
  const own = ['--cluster-enabled', 'yes', '--cluster-port', busPort, '--cluster-node-timeout', nodeTimeout];
  own.push('--cluster-require-full-coverage', 'no', '--repl-diskless-sync-delay', 0, '--repl-ping-replica-period', 1);
  own.push('--cluster-replica-validity-factor', 0, '--cluster-allow-replica-migration', 'no');
  own.push('--enable-debug-command', 'local');
  const node = await startRedis(owner, { args: [...own, ...(password ? ['--masterauth', password] : []), ...args], password });
  const [freeze, thaw] = [node.freeze.bind(node), node.thaw.bind(node)];
  node.freeze = () => ((node.isFrozen = true), freeze());
  node.thaw = () => ((node.isFrozen = false), thaw());
  return Object.assign(node, { busPort, id: await node.command('CLUSTER', 'MYID') });
}

/** Options: `masters`, `replicas` (of each), `nodeTimeout` (ms), `args` (more of redis-server's), `password`. */
export async function startRedisCluster(owner, { masters = 3, replicas = 1, nodeTimeout = 2000, ...options } = {}) {
  const count = masters * (1 + replicas);
  const nodes = await Promise.all(Array.from({ length: count }, () => startNode(owner, { nodeTimeout, ...options })));
  const bound = (index) => Math.round((index * SLOTS) / masters);
  for (const [index, node] of nodes.entries()) {
    await node.command('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    if (index < masters) await node.command('CLUSTER', 'ADDSLOTSRANGE', bound(index), bound(index + 1) - 1);
  }
  for (const [index, node] of nodes.entries()) {
    for (const other of nodes.slice(0, index)) await node.command('CLUSTER', 'MEET', '127.0.0.1', other.port, other.busPort);
  }
  for (let index = masters; index < count; index++) {
    await waitFor(() => nodes[index].command('CLUSTER', 'REPLICATE', nodes[index % masters].id));
  }
  const cluster = new RedisCluster(nodes, options.password);
  await cluster.settled();
  for (const node of nodes) {
    await waitFor(async () => (await node.command('CLUSTER', 'NODES')).split('slave').length - 1 === count - masters);
    // A bus link that appears later looks to crier like one that broke.
    await waitFor(async () => (await node.command('CLUSTER', 'LINKS')).length === 2 * (count - 1), 'every bus link');
  }
  if (replicas) await Promise.all(cluster.masters.map((master) => cluster.replicaOf(master)));
  return cluster;
}
