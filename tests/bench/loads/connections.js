// What it costs to accept and to hold connections.
import { sleep } from '../../integration/support/wait.js';
import { atMost } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { FILE_LIMIT, range, sum } from '../runner/machine.js';
import { cpuEach } from '../runner/measures.js';

const IDLE = { subscribers: 18000 };
const WEBSOCKET_SERVERS = ['crier', 'baseline', 'uwebsockets', 'nchan'];
/** 800 bytes. */
const IDLE_REQUEST = { targets: [atMost(800 / 1024)] };
const WARM_UP_SUBSCRIBERS = 200;
const HEARTBEAT_SECONDS = 25;
const CROWD = 100000;
const CROWD_PROCESSES = Math.max(Math.ceil(CROWD / (FILE_LIMIT * 0.85)), 4);

/** How far a figure may rise and still count as flat, or as back where it was. */
export const FLAT = 1.25;

/** Growth from a server that already has a few subscribers, so that what it sets up once is left out. */
async function kilobytesEach(rig) {
  await rig.subscribe(rig.subscribers(WARM_UP_SUBSCRIBERS));
  const before = await rig.memory();
  const growth = async () => ((await rig.memory()).data - before.data) / 1024 / rig.shape.subscribers;
  await rig.subscribe();
  const idle = await growth();
  if (!rig.shape.burst) return { idle };
  await rig.publish({ rate: 1000, seconds: rig.shape.burst / 1000 });
  await sleep(1000);
  return { idle, afterBurst: await growth() };
}

const memoryFigure = (key, title, targets) => ({ key, title, unit: 'KB', better: 'lower', targets });

const memoryOver = (transport, label, servers, extra) => ({
  part: transport,
  servers,
  shape: { ...IDLE, transport, size: 1024, burst: 10 },
  measure: kilobytesEach,
  figures: [
    { ...memoryFigure('idle', `each, ${label}`, [atMost(1.8)]), ...extra },
    memoryFigure('afterBurst', `each, ${label}, after a burst`, [atMost(1.8 * FLAT)]),
  ],
});

async function cpuEachConnect(rig) {
  const third = IDLE.subscribers / 3;
  await rig.subscribe(rig.subscribers(WARM_UP_SUBSCRIBERS));
  const costs = [];
  while (costs.length < 3) costs.push(await cpuEach(rig, third, () => rig.subscribe(rig.subscribers(third))));
  return { cpu: sum(costs) / 3, growth: costs[2] / costs[0] };
}

async function idleShare(rig, { startWaiting }) {
  await rig.subscribe();
  startWaiting();
  const { serverBusy } = await rig.timed(() => sleep(HEARTBEAT_SECONDS * 1000));
  await rig.publish({ rate: 1000, seconds: 0.001 });
  return { serverBusy };
}

async function holdCrowd(rig) {
  const others = range(CROWD_PROCESSES - 1, () => rig.addGenerator());
  for (const [index, generator] of [rig.generator, ...others].entries()) {
    await rig.subscribe(rig.subscribers(Math.floor((CROWD + index) / CROWD_PROCESSES)), generator);
  }
  const megabytes = (await rig.memory()).total / 1e6;
  const broadcast = rig.publish({ rate: 1000, seconds: 0.001 });
  const reports = await Promise.all([broadcast, ...others.map((generator) => generator.send({ events: 1 }))]);
  const reached = sum(reports.map(({ deliveries }) => deliveries));
  if (reached !== CROWD) throw new Error(`the broadcast reached ${reached} subscribers`);
  return { megabytes, slowest: Math.max(...reports.map(({ latency }) => latency.max)) };
}

export const CONNECTION_LOADS = [
  load(
    'memory',
    '18,000 idle subscribers',
    memoryOver('websocket', 'WebSocket', WEBSOCKET_SERVERS, {
      targets: [atMost(0.2, 'nchan'), atMost(1.8), atMost(1, 'baseline')],
      charted: true,
      headline: 'Memory for an idle WebSocket',
    }),
    memoryOver('sse', 'SSE', ['crier', 'nchan'], { ...IDLE_REQUEST, headline: 'Memory for an idle SSE subscriber' }),
    memoryOver('poll', 'long-poll', ['crier', 'nchan'], IDLE_REQUEST),
    memoryOver('xhr-streaming', 'xhr_streaming', ['crier']),
    {
      part: 'own-channel',
      servers: WEBSOCKET_SERVERS,
      shape: { ...IDLE, channels: IDLE.subscribers },
      measure: kilobytesEach,
      figures: [memoryFigure('idle', 'each, WebSocket, on a channel of its own')],
    },
  ),
  load('tls-memory', '18,000 idle subscribers over TLS', {
    servers: WEBSOCKET_SERVERS,
    shape: { ...IDLE, tls: true },
    measure: kilobytesEach,
    figures: [memoryFigure('idle', 'each', [atMost(1, 'nchan'), atMost(12)])],
  }),
  load('connects', '18,000 connect and subscribe', {
    servers: WEBSOCKET_SERVERS,
    shape: IDLE,
    measure: cpuEachConnect,
    figures: [
      {
        key: 'cpu',
        title: 'CPU a connect',
        unit: 'µs',
        better: 'lower',
        targets: [atMost(1.1, 'uwebsockets')],
        charted: true,
      },
      { key: 'growth', title: 'last third against first', unit: '×', targets: [atMost(FLAT)] },
    ],
  }),
  {
    ...load('idle', '18,000 idle subscribers, for one round of heartbeats', {
      shape: IDLE,
      measure: idleShare,
      figures: [{ key: 'serverBusy', title: 'share of a core', unit: '%', targets: [atMost(0.5)] }],
    }),
    // That too spends nearly all of its time waiting.
    meanwhile: ['relink'],
  },
  load('crowd', `100,000 idle subscribers on ${CROWD_PROCESSES} workers`, {
    shape: { settings: { workers: CROWD_PROCESSES } },
    measure: holdCrowd,
    figures: [
      { key: 'megabytes', title: 'memory of all processes', unit: 'MB', targets: [atMost(250)] },
      { key: 'slowest', title: 'one event reaches them all in', unit: 'ms' },
    ],
  }),
];
