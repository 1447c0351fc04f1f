// The figures, charts and tables, drawn from every worker's report.
import { Chart } from './chart.js';
import { byId, clock, compact, element, fillTable } from './dom.js';
import { watch } from './inspector.js';

/**
 * @typedef {{name: string, subscribers: number, events_a_second: number, history: boolean}} Channel
 * @typedef {{time_ms: number, what: string, channel: string, cause: string}} Incident
 * @typedef {{connections: Record<string, number>, gaps_total: Record<string, number>, subscriptions: number,
 *   backlog_bytes: number, events_in_total: number, events_out_total: number}} Metrics
 * @typedef {{host: string, listen: string, pid: number, version: string, uptime_ms: number, metrics: Metrics,
 *   channels: Channel[], incidents: Incident[]}} Report
 */

const MAX_ROWS = 50;

const connectionsChart = new Chart(byId('connections-chart'));
const throughputChart = new Chart(byId('throughput-chart'));

/** @type {Map<string, Report>} */
let earlierReports = new Map();

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Report} report */
const nodeOf = (report) => `${report.host} ${report.listen}`;

/** @param {Report} report */
const workerOf = (report) => `${nodeOf(report)} ${report.pid}`;

/** @param {Report[]} reports */
const countConnections = (reports) => sum(reports.flatMap(({ metrics }) => Object.values(metrics.connections)));

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
function group(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups.values()];
}

/**
 * Worker by worker, so that one that starts or stops makes no spike.
 * @param {Report[]} reports
 * @param {'events_in_total' | 'events_out_total'} counter
 */
function rate(reports, counter) {
  const rates = reports.map((report) => {
    const earlier = earlierReports.get(workerOf(report));
    if (!earlier || report.uptime_ms <= earlier.uptime_ms) return 0;
    return ((report.metrics[counter] - earlier.metrics[counter]) * 1000) / (report.uptime_ms - earlier.uptime_ms);
  });
  return Math.round(sum(rates));
}

/** @param {number} ms */
function duration(ms) {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return `${Math.floor(ms / 1000)} s`;
  if (minutes < 120) return `${minutes} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

/** @param {string} name */
function channelButton(name) {
  const button = element('button', 'quiet', name);
  button.addEventListener('click', () => watch(name));
  return name ? button : '';
}

/** @param {Report[]} reports */
function showFigures(reports) {
  const transports = Object.keys(reports[0].metrics.connections);
  const total = (/** @type {(metrics: Metrics) => number} */ read) => sum(reports.map(({ metrics }) => read(metrics)));
  const throughput = { out: rate(reports, 'events_out_total'), in: rate(reports, 'events_in_total') };
  earlierReports = new Map(reports.map((report) => [workerOf(report), report]));

  connectionsChart.add(Object.fromEntries(transports.map((name) => [name, total((m) => m.connections[name])])));
  throughputChart.add(throughput);
  const figures = {
    Connections: compact(countConnections(reports)),
    Subscriptions: compact(total((m) => m.subscriptions)),
    'Events in, a second': compact(throughput.in),
    'Out, a second': compact(throughput.out),
    Backlog: `${compact(Math.round(total((m) => m.backlog_bytes) / 1024))} KB`,
    'Gaps sent': compact(total((m) => sum(Object.values(m.gaps_total)))),
  };
  byId('figures').replaceChildren(
    ...Object.entries(figures).map(([name, value]) => element('div', '', element('dt', '', name), element('dd', '', value))),
  );
}

/** @param {Report[]} reports */
function showChannels(reports) {
  // Each worker counts its own subscribers, but all see the same events.
  const channels = group(reports.flatMap((report) => report.channels), ({ name }) => name)
    .map((views) => ({ ...views[0], subscribers: sum(views.map((view) => view.subscribers)) }))
    .sort((a, b) => b.events_a_second * b.subscribers - a.events_a_second * a.subscribers || b.subscribers - a.subscribers);
  fillTable(
    'channels',
    channels
      .slice(0, MAX_ROWS)
      .map((c) => [channelButton(c.name), compact(c.subscribers), compact(c.events_a_second), c.history ? 'yes' : 'no']),
  );
}

/** @param {Report[]} reports */
function showNodes(reports) {
  const nodes = group(reports, nodeOf).sort((a, b) => nodeOf(a[0]).localeCompare(nodeOf(b[0])));
  fillTable(
    'nodes',
    nodes.map((workers) => [
      nodeOf(workers[0]),
      String(workers.length),
      compact(countConnections(workers)),
      duration(Math.max(...workers.map((worker) => worker.uptime_ms))),
      workers[0].version,
    ]),
  );
}

/** @param {Report[]} reports */
function showIncidents(reports) {
  const latestFirst = reports.flatMap((report) => report.incidents).sort((a, b) => b.time_ms - a.time_ms);
  fillTable(
    'incidents',
    group(latestFirst, ({ what, channel, cause }) => JSON.stringify([what, channel, cause]))
      .slice(0, MAX_ROWS)
      .map(([latest, ...earlier]) => [
        clock(latest.time_ms),
        earlier.length > 0 ? `${latest.what} ×${earlier.length + 1}` : latest.what,
        channelButton(latest.channel),
        latest.cause,
      ]),
  );
}

/** @param {Report[]} reports */
export function showOverview(reports) {
  for (const show of [showFigures, showChannels, showNodes, showIncidents]) show(reports);
}
