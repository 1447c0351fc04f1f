// A stored channel for each user: what that costs Redis, and how soon it recovers.
import { connect, SUBSCRIBED } from '../../integration/support/client.js';
import { appsNamed } from '../../integration/support/endpoint.js';
import { startProxy } from '../../integration/support/proxy.js';
import { waitFor } from '../../integration/support/wait.js';
import { atLeast, atMost, figure, ratio } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { quiet, range, sum } from '../runner/machine.js';

const WITH_BASELINE = ['crier', 'baseline'];
const WITH_PEERS = [...WITH_BASELINE, 'nchan-redis'];
const MANY = { subscribers: 1024, channels: 1024, history: true };
const WARM_UP_RATE = 16000;
const FCALLS_A_SECOND = 10000;

/** Microseconds of CPU for each event. Without a `rate`, as many are sent as the server takes. */
const costs = (rate) => async (rig) => {
  await rig.subscribe();
  // Each channel gets its first event, which makes its keys, beforehand.
  await rig.publish({ rate: WARM_UP_RATE, seconds: Math.max(0.5, rig.shape.channels / WARM_UP_RATE) });
  const { cpu, redisCpu, requests } = await rig.publish({ rate, seconds: 2 });
  const each = (seconds) => (seconds * 1e6) / requests;
  return {
    redis: each(Math.max(...redisCpu)),
    server: each(cpu),
    rate: requests / (cpu + sum(redisCpu)),
  };
};

const saturatedCosts = costs();

const lower = (key, title, unit, ...targets) => ({ key, title, unit, better: 'lower', targets });

const usedMemory = async (redis) => Number((await redis.command('INFO', 'memory')).match(/used_memory:(\d+)/)[1]);

async function memoryEachChannel(rig) {
  const { redis } = rig.server;
  const before = await usedMemory(redis);
  const { requests } = await rig.publish({ rate: rig.shape.channels, seconds: 1 });
  await quiet(redis.child.pid);
  if (requests !== rig.shape.channels) throw new Error(`${requests} events went to ${rig.shape.channels} channels`);
  return { bytes: ((await usedMemory(redis)) - before) / requests };
}

const CHANNELS_A_CLIENT = 1000;

/** A client on the channels from number `first` on. `extra` adds to each subscribe. */
async function subscribeMany(rig, endpoint, first, extra = () => ({})) {
  const client = await connect(rig.owner, endpoint);
  for (const at of range(CHANNELS_A_CLIENT)) await client.send('pusher:subscribe', { channel: `c${first + at}`, ...extra(at) });
  await waitFor(() => client.all(SUBSCRIBED).length === CHANNELS_A_CLIENT);
  return client;
}

const STORED_BYTES = `
  local bytes = 0
  for _, key in ipairs(redis.call('KEYS', '*')) do bytes = bytes + #key + #redis.call('DUMP', key) end
  return bytes`;

/** Each client subscribes or resumes, and then the link is reset. One more channel is plain, and shows the gap. */
async function bytesEachReader(rig) {
  const { redis, endpoint } = rig.server;
  const { channels } = rig.shape;
  await redis.command('CONFIG', 'SET', 'rdbcompression', 'no');
  const since = await redis.command('FCALL', 'crier_publish', 1, 'crier:first', 'an earlier event');
  const stored = () => redis.command('EVAL', STORED_BYTES, 0);
  const before = await stored();
  for (let first = 0; first < channels; first += CHANNELS_A_CLIENT) {
    await subscribeMany(rig, endpoint, first, (at) => at % 2 && since && { since });
  }
  const witness = await connect(rig.owner, endpoint, { channels: ['plain'] });
  await redis.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
  await witness.until('crier:gap');
  await quiet(rig.pid);
  await quiet(redis.child.pid);
  return ((await stored()) - before) / channels;
}

const READING_LOAD = {
  name: 'reading',
  about: '5,000 channels with no event; each is subscribed to or resumed, and then has a gap',
  async run(session) {
    const values = {};
    for (const server of WITH_BASELINE) {
      const shape = { subscribers: 5000, channels: 5000 };
      const plain = await session.measure(server, shape, bytesEachReader, 'plain');
      const stored = await session.measure(server, { ...shape, settings: { history: ['c*', 'first'] } }, bytesEachReader, 'stored');
      if (plain !== undefined && stored !== undefined) values[server] = Math.max(0, Math.round(stored - plain));
    }
    const title = "Redis's stored bytes for a history channel, beyond a plain one's count of subscribers";
    return { figures: [figure({ title, unit: 'B', targets: [atMost(0)] }, values)] };
  },
};

