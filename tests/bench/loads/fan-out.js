// Delivering events: the highest rate, and the cost at a low one.
import { atLeast, atMost, figure, ratio } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { cpuEachDelivery, highestRate } from '../runner/measures.js';

export const HOT = { subscribers: 1000 };
const SPARSE = { subscribers: 10000, rate: 5 };
const ALL = ['crier', 'baseline', 'uwebsockets', 'nchan', 'floor'];

export const rateFigure = (title, targets) => ({ key: 'rate', title, unit: '/s', better: 'higher', targets });

/** `extra` adds to the first figure: its `targets`, and a `headline` if the README shows it. */
const rateLoad = (name, about, servers, shape, extra) =>
  load(name, about, {
    servers,
    shape,
    measure: highestRate,
    figures: [
      { ...rateFigure('deliveries'), charted: true, ...extra },
      { key: 'p99', title: 'p99 at that rate', unit: 'ms' },
      { key: 'serverBusy', title: "server's core busy", unit: '%' },
      { key: 'loadBusy', title: "load's core busy", unit: '%' },
    ],
  });

const COST = { key: 'cpu', title: 'CPU a delivery', unit: 'µs', better: 'lower' };
const costAtItsRate = (rig, options) => cpuEachDelivery(rig, rig.shape.rate, options);

const costLoad = (name, about, servers, shape, extra) =>
  load(name, about, {
    servers,
    shape,
    measure: costAtItsRate,
    figures: [
      { ...COST, charted: true, ...extra },
      { key: 'p99', title: 'p99', unit: 'ms' },
    ],
  });

const HISTORY_LOAD = {
  name: 'history',
  about: 'hot, on a channel with history',
  async run(session) {
    const plain = await session.measure('crier', HOT, highestRate, 'plain');
    const stored = await session.measure('crier', { ...HOT, history: true }, highestRate, 'stored');
    return {
      figures: [
        figure(rateFigure('deliveries'), { crier: stored?.rate }),
        ratio({ title: 'share of the rate without history', unit: '%', targets: [atLeast(80)] }, stored?.rate, plain?.rate),
        figure({ title: "server's core busy", unit: '%' }, { crier: stored?.serverBusy }),
        figure({ title: "load's core busy, with Redis", unit: '%' }, { crier: stored?.loadBusy }),
      ],
    };
  },
};

const HTTP2_SSE_LOAD = {
  name: 'http2-sse',
  about: "sparse, over SSE with 100 streams a socket, against uWebSockets' WebSockets",
  async run(session) {
    const cost = async (server, shape) => (await session.measure(server, shape, costAtItsRate))?.cpu;
    const values = { crier: await cost('crier', { ...SPARSE, transport: 'http2-sse' }), uwebsockets: await cost('uwebsockets', SPARSE) };
    return { figures: [figure({ ...COST, targets: [atMost(0.33, 'uwebsockets')] }, values)] };
  },
};

const FIVE_TIMES = [atLeast(5, 'uwebsockets'), atLeast(1, 'baseline')];

// A load that shares a measurement with another follows it closely.
export const FAN_OUT_LOADS = [
  rateLoad('hot', '1 channel, 1,000 subscribers', ALL, HOT, {
    targets: FIVE_TIMES,
    headline: 'Deliveries, 1 channel of 1,000 subscribers',
  }),
  HISTORY_LOAD,
  rateLoad('rooms', '100 channels of 100 subscribers', ALL, { subscribers: 10000, channels: 100 }, {
    targets: FIVE_TIMES,
    headline: 'Deliveries, 100 channels of 100',
  }),
  costLoad('sparse', '1 channel, 10,000 subscribers, 5 events/s', ALL, SPARSE, {
    targets: [atMost(1.1, 'uwebsockets'), atMost(1.1, 'floor'), atMost(1, 'baseline')],
  }),
  HTTP2_SSE_LOAD,
  costLoad('unicast', '10,000 channels of 1, 20,000 events/s', ALL, { subscribers: 10000, channels: 10000, rate: 20000 }, {
    targets: [atMost(1, 'uwebsockets'), atMost(0.5, 'nchan'), atMost(1, 'baseline')],
    headline: 'CPU a delivery, 10,000 channels of 1',
  }),
  rateLoad(
    'channels',
    '1,000 subscribers, all on 50 channels',
    ['crier', 'uwebsockets', 'nchan'],
    { ...HOT, channels: 50, channelsEach: 50 },
    { targets: [atLeast(2, 'uwebsockets')] },
  ),
  rateLoad('sse', 'hot, over SSE', ['crier', 'nchan'], { ...HOT, transport: 'sse' }, { targets: [atLeast(10, 'nchan')] }),
  costLoad(
    'poll',
    '10,000 parked long-polls, 2 events/s',
    ['crier', 'nchan'],
    { subscribers: 10000, transport: 'poll', rate: 2 },
    { targets: [atMost(1, 'nchan')] },
  ),
  rateLoad('tls', 'hot, over TLS', ['crier', 'baseline', 'uwebsockets', 'nchan'], { ...HOT, tls: true }, {
    targets: [atLeast(2, 'uwebsockets'), atLeast(1, 'baseline')],
  }),
  rateLoad(
    'irc',
    '1 IRC room, 1,000 listeners, 32 speakers',
    ['crier', 'ngircd'],
    { ...HOT, transport: 'irc', route: 'irc', streamsEach: 32, size: 64, broker: 'memory' },
    { targets: [atLeast(2, 'ngircd')] },
  ),
];
