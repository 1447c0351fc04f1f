// What signatures, tokens and presence add.
import { atMost } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { quiet, range } from '../runner/machine.js';
import { cpuEach } from '../runner/measures.js';
import { REFRESHED, SUBSCRIBED, refreshMessage } from '../runner/wire.js';
import { mintToken } from '../servers/crier.js';
import { FLAT } from './connections.js';

const TIMED_JOINS = 10;

/** Opens WebSockets with no subscription, as `{to, socketId}`. */
export async function greetClients(rig, count, generator = rig.generator) {
  const { connections, socketIds } = await rig.server.greet(generator, count);
  return connections.map((to, index) => ({ to, socketId: socketIds[index] }));
}

async function subscribeCosts(rig) {
  const clients = await greetClients(rig, 1000);
  const cost = (prefix, rounds) => {
    const items = range(rounds).flatMap((round) =>
      clients.map(({ to, socketId }) => ({ to, messages: [rig.server.subscribeMessage(socketId, prefix + round)] })),
    );
    return cpuEach(rig, items.length, () => rig.generator.send({ items, reply: SUBSCRIBED }));
  };
  await cost('warm-up-', 2);
  const open = await cost('c', 20);
  const signed = await cost('private-c', 20);
  return { open, signed, extra: signed - open };
}

async function tokenConnectCosts(rig) {
  const cost = (subscribers) => cpuEach(rig, subscribers.length, () => rig.subscribe(subscribers));
  const withToken = (claims) => range(5000, (index) => ({ channels: ['private-c0'], token: mintToken(claims(index)) }));
  return {
    plain: await cost(rig.subscribers(5000)),
    token: await cost(withToken((index) => ({ jti: `t${index}` }))),
    user: await cost(withToken((index) => ({ sub: `u${index}` }))),
  };
}

/** Each subscription that the old token allowed is judged again. */
async function refreshCosts(rig) {
  const cost = async (users, channelsEach, rounds) => {
    const channels = range(channelsEach, (index) => `private-c${index}`);
    const token = (user, round) => mintToken({ sub: `u${channelsEach}-${user}`, jti: `t${round}` });
    const { connections } = await rig.subscribe(range(users, (user) => ({ channels, token: token(user, 0) })));
    const items = range(rounds).flatMap((round) => connections.map((to, user) => ({ to, messages: [refreshMessage(token(user, round + 1))] })));
    return cpuEach(rig, items.length, () => rig.generator.send({ items, reply: REFRESHED }));
  };
  return { one: await cost(1000, 1, 5), many: await cost(500, 100, 4) };
}

async function joinCosts(rig) {
  const joins = (await greetClients(rig, 5000 + TIMED_JOINS)).map(({ to, socketId }, index) => {
    const member = { user_id: `u${index}`, user_info: { name: `member ${index}` } };
    return { to, messages: [rig.server.subscribeMessage(socketId, 'presence-room', member)] };
  });
  const join = async (count, options) => {
    const report = await rig.generator.send({ items: joins.splice(0, count), reply: SUBSCRIBED, ...options });
    await quiet(rig.pid);
    return report;
  };
  const timeJoins = () => rig.timed(() => join(TIMED_JOINS, { rate: 10, window: 1 }));
  await join(1000);
  const small = await timeJoins();
  await join(4000 - TIMED_JOINS);
  const large = await timeJoins();
  return { time: large.replyLatency.p50, cpu: (large.cpu * 1000) / TIMED_JOINS, growth: large.cpu / small.cpu / 5 };
}

const cpuFigure = (key, title, targets) => ({ key, title, unit: 'µs', targets });

export const ACCESS_LOADS = [
  load('signed', '1,000 clients subscribe 20 times each', {
    shape: {},
    measure: subscribeCosts,
    figures: [
      cpuFigure('open', 'CPU a public subscribe'),
      cpuFigure('signed', 'CPU a signed subscribe'),
      cpuFigure('extra', 'the difference', [atMost(10)]),
    ],
  }),
  load('jwt', '5,000 connect and subscribe', {
    shape: { tokens: true },
    measure: tokenConnectCosts,
    figures: [
      cpuFigure('plain', 'CPU a connect with no token'),
      cpuFigure('token', 'with an HS256 token'),
      cpuFigure('user', 'with one that signs a user in'),
    ],
  }),
  load('refresh', 'signed-in users replace their HS256 tokens', {
    shape: { tokens: true },
    measure: refreshCosts,
    figures: [cpuFigure('one', 'CPU a refresh, with 1 private channel'), cpuFigure('many', 'with 100')],
  }),
  load('presence', 'joining a room of 5,000 members', {
    shape: {},
    measure: joinCosts,
    figures: [
      { key: 'time', title: 'median time to the member list', unit: 'ms', targets: [atMost(20)] },
      { key: 'cpu', title: 'CPU a join, telling every member', unit: 'ms' },
      { key: 'growth', title: 'CPU a member, against a room of 1,000', unit: '×', targets: [atMost(FLAT)] },
    ],
  }),
];