const APPS = appsNamed(
  range(5, (at) => `app${at}`),
  { history: ['*'] },
);

async function throughProxy(owner, redis) {
  redis.proxy = await startProxy(owner, redis.port);
  return { url: `redis://127.0.0.1:${redis.proxy.port}` };
}

/** From the reset until every channel's subscriber has an event that was stored just after it. */
async function timeToRecover(rig) {
  const { redis, endpoint } = rig.server;
  const channels = range(CHANNELS_A_CLIENT, (at) => `c${at}`);
  const clients = await Promise.all(APPS.map((app) => subscribeMany(rig, endpoint.forApp(app), 0)));
  redis.proxy.requestDelay = redis.proxy.replyDelay = 10;

  const started = performance.now();
  redis.proxy.cut();
  const publish = (key) => redis.command('FCALL', 'crier_publish', 1, key, '{"event":"live"}');
  await Promise.all(APPS.flatMap((app) => channels.map((channel) => publish(app.redis_prefix + channel))));
  await waitFor(() => clients.every((client) => client.all('live').length === channels.length), 'every channel to be live', 120000);
  return { seconds: (performance.now() - started) / 1000 };
}

const SHARDS_LOAD = {
  name: 'shards',
  about: '1,024 history channels on one Redis, and on a Cluster of three masters',
  async run(session) {
    const figures = [];
    for (const [route, label, measure] of [
      ['http', 'HTTP', saturatedCosts],
      ['fcall', 'FCALL, 20,000 a second', costs(2 * FCALLS_A_SECOND)],
      ['fcall', 'FCALL, as many as are taken', saturatedCosts],
    ]) {
      const alone = await session.measure('crier', { ...MANY, route }, measure, `${route}/redis`);
      const shared = await session.measure('crier', { ...MANY, route, broker: 'cluster' }, measure, `${route}/cluster`);
      const title = `the busiest master's share of the CPU that one Redis spends, by ${label}`;
      figures.push(ratio({ title, unit: '×', targets: [atMost(0.4)] }, shared?.redis, alone?.redis));
    }
    return { figures };
  },
};

export const GATEWAY_LOADS = [
  load('gateway', '18,000 signed-in users, each with a stored channel, published over HTTP', {
    servers: WITH_PEERS,
    shape: { subscribers: 18000, channels: 18000, users: true, history: true, route: 'http' },
    measure: saturatedCosts,
    figures: [
      {
        key: 'rate',
        title: 'events for a second of CPU, server and Redis together',
        unit: '/s',
        better: 'higher',
        charted: true,
        targets: [atLeast(2.5, 'nchan-redis')],
      },
      lower('server', "the server's CPU for an event", 'µs'),
      lower('redis', "Redis's CPU for an event", 'µs'),
    ],
  }),
  load(
    'storing',
    '1,024 history channels of 1 subscriber, one Redis',
    {
      part: 'fcall',
      servers: WITH_BASELINE,
      shape: { ...MANY, route: 'fcall' },
      measure: costs(FCALLS_A_SECOND),
      figures: [lower('redis', "Redis's CPU for an event, by FCALL", 'µs', atMost(0.55, 'baseline'))],
    },
    {
      part: 'http',
      servers: WITH_PEERS,
      shape: { ...MANY, route: 'http' },
      measure: saturatedCosts,
      figures: [
        lower(
          'redis',
          'the same by HTTP, 32 publishers with one event a request',
          'µs',
          atMost(0.4, 'baseline'),
          atMost(0.4, 'nchan-redis'),
        ),
      ],
    },
  ),
  SHARDS_LOAD,
  load('footprint', '10,000 history channels, each with one event of 128 bytes', {
    servers: WITH_PEERS,
    shape: { subscribers: 0, channels: 10000, history: true, route: 'http' },
    measure: memoryEachChannel,
    figures: [lower('bytes', "Redis's memory for a channel", 'B', atMost(800))],
  }),
  READING_LOAD,
  load('relink', '5,000 history channels in 5 apps, Redis 20 ms away; the link is reset', {
    servers: WITH_BASELINE,
    shape: { subscribers: 0, config: { apps: APPS }, reach: throughProxy },
    measure: timeToRecover,
    figures: [lower('seconds', 'all live again in', 's', atMost(2))],
  }),
];
