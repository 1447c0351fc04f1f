// Every way in against every way out: one short, saturated run a cell.
import { atLeast } from '../runner/figures.js';
import { range } from '../runner/machine.js';
import { saturatedRate } from '../runner/measures.js';
import { SUBSCRIBED, pusherMessage } from '../runner/wire.js';
import { SERVERS } from '../servers/index.js';
import { greetClients } from './access.js';

const CELL_SECONDS = 0.8;
const CHURN_RATE = 2000;

const BUT_IRC = {
  WebSocket: {},
  TLS: { tls: true },
  SSE: { transport: 'sse' },
  'long-poll': { transport: 'poll' },
  xhr_streaming: { transport: 'xhr-streaming' },
  xhr_polling: { transport: 'xhr-polling' },
};
const WAYS_OUT = { ...BUT_IRC, IRC: { transport: 'irc' } };

const crierRow = (label, shape) => ({ label, server: 'crier', shape });
const peerRow = (server, waysOut) => ({ label: SERVERS[server].label, server, waysOut });

const PEERS = [
  peerRow('uwebsockets', ['WebSocket', 'TLS']),
  peerRow('nchan', ['WebSocket', 'TLS', 'SSE', 'long-poll']),
  peerRow('floor', ['WebSocket']),
];

const WAYS_IN = [
  { ...crierRow('PUBLISH', { route: 'publish' }), rivals: PEERS.map(({ label }) => label) },
  crierRow('FCALL', { route: 'fcall' }),
  crierRow('HTTP', { route: 'http', streamsEach: 32 }),
  crierRow('HTTP batch', { route: 'batch', streamsEach: 32 }),
  crierRow('client event', { route: 'client', streamsEach: 32 }),
];

const VARIANTS = [
  crierRow('50 channels', { channels: 50, channelsEach: 50 }),
  crierRow('history', { history: true }),
  crierRow('skipped sender', { skipsSenders: true, streamsEach: 100 }),
  crierRow('churn', { churns: true }),
];

/** The default holds 128 events of 64 KB, and under saturation some readers fall further behind. */
const LARGE = { subscribers: 100, settings: { 'max-backlog-bytes': 128 * 1024 * 1024 } };
const ROUTES_AND_PEERS = [...WAYS_IN, ...PEERS];

const GRIDS = [
  { name: '64B', title: '64 B events, 1,000 subscribers', shape: { size: 64 }, rows: ROUTES_AND_PEERS, columns: WAYS_OUT },
  { name: '1KB', title: '1 KB events, 1,000 subscribers', shape: { size: 1024 }, rows: ROUTES_AND_PEERS, columns: WAYS_OUT },
  {
    name: '64KB',
    title: '64 KB events, 100 subscribers',
    shape: { ...LARGE, size: 65536 },
    rows: [{ ...WAYS_IN[0], targets: { TLS: [atLeast(1, 'uwebsockets')] } }, ...ROUTES_AND_PEERS.slice(1)],
    columns: BUT_IRC,
  },
  { name: 'variants', title: '64 B events by PUBLISH, 1,000 subscribers', shape: { size: 64 }, rows: VARIANTS, columns: BUT_IRC },
];

/** Other clients join and leave the channel for as long as a cell runs. */
async function prepareChurn(rig) {
  const generator = rig.addGenerator();
  const clients = await greetClients(rig, 500, generator);
  const messages = ['subscribe', 'unsubscribe'].map((event) => pusherMessage(event, { channel: 'c0' }));
  const items = range(CHURN_RATE * CELL_SECONDS, (index) => ({ to: clients[index % clients.length].to, messages }));
  return () => generator.send({ items, reply: SUBSCRIBED, rate: CHURN_RATE, window: clients.length });
}

async function cell(rig) {
  await rig.subscribe();
  const churn = rig.shape.churns ? await prepareChurn(rig) : undefined;
  const [{ rate }] = await Promise.all([saturatedRate(rig, CELL_SECONDS), churn?.()]);
  return rate;
}

/** A column at a time, so that the cells that are compared are measured close together. */
async function measureGrid(session, { name, title, shape, rows, columns }) {
  const measured = rows.map(({ label, server, rivals, targets }) => ({ label, server, rivals, targets, rates: {} }));
  for (const [column, ofColumn] of Object.entries(columns)) {
    for (const [index, { label, server, shape: ofRow, waysOut }] of rows.entries()) {
      if (waysOut && !waysOut.includes(column)) continue;
      const part = [name, server === 'crier' && label.replace(' ', '-'), column].filter(Boolean).join('/');
      measured[index].rates[column] = await session.measure(server, { subscribers: 1000, ...shape, ...ofRow, ...ofColumn }, cell, part);
    }
  }
  return { title, columns: Object.keys(columns), rows: measured };
}

export const MATRIX_LOAD = {
  name: 'matrix',
  about: 'deliveries a second on one channel, by way in and way out',
  async run(session) {
    const grids = [];
    for (const grid of GRIDS) grids.push(await measureGrid(session, grid));
    return { grids };
  },
};
