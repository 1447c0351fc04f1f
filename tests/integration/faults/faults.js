// The faults. Each strikes a running trial and resolves once it has been put right.
// `harm` is the worst that it may do on a history channel, as docs/delivery.md promises. Only one that
// `losesLink` may cause a gap on a channel without history. One that strikes a single shard of a Redis
// Cluster says under `elsewhere` what it may do on the others.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { range, sleep, waitFor } from '../support/index.js';

/** Every event arrives, and no gap. */
export const HARMLESS = 0;
/** Plain PUBLISH may go unrecorded, with a gap. Every event of the other routes arrives. */
export const UNRECORDED = 1;
/** Stored events may be lost, with a gap. */
export const DATA_LOST = 2;

/** The single faults that `faults` are made of. */
export const partsOf = (faults) => faults.flatMap((fault) => fault.parts ?? fault);

/** The worst that `faults` may do between them. */
export const effectsOf = (faults) => ({
  harm: Math.max(HARMLESS, ...faults.map(({ harm }) => harm)),
  losesLink: faults.some(({ losesLink }) => losesLink),
  breaksBus: faults.some(({ breaksBus }) => breaksBus),
  changesMaster: faults.some(({ changesMaster }) => changesMaster),
});

const SHORT_LEASE_MS = 1000;
const DEFAULT_LEASE_MS = 10000;

/** On a busy machine a short lease can lapse by itself, so it is short only where that is allowed for. */
export function leaseMsFor(faults) {
  return partsOf(faults).some(({ outlastsLease }) => outlastsLease) ? SHORT_LEASE_MS : DEFAULT_LEASE_MS;
}

/**
 * A trial's first outage outlasts a short lease, or else the silence (three quarters of a lease) after
 * which the standby takes over. A later one may end before anyone notices.
 */
function outage({ random, strikes, leaseMs }) {
  const isShortLease = leaseMs === SHORT_LEASE_MS;
  const isLong = strikes.length === 1 || random.chance(isShortLease ? 0.3 : 0.1);
  if (!isLong) return sleep(random.int(0, SHORT_LEASE_MS));
  return sleep(isShortLease ? random.int(leaseMs * 1.2, leaseMs * 1.8) : random.int(leaseMs * 0.85, leaseMs * 0.9));
}

/** The first strike falls on the recorder, where it does the most harm. */
const victim = ({ random, strikes }, candidates) => (strikes.length === 1 ? candidates[0] : random.pick(candidates));

async function restartNodes(nodes, end, random) {
  await Promise.all(nodes.map((node) => node[end]()));
  await sleep(random.int(0, 300));
  await Promise.all(nodes.map((node) => node.start()));
}

/** Waits until the node serves again and, where no gap is allowed, until it could take over the recording. */
async function rejoined({ site, leaseMs }, node) {
  await waitFor(async () => (await node.api('/channels')).status === 200, 'the node to rejoin');
  if (leaseMs === SHORT_LEASE_MS || site.shards) return;
  const listeners = () => site.redis.command('HGET', 'crier:!app', 'listeners');
  await waitFor(async () => (await listeners()).match(/c,/g).length >= 2, 'a recorder and a standby');
}

async function restartRedis(redis, random) {
  await redis.stop();
  await sleep(random.int(0, 300));
  await redis.start();
}

export const clientDrops = {
  name: 'clients drop',
  harm: HARMLESS,
  async strike({ subscribers, random }) {
    for (let drops = 0; drops < 15; drops++) {
      random.pick(subscribers).drop(random.pick([undefined, 'fin', 'rst']), random.int(0, 200));
      await sleep(random.int(0, 50));
    }
  },
};

export const rollingRestart = {
  name: 'each node stops in order and starts again, in turn',
  harm: HARMLESS,
  async strike({ site, random }) {
    for (const node of site.nodes) await restartNodes([node], 'stop', random);
  },
};

export const nodeKill = {
  name: 'a node is killed while another runs',
  harm: HARMLESS,
  async strike(trial) {
    const node = victim(trial, trial.site.nodes);
    await node.kill();
    await sleep(trial.random.int(0, 2 * SHORT_LEASE_MS));
    await node.start();
  },
};

