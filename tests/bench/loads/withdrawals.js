// What revocations add to a connect, and what a withdrawal costs as connections grow.
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { startProxy } from '../../integration/support/proxy.js';
import { once } from '../../integration/support/wait.js';
import { atMost } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { quiet, range } from '../runner/machine.js';
import { cpuEach } from '../runner/measures.js';
import { median } from '../runner/medians.js';
import { mintToken } from '../servers/crier.js';
import { FLAT } from './connections.js';

const REVOKED = 20000;
const CONNECTS = 3000;
const REDIS_DELAY_MS = 50;
const [FEW, MANY] = [100, 18000];
const ROUNDS = 7;

const signedIn = (sub, channels = ['private-c0']) => ({
  channels,
  token: mintToken({ sub, iat: Date.now() / 1000 + 1 }),
});

/** Makes each `[user, call, body]`, `window` at a time on connections that stay open. Each must count `expected`. */
async function call(rig, calls, window, expected) {
  const { url, app } = rig.server.endpoint;
  const agent = new Agent({ keepAlive: true });
  const options = { agent, method: 'POST', headers: { authorization: `Bearer ${app.secret}` } };
  const [rest, times] = [calls.values(), []];
  const work = async () => {
    for (const [user, name, body = {}] of rest) {
      const started = performance.now();
      const [response] = await once(
        request(`${url}/apps/crier/users/${user}/${name}`, options).end(JSON.stringify(body)),
        'response',
      );
      const answer = await json(response);
      if (Object.values(answer)[0] !== expected) throw new Error(`${name} was answered ${JSON.stringify(answer)}`);
      times.push(performance.now() - started);
    }
  };
  const { cpu } = await rig.timed(() => Promise.all(range(window, work))).finally(() => agent.destroy());
  return { cpu: (cpu * 1e6) / calls.length, time: median(times) };
}

/** With each answer from Redis delayed, a connect's time counts its round trips. */
async function connectCosts(rig, way) {
  let users = 0;
  const connects = (count) => range(count, () => signedIn(`u${users++}`));
  const measure = async () => {
    const cpu = await cpuEach(rig, CONNECTS, () => rig.subscribe(connects(CONNECTS)));
    way.proxy.replyDelay = REDIS_DELAY_MS;
    const times = [];
    for (const subscriber of connects(7))
      times.push((await rig.server.subscribe(rig.generator, [subscriber])).replyLatency.p50);
    way.proxy.replyDelay = 0;
    return { cpu, trips: Math.floor(Math.min(...times) / REDIS_DELAY_MS) };
  };
  await rig.subscribe(connects(200));
  const none = await measure();
  await call(
    rig,
    range(REVOKED, (index) => [`u${users + index}`, 'revoke']),
    32,
    0,
  );
  await quiet(rig.pid);
  const some = await measure();

  way.proxy.replyDelay = REDIS_DELAY_MS;
  const token = mintToken({ sub: `u${users}` });
  const refusals = [];
  while (refusals.length < 7) {
    const started = performance.now();
    const { status } = await rig.server.endpoint.request(`/app/crier/poll?channel=c0&token=${token}`);
    if (status !== 401) throw new Error(`a revoked token got a ${status}`);
    refusals.push(performance.now() - started);
  }
  return {
    refusalTrips: Math.floor(Math.min(...refusals) / REDIS_DELAY_MS),
    addedTrips: some.trips - none.trips,
    cpu: some.cpu / none.cpu,
  };
}

function revocationComparison() {
  const way = {};
  return {
    shape: {
      tokens: true,
      async reach(owner, redis) {
        way.proxy = await startProxy(owner, redis.port);
        return { url: `redis://127.0.0.1:${way.proxy.port}` };
      },
    },
    measure: (rig) => connectCosts(rig, way),
    figures: [
      { key: 'refusalTrips', title: 'round trips to Redis to refuse a revoked token', unit: '', targets: [atMost(0)] },
      { key: 'addedTrips', title: 'round trips that revocations add to a connect', unit: '', targets: [atMost(0)] },
      { key: 'cpu', title: 'CPU a connect, against none revoked', unit: '×', targets: [atMost(FLAT)] },
    ],
  };
}

/** Each user has one connection, and all share one channel, so neither a walk over connections nor one over subscribers would be flat. */
async function withdrawalCosts(rig) {
  const users = range(FEW, (index) => `u${index}`);
  await rig.subscribe(users.map((user) => signedIn(user)));
  const measure = async () => {
    const rounds = [];
    while (rounds.length < ROUNDS) {
      const each = (name) => users.map((user) => [user, name, { channels: ['private-c0'] }]);
      rounds.push(await call(rig, each('unsubscribe'), 1, 1));
      await call(rig, each('subscribe'), 1, 1);
    }
    return { cpu: median(rounds.map(({ cpu }) => cpu)), time: median(rounds.map(({ time }) => time)) };
  };
  await measure();
  const few = await measure();
  await rig.subscribe(range(MANY - FEW, (index) => signedIn(`other${index}`)));
  const many = await measure();
  return { ...many, growth: many.cpu / few.cpu };
}

export const WITHDRAWAL_LOADS = [
  load('revoked', 'users connect while 20,000 have revoked tokens', revocationComparison()),
  load('withdraw', 'the backend unsubscribes one of 18,000 users from a channel that all share', {
    shape: { tokens: true },
    measure: withdrawalCosts,
    figures: [
      { key: 'time', title: 'median time to the answer', unit: 'ms' },
      { key: 'cpu', title: 'CPU a call', unit: 'µs' },
      { key: 'growth', title: 'against 100 users', unit: '×', targets: [atMost(FLAT)] },
    ],
  }),
];
