// The figures, charts and tables, drawn from the cluster's status.
import { Chart } from './chart.js';
import { button, byId, clock, compact, element, fillTable } from './dom.js';
import { channelButton } from './inspector.js';
import { allWorkers, forgetSilent, latest, nodeOf, rateOf } from './workers.js';

/**
 * @typedef {import('./workers.js').Known} Known
 * @typedef {{name: string, subscribers: number, events_a_second: number, stored: string}} Channel
 * @typedef {{time_ms: number, what: string, cause: string, count: number, of_channels: boolean,
 *   subjects: {name: string}[]}} Incident
 */

const SHOWN_SUBJECTS = 3;

const connectionsChart = new Chart(byId('connections-chart'));
const throughputChart = new Chart(byId('throughput-chart'));

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Known[]} workers */
const countConnections = (workers) => sum(workers.flatMap((worker) => Object.values(latest(worker)?.transports ?? {})));

/**
 * In the order of their keys.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
const group = (items, keyOf) =>
  [...new Set(items.map(keyOf))].sort().map((key) => items.filter((item) => keyOf(item) === key));

/** @param {number} ms */
function duration(ms) {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return `${Math.floor(ms / 1000)} s`;
  if (minutes < 120) return `${minutes} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

/**
 * @param {Known[]} workers those that answered
 * @param {boolean} isPartial
 * @param {boolean} hasRedis
 */
function showFigures(workers, isPartial, hasRedis) {
  const reports = workers.map(latest);
  const rate = (/** @type {'published' | 'delivered'} */ counter) => Math.round(sum(workers.map((worker) => rateOf(worker, counter))));
  const throughput = { out: rate('delivered'), in: rate('published') };
  const transports = Object.keys(reports[0].transports).map((name) => [name, sum(reports.map((report) => report.transports[name]))]);
  connectionsChart.add(Object.fromEntries(transports), isPartial);
  // A rate takes two reports.
  const lacksRates = isPartial || workers.some((worker) => worker.reports.length < 2);
  throughputChart.add(throughput, lacksRates);

  const missesPublish = hasRedis && !reports.some((report) => report.counts_publish);
  const atLeast = isPartial ? '≥ ' : '';
  const figures = {
    connections: `${atLeast}${compact(countConnections(workers))}`,
    subscriptions: `${atLeast}${compact(sum(reports.map((report) => report.subscriptions)))}`,
    in: `${missesPublish || lacksRates ? '≥ ' : ''}${compact(throughput.in)}`,
    out: `${lacksRates ? '≥ ' : ''}${compact(throughput.out)}`,
    backlog: `${atLeast}${compact(Math.round(sum(reports.map((report) => report.backlog_bytes)) / 1024))} KB`,
  };
  for (const [name, text] of Object.entries(figures)) byId(`figure-${name}`).textContent = text;
  byId('uncounted').hidden = !missesPublish || isPartial;
}

/** @param {Known[]} workers of one node */
function nodeState(workers) {
  const silent = workers.filter((worker) => worker.isSilent);
  if (silent.length === 0) return element('span', 'good', 'live');
  const heardAt = Math.max(...silent.map((worker) => worker.heardAt));
  const names = silent.map((worker) => worker.identity.worker).sort((a, b) => a - b);
  const since = heardAt ? ` since ${clock(heardAt)}` : '';
  const node = nodeOf(workers[0].identity);
  const forget = button('Forget', () => forgetSilent(node), `Forget the silent workers of ${node}`);
  // The next answer would bring back one that the cluster still asks.
  const canForget = !silent.some((worker) => worker.isAwaited);
  return element('span', 'bad', `worker ${names.join(', ')} silent${since} `, canForget ? forget : '');
}

function showNodes() {
  const haveOneVersion = new Set(allWorkers().map(latest).filter(Boolean).map((report) => report.version)).size === 1;
  fillTable(
    'nodes',
    group(allWorkers(), (worker) => nodeOf(worker.identity)).map((workers) => {
      const reports = workers.map(latest).filter(Boolean);
      const connections = compact(countConnections(workers));
      const version = reports[0]?.version ?? '';
      const name = element('span', '', nodeOf(workers[0].identity), haveOneVersion ? '' : element('small', '', version));
      return [
        Object.assign(name, { title: version }),
        nodeState(workers),
        String(workers.length),
        reports.length === 0 ? '?' : workers.some((worker) => worker.isSilent) ? `was ${connections}` : connections,
        reports.length === 0 ? '?' : duration(Math.max(...reports.map((report) => report.uptime_ms))),
      ];
    }),
  );
}

/** @param {Known[]} workers those that answered */
function showShards(workers) {
  const views = workers.flatMap((worker) => latest(worker).shards);
  fillTable(
    'shards',
    group(views, (view) => view.address).map((shard) => {
      const down = shard.filter((view) => !view.is_up).length;
      const problem = shard.find((view) => view.problem)?.problem;
      const state = [down ? `down for ${down} of ${shard.length} workers` : 'up', problem].filter(Boolean).join(': ');
      const slowest = Math.max(...shard.map((view) => view.round_trip_us));
      return [
        shard[0].address,
        element('span', down || problem ? 'bad' : 'good', state),
        shard[0].slots.toLocaleString('en'),
        down || !slowest ? '' : `${compact(slowest / 1000)} ms`,
      ];
    }),
  );
}

/** @param {Incident} incident */
function subjectsOf({ subjects, of_channels: areChannels }) {
  const shown = subjects.slice(0, SHOWN_SUBJECTS).map(({ name }) => (areChannels ? channelButton(name) : element('span', '', name)));
  return element('div', 'names', ...shown, subjects.length > SHOWN_SUBJECTS ? '…' : '');
}

/**
 * @param {{redis: string, channels: Channel[], incidents: Incident[]}} status
 * @param {boolean} isPartial
 */
export function showOverview({ redis, channels, incidents }, isPartial) {
  const workers = allWorkers().filter((worker) => !worker.isSilent);
  showFigures(workers, isPartial, redis !== 'none');
  showNodes();
  showShards(workers);
  fillTable('channels', channels.map((c) => [channelButton(c.name), compact(c.subscribers), compact(c.events_a_second), c.stored]));
  fillTable('incidents', incidents.map((i) => [clock(i.time_ms), i.what, compact(i.count), i.cause, subjectsOf(i)]));
}