export const partition = {
  name: 'a node is partitioned from Redis while another runs',
  needsProxy: true,
  harm: HARMLESS,
  losesLink: true,
  async strike(trial) {
    const { site, random } = trial;
    const link = victim(trial, site.links);
    link.partition();
    await outage(trial);
    if (random.chance(0.5)) link.cut();
    link.heal();
    await rejoined(trial, site.nodes[site.links.indexOf(link)]);
  },
};

const nodeFreeze = {
  name: 'a node freezes while another runs',
  harm: HARMLESS,
  losesLink: true,
  async strike(trial) {
    const node = victim(trial, trial.site.nodes);
    node.child.signalAll('SIGSTOP');
    await outage(trial);
    node.child.signalAll('SIGCONT');
    await rejoined(trial, node);
  },
};

const sentinelFailover = (name, options) => ({
  name,
  harm: DATA_LOST,
  losesLink: true,
  strike: ({ site }) => site.loseData(async () => (site.redis = await site.sentinel.failOver(options))),
});

export const SENTINEL_FAULTS = [
  sentinelFailover('Sentinel replaces a dead master'),
  sentinelFailover('Sentinel fails over with the old master alive', { planned: true }),
];

const NODE_FAULTS = [
  rollingRestart,
  nodeKill,
  partition,
  nodeFreeze,
  {
    name: 'every node is down',
    harm: UNRECORDED,
    losesLink: true,
    outlastsLease: true,
    strike: ({ site, random }) => restartNodes(site.nodes, random.pick(['stop', 'kill']), random),
  },
  {
    name: 'every link to Redis is reset',
    needsProxy: true,
    harm: UNRECORDED,
    losesLink: true,
    outlastsLease: true,
    strike: async ({ site }) => site.links.forEach((link) => link.cut()),
  },
];

const STORE_FAULTS = [
  {
    name: 'Redis freezes',
    harm: UNRECORDED,
    losesLink: true,
    outlastsLease: true,
    async strike(trial) {
      const { site } = trial;
      site.redis.freeze();
      await outage(trial);
      site.redis.thaw();
    },
  },
  {
    name: 'Redis is full',
    harm: UNRECORDED,
    losesLink: true,
    outlastsLease: true,
    async strike(trial) {
      const { site } = trial;
      await site.redis.command('CONFIG', 'SET', 'maxmemory', 1);
      await outage(trial);
      await site.redis.command('CONFIG', 'SET', 'maxmemory', 0);
    },
  },
  {
    name: 'Redis restarts with its data',
    harm: UNRECORDED,
    losesLink: true,
    outlastsLease: true,
    async strike({ site, random }) {
      await site.redis.command('SHUTDOWN', 'SAVE').catch(() => {});
      await site.redis.child.exit();
      await restartRedis(site.redis, random);
    },
  },
  {
    name: 'Redis restarts empty',
    harm: DATA_LOST,
    losesLink: true,
    outlastsLease: true,
    strike: ({ site, random }) =>
      site.loseData(() => {
        rmSync(join(site.redis.folder, 'dump.rdb'), { force: true });
        return restartRedis(site.redis, random);
      }),
  },
  {
    name: 'Redis is flushed',
    harm: DATA_LOST,
    losesLink: true,
    outlastsLease: true,
    strike: ({ site }) => site.loseData(() => site.redis.command('FLUSHALL')),
  },
  {
    name: 'Redis rolls back to a snapshot',
    harm: DATA_LOST,
    losesLink: true,
    outlastsLease: true,
    async strike({ site, random }) {
      await site.redis.command('SAVE');
      await sleep(random.int(50, 400));
      await site.loseData(() => restartRedis(site.redis, random));
    },
  },
];

export const REDIS_FAULTS = [clientDrops, ...NODE_FAULTS, ...STORE_FAULTS];

const UNDISTURBED = { harm: HARMLESS };

