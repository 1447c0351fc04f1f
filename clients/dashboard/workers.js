// Remembers every worker from one answer to the next, so that rates can be taken and none just vanishes.

/**
 * @typedef {{host: string, listen: string, worker: number, pid: number}} Identity
 * @typedef {{address: string, is_up: boolean, slots: number, round_trip_us: number, problem: string}} Shard
 * @typedef {Identity & {version: string, uptime_ms: number, transports: Record<string, number>,
 *   subscriptions: number, backlog_bytes: number, published: number, delivered: number,
 *   counts_publish: boolean, shards: Shard[]}} Report
 * @typedef {{identity: Identity, reports: Report[], heardAt: number, isSilent: boolean, isAwaited?: boolean}} Known
 *   `isAwaited`: it is silent, and the cluster still asks it.
 */

const RATE_SPAN_MS = 4000;

/** @type {Map<string, Known>} */
const known = new Map();

/** @param {Identity} identity */
export const nodeOf = (identity) => `${identity.host} ${identity.listen}`;

/** @param {Identity} identity */
const keyOf = (identity) => `${nodeOf(identity)} ${identity.worker}`;

export const allWorkers = () => [...known.values()];

/** @param {Known} worker */
export const latest = (worker) => worker.reports[worker.reports.length - 1];

/** @param {{redis: string, workers: Report[], silent: Identity[]}} status */
export function noteWorkers({ redis, workers, silent }) {
  const heard = new Set(workers.map(keyOf));
  for (const worker of known.values()) worker.isAwaited = false;
  for (const identity of silent) {
    known.set(keyOf(identity), { identity, reports: [], heardAt: 0, ...known.get(keyOf(identity)), isSilent: true, isAwaited: true });
  }
  // One that left in order is no longer asked. Nor is a silent one, once its lease has lapsed.
  for (const [key, worker] of known) {
    if (heard.has(key)) continue;
    if (redis === 'unreachable') worker.isSilent = true;
    if (!worker.isSilent) known.delete(key);
  }
  for (const report of workers) {
    const earlier = (known.get(keyOf(report))?.reports ?? []).filter(
      ({ pid, uptime_ms: uptime }, index, all) =>
        pid === report.pid && uptime < report.uptime_ms && (report.uptime_ms - uptime < RATE_SPAN_MS || index === all.length - 1),
    );
    known.set(keyOf(report), { identity: report, reports: [...earlier, report], heardAt: Date.now(), isSilent: false });
  }
}

/** @param {string} node */
export function forgetSilent(node) {
  for (const [key, worker] of known) if (worker.isSilent && nodeOf(worker.identity) === node) known.delete(key);
}

/**
 * Worker by worker, so that one that starts or stops makes no spike.
 * @param {Known} worker
 * @param {'published' | 'delivered'} counter
 */
export function rateOf(worker, counter) {
  const [first, last] = [worker.reports[0], latest(worker)];
  return first === last ? 0 : (Math.max(0, last[counter] - first[counter]) * 1000) / (last.uptime_ms - first.uptime_ms);
}
