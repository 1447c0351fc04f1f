// What each thing costs Redis, which is the one part that a cluster shares.
import { waitFor } from '../../integration/support/wait.js';
import { load } from '../runner/load.js';
import { cpuSeconds } from '../runner/machine.js';

const EVENTS_A_SECOND = 10000;
const MANY_WORKERS = 17;
const SUBSCRIBERS = 10000;

const cpuFigure = (title) => ({ key: 'cpu', title: `Redis's CPU for ${title}`, unit: 'µs' });

/** Microseconds of Redis's CPU for each of the things that `work` does and counts. */
async function redisCpuEach(rig, work) {
  const { pid } = rig.server.redis.child;
  const before = cpuSeconds(pid);
  const count = await work();
  return { cpu: ((cpuSeconds(pid) - before) * 1e6) / count };
}

async function eachEvent(rig) {
  await rig.subscribe();
  await rig.publish({ rate: EVENTS_A_SECOND, seconds: 0.3 });
  return redisCpuEach(rig, async () => (await rig.publish({ rate: EVENTS_A_SECOND, seconds: 1.5 })).requests);
}

/** A scrape starts the counting. */
async function eachCountedEvent(rig) {
  const { endpoint, redis } = rig.server;
  const counted = () => endpoint.metric('crier_events_published_total');
  await waitFor(() => counted().catch(() => {}).then(() => redis.command('PUBSUB', 'NUMPAT')), 'the counting to start');
  const outcome = await eachEvent(rig);
  await waitFor(async () => (await counted()) >= EVENTS_A_SECOND, 'the events to be counted');
  return outcome;
}

const eachSubscribe = (rig) => redisCpuEach(rig, () => rig.subscribe().then(() => SUBSCRIBERS));

const events = (part, title, shape) => ({
  part,
  shape: { subscribers: 100, channels: 100, ...shape },
  measure: eachEvent,
  figures: [cpuFigure(title)],
});

const subscribes = (part, title, shape) => ({
  part,
  shape: { subscribers: SUBSCRIBERS, channels: SUBSCRIBERS, ...shape },
  measure: eachSubscribe,
  figures: [cpuFigure(title)],
});

export const SCALING_LOAD = load(
  'redis',
  '10,000 events a second, or 10,000 subscribes',
  events('plain', 'a PUBLISH that 1 worker hears'),
  { ...events('counted', 'the same PUBLISH while count-publish counts it', { admin: true }), measure: eachCountedEvent },
  events('spread', `a PUBLISH that ${MANY_WORKERS} workers hear`, {
    subscribers: MANY_WORKERS * 10,
    channels: 1,
    settings: { workers: MANY_WORKERS },
  }),
  events('stored', 'an FCALL that is stored', { history: true, route: 'fcall' }),
  subscribes('subscribe', 'a subscribe to a new channel'),
  subscribes('subscribe-history', 'a subscribe to a new history channel', { history: true }),
);