const masterKill = {
  name: 'a master is killed',
  harm: DATA_LOST,
  losesLink: true,
  changesMaster: true,
  elsewhere: UNDISTURBED,
  async strike(trial) {
    const { redis: cluster, shards } = trial.site;
    const master = shards.struckMaster;
    await cluster.replicaOf(master);
    await trial.site.loseData(async () => {
      await master.stop();
      await trial.flowing((channel) => !shards.isStruck(channel));
      await cluster.settled();
    });
  },
};

/** Its links on the bus are new, and crier cannot know what was published to it while it had none. */
const redisNodeReturn = {
  name: 'a dead node comes back',
  harm: UNRECORDED,
  losesLink: true,
  async strike({ site: { redis: cluster, shards }, workloads = [] }) {
    const node = cluster.nodes.find(({ child }) => child.status) ?? (await cluster.replicaOf(shards.struckMaster));
    const backends = workloads.flatMap(({ publishers }) => publishers).filter(({ channel }) => shards.entryFor(channel) === node);
    const killedAt = Date.now();
    await node.restart();
    for (const backend of backends) backend.noteStranded(killedAt);
    await cluster.settled();
  },
};

export const slotsMove = (move) => ({
  name: 'slots move to another master and back',
  harm: UNRECORDED,
  losesLink: true,
  changesMaster: true,
  elsewhere: UNDISTURBED,
  async strike({ site: { redis: cluster, shards }, random }) {
    const pause = () => sleep(random.int(0, 150));
    for (const master of [shards.thirdMaster, shards.struckMaster]) {
      for (const slot of shards.struckSlots) await move(cluster, slot, master, pause);
      await cluster.settled();
      await pause();
    }
  },
});

export const SHARD_FAULTS = [
  masterKill,
  redisNodeReturn,
  {
    name: 'a manual failover',
    harm: UNRECORDED,
    losesLink: true,
    changesMaster: true,
    elsewhere: UNDISTURBED,
    strike: ({ site }) => site.redis.failOver(site.shards.struckMaster),
  },
  slotsMove((cluster, slot, master, pause) => cluster.moveSlot(slot, master, pause)),
  {
    name: 'a link of the cluster bus breaks',
    harm: UNRECORDED,
    losesLink: true,
    breaksBus: true,
    strike: ({ site }) => site.redis.breakBusLinks(site.shards.thirdMaster),
  },
];

/** So that the shard has a replica for the next fault. */
const masterKillAndReturn = {
  name: `${masterKill.name} and comes back`,
  harm: masterKill.harm,
  parts: [masterKill, redisNodeReturn],
  strike: (trial) => masterKill.strike(trial).then(() => redisNodeReturn.strike(trial)),
};

/** No proxy can stand between a node and a cluster, which tells its own addresses. */
export const CLUSTER_FAULTS = [
  clientDrops,
  ...NODE_FAULTS.filter(({ needsProxy }) => !needsProxy),
  ...SHARD_FAULTS.map((fault) => (fault === masterKill ? masterKillAndReturn : fault)),
];

export const EMBEDDED_FAULTS = [
  clientDrops,
  {
    name: 'crier restarts',
    harm: DATA_LOST,
    losesLink: true,
    strike: ({ site, random }) => site.loseData(() => restartNodes(site.nodes, random.pick(['stop', 'kill']), random)),
  },
];

/** Faults that strike within a moment of each other. */
const together = (faults) => ({
  name: faults.map(({ name }) => name).join(' while '),
  parts: partsOf(faults),
  strike(trial) {
    const delays = faults.map(() => trial.random.int(0, 200));
    return Promise.all(faults.map((fault, index) => sleep(delays[index]).then(() => fault.strike(trial))));
  },
});

/** Four strikes from `possible`. Each may hit clients, nodes and Redis at once. */
export function mixOf(possible, random) {
  // A milder mix is held to a stronger promise.
  const worst = random.pick(possible).harm;
  const allowed = possible.filter(({ harm }) => harm <= worst);
  const targetOf = (fault) => (fault === clientDrops ? 'clients' : NODE_FAULTS.includes(fault) ? 'nodes' : 'store');
  return range(4).map(() => {
    const picks = range(random.int(1, 3)).map(() => random.pick(allowed));
    return together([...new Map(picks.map((fault) => [targetOf(fault), fault])).values()]);
  });
}
