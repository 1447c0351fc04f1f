// Every way in against every way out, and each feature on small and large events: one short, saturated run a cell.
import { scoped } from '../../integration/support/cleanup.js';
import { waitFor } from '../../integration/support/wait.js';
import { atLeast } from '../runner/figures.js';
import { range } from '../runner/machine.js';
import { saturatedRate } from '../runner/measures.js';
import { REFRESHED, SUBSCRIBED, pusherMessage, refreshMessage } from '../runner/wire.js';
import { mintToken, startCluster } from '../servers/crier.js';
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

/** A row may also have `rivals` (the labels of rows to compare with), `targets` by column, and its own `measure`. */
const crierRow = (label, shape, extra) => ({ label, server: 'crier', shape, ...extra });
const peerRow = (server, waysOut) => ({ label: SERVERS[server].label, server, waysOut });

const PEERS = [
  peerRow('uwebsockets', ['WebSocket', 'TLS']),
  peerRow('nchan', ['WebSocket', 'TLS', 'SSE', 'long-poll']),
  peerRow('floor', ['WebSocket']),
];

const WAYS_IN = [
  crierRow('PUBLISH', { route: 'publish' }, { rivals: PEERS.map(({ label }) => label) }),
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

/** So many different events that none comes twice within deflate's window. */
const COMPRESSED = { compression: true, isVaried: true, streamsEach: 256 };
const BESIDE_UWEBSOCKETS = { rivals: ['uWebSockets'] };

const FEATURES = [
  crierRow('plain', {}, BESIDE_UWEBSOCKETS),
  peerRow('uwebsockets'),
  ...WAYS_IN.map(({ label, shape, rivals }) => crierRow(`Cluster, ${label}`, { ...shape, broker: 'cluster' }, rivals && BESIDE_UWEBSOCKETS)),
  crierRow('HTTP/2 SSE', { transport: 'http2-sse' }),
  crierRow('HTTP/2 long-poll', { transport: 'http2-poll' }),
  crierRow('HTTP/2 publishers', { route: 'http', http2: true, streamsEach: 32 }),
  crierRow('compression', COMPRESSED, { rivals: ['uWebSockets, compression'] }),
  { ...peerRow('uwebsockets'), label: 'uWebSockets, compression', shape: COMPRESSED },
  crierRow('state', { keyed: true, streamsEach: 100, settings: { state: '*' } }),
  crierRow('receipts', { tokens: true, settings: { acks: '*' } }, { measure: acknowledgingCell }),
  crierRow('refresh', { tokens: true, isPrivate: true }, { measure: refreshingCell }),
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
  {
    name: 'features',
    title: 'Feature',
    rows: FEATURES,
    columns: { '200 B to 1,000': { size: 200 }, '20 KB to 100': { ...LARGE, size: 20 * 1024 } },
  },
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

const signIn = (rig, extra) =>
  rig.subscribe(rig.subscribers().map((each, user) => ({ ...each, token: mintToken({ sub: `u${user}` }), ...extra })));

/** Each subscriber acknowledges all that it reads, and in the end every user's position must be the last event. */
async function acknowledgingCell(rig) {
  await signIn(rig, { ack: '{"event":"crier:ack","channel":"c0","data":{"id":"' });
  const { rate } = await saturatedRate(rig, CELL_SECONDS);
  for (const user of range(rig.shape.subscribers)) {
    await waitFor(async () => {
      const { json } = await rig.server.endpoint.api(`/channels/c0/acks?user=u${user}`);
      return json.id && json.unacked === 0;
    }, `the last ack of user ${user}`);
  }
  return rate;
}

/** Each subscriber refreshes its token once while the cell runs. */
async function refreshingCell(rig) {
  const { connections } = await signIn(rig);
  const items = connections.map((to, user) => ({ to, messages: [refreshMessage(mintToken({ sub: `u${user}`, jti: 'second' }))] }));
  const refreshes = { items, reply: REFRESHED, rate: items.length / CELL_SECONDS, window: items.length };
  return (await saturatedRate(rig, CELL_SECONDS, refreshes)).rate;
}

/** A Cluster takes seconds to start, so a grid's cells share one, which is emptied for each. */
function sharedCluster(owner) {
  let started;
  return async () => {
    const cluster = await (started ??= startCluster(owner));
    await cluster.each('FLUSHALL');
    return cluster;
  };
}

const slug = (text) => text.replace(/,? /g, '-');

/** A column at a time, so that the cells that are compared are measured close together. */
async function measureGrid(session, { name, title, shape: ofGrid, rows, columns }, cluster) {
  const measured = rows.map(({ label, server, rivals, targets }) => ({ label, server, rivals, targets, rates: {} }));
  for (const [column, ofColumn] of Object.entries(columns)) {
    for (const [index, { label, server, shape: ofRow, waysOut, measure = cell }] of rows.entries()) {
      if (waysOut && !waysOut.includes(column)) continue;
      const part = [name, label !== SERVERS[server].label && label, column].filter(Boolean).map(slug).join('/');
      const settings = { ...ofGrid?.settings, ...ofRow?.settings, ...ofColumn.settings };
      const shape = { subscribers: 1000, settlingMs: 10, cluster, ...ofGrid, ...ofRow, ...ofColumn, settings };
      measured[index].rates[column] = await session.measure(server, shape, measure, part);
    }
  }
  return { title, columns: Object.keys(columns), rows: measured };
}

export const MATRIX_LOAD = {
  name: 'matrix',
  about: 'deliveries a second on one channel, by way in and way out, and by feature',
  async run(session) {
    const grids = [];
    for (const grid of GRIDS) grids.push(await scoped((owner) => measureGrid(session, grid, sharedCluster(owner))));
    return { grids };
  },
};
