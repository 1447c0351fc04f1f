// State channels: readers that are slow, that keep up, that stall, and that join together.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT } from '../../integration/support/crier.js';
import { Child } from '../../integration/support/process.js';
import { seededRandom } from '../../integration/support/random.js';
import { sleep, waitFor } from '../../integration/support/wait.js';
import { atLeast, atMost, figure, ratio } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { range } from '../runner/machine.js';
import { highestRate } from '../runner/measures.js';
import { pusherMessage, upgrade } from '../runner/wire.js';
import { rateFigure } from './fan-out.js';

const KEYS = 500;
const CROWD = 10000;
const STATE = { streamsEach: KEYS, keyed: true, route: 'publish', settings: { state: '*' } };
const SUBSCRIBE = upgrade('/app/crier?channel=c0');

/** Each change is 128 bytes as a subscriber gets it, and holds the time. */
function change({ server }, keys) {
  const batch = keys.map((key) => ({ channel: 'c0', name: 'e', key: `k${key}`, data: `at ${Date.now()}`.padEnd(50) }));
  return server.endpoint.api('/batch_events', { batch });
}

const python = ({ owner, server }, script, ...args) =>
  new Child(owner, 'python3', [join(ROOT, script), ...[server.port, ...args].map(String)]);

/** A value is stale from the first change that the reader has not been shown. */
async function readSlowly(rig, { quick, startWaiting }) {
  const random = seededRandom();
  const unseen = range(KEYS, () => []);
  await change(rig, range(KEYS));
  const reader = python(rig, 'tests/bench/runner/slow_reader.py', 32768, 20000, SUBSCRIBE);
  const since = (key, now) => (unseen[key].length > 0 ? now - unseen[key][0] : 0);
  let worst = 0;
  let rest = '';
  createInterface({ input: reader.process.stdout }).on('line', (line) => {
    const [readAt, piece] = JSON.parse(line);
    rest += piece;
    for (let match; (match = rest.match(/"at (\d+) *","key":"k(\d+)"/)); rest = rest.slice(match.index + match[0].length)) {
      const [, at, key] = match;
      worst = Math.max(worst, since(key, readAt));
      unseen[key] = unseen[key].filter((time) => time > Number(at));
    }
  });
  startWaiting();
  const began = Date.now();
  for (let sent = 0; Date.now() - began < (quick ? 15000 : 40000); await sleep(10)) {
    const keys = range(Math.min(Date.now() - began - sent, KEYS), () => random.int(0, KEYS - 1));
    sent += keys.length;
    for (const key of keys) unseen[key].push(Date.now());
    await change(rig, keys);
  }
  const { subscription_count: readers } = (await rig.server.endpoint.api('/channels/c0/stats')).json;
  if (reader.status || readers !== 1 || reader.stdout.includes('pusher:error')) throw new Error('the slow reader was closed');
  return { stale: Math.max(worst, ...range(KEYS, (key) => since(key, Date.now()))) / 1000 };
}

async function stallCrowd(rig) {
  const { endpoint } = rig.server;
  await change(rig, range(KEYS));
  await rig.subscribe();
  await rig.publish({ rate: 1000, seconds: 1 });
  const before = await rig.memory();
  python(rig, 'tests/integration/misbehaving/stall.py', CROWD, SUBSCRIBE);
  const subscribers = async () => (await endpoint.api('/channels/c0/stats')).json.subscription_count;
  const all = CROWD + rig.shape.subscribers;
  await waitFor(async () => (await subscribers()) === all, 'the crowd to subscribe');
  await rig.publish({ rate: 1000, seconds: 3 });
  const { latency } = await rig.publish({ rate: 1000, seconds: 4 });
  if ((await subscribers()) !== all) throw new Error('a stalled reader was closed');
  return { each: ((await rig.memory()).data - before.data) / CROWD / 1024, p99: latency.p99 };
}

async function joinTogether(rig) {
  await change(rig, range(KEYS));
  const opened = await rig.server.greet(rig.generator, CROWD);
  const items = opened.connections.map((to) => ({ to, messages: [pusherMessage('subscribe', { channel: 'c0' })] }));
  const synced = await rig.timed(() => rig.generator.send({ items, reply: 'crier:synced', window: CROWD }));
  return { seconds: opened.seconds + synced.seconds, reads: await rig.server.endpoint.metric('crier_history_reads_total') };
}

export const STATE_LOADS = [
  {
    ...load('state-slow', '500 keys, 1,000 changes a second, a reader of 20 KB/s with a 32 KB receive buffer', {
      shape: STATE,
      measure: readSlowly,
      figures: [{ key: 'stale', title: 'stalest value', unit: 's', targets: [atMost(8)] }],
    }),
    // These are light, and the first two count only Redis's bytes.
    meanwhile: ['footprint', 'reading', 'idle'],
  },
  {
    name: 'state-hot',
    about: '1,000 readers of 500 keys who keep up; a change that is skipped does not count',
    async run(session) {
      const shape = { ...STATE, subscribers: 1000 };
      const history = await session.measure('crier', { ...shape, keyed: false, settings: { history: '*' } }, highestRate, 'history');
      const state = await session.measure('crier', shape, highestRate, 'state');
      const share = { title: 'share of the rate of a history channel', unit: '%', targets: [atLeast(80)] };
      return {
        figures: [
          figure(rateFigure('deliveries'), { crier: state?.rate }),
          ratio(share, state?.rate, history?.rate),
        ],
      };
    },
  },
  load('state-stalled', '10,000 stalled readers of 500 keys beside 100 who read, 1,000 changes a second', {
    shape: { ...STATE, subscribers: 100 },
    measure: stallCrowd,
    figures: [
      { key: 'each', title: 'memory for a stalled reader', unit: 'KB', targets: [atMost(10)] },
      { key: 'p99', title: "the others' p99", unit: 'ms', targets: [atMost(100)] },
    ],
  }),
  load('state-join', '10,000 connect together to a channel of 500 keys', {
    shape: { ...STATE, admin: true },
    measure: joinTogether,
    figures: [
      { key: 'seconds', title: 'all connected and synced in', unit: 's', targets: [atMost(2)] },
      { key: 'reads', title: 'reads from Redis', unit: '', targets: [atMost(5)] },
    ],
  }),
];
