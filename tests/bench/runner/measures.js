// The ways of measuring that several loads share. Each takes a rig.
import { Crier } from '../servers/crier.js';

const LATENCY_LIMIT_MS = 250;
const TRIAL_SECONDS = 2;
const PROBE_SECONDS = 0.8;
const MOST_TRIALS = 6;
const STEP = 1.2;
const PRECISION = 1.05;

const outcome = ({ latency, serverBusy, loadBusy }, rate) => ({ rate, p99: latency.p99, serverBusy, loadBusy });

/** Deliveries a second when the publisher keeps the server saturated. Rougher than highestRate, but quick. */
export async function saturatedRate(rig, seconds, meanwhile) {
  const report = await rig.publish({ seconds, meanwhile });
  return outcome(report, report.deliveryRate);
}

/** A trial counts for what was delivered in its steady part, so a backlog that grows earns nothing. */
async function trial(rig, offered, deliveriesEach, seconds) {
  const report = await rig.publish({ rate: offered / deliveriesEach, seconds });
  return outcome(report, Math.min(offered, report.deliveryRate));
}

const higher = (a, b) => (b.rate > a.rate ? b : a);

/** Raises the offer by `factor` until the server takes less than half of the rise. */
async function climb(attempt, best, factor, seconds) {
  for (;;) {
    const from = best.rate;
    best = higher(best, await attempt(from * factor, seconds));
    if (best.rate <= (from * (1 + factor)) / 2) return best;
  }
}

/**
 * Steps up or down from `offered` to where trials stop being in time. The rate is 0 if none is. What a server
 * delivered when it was offered too much is taken as the most that it can.
 */
async function searchInTime(attempt, offered) {
  let best = { rate: 0 };
  let [tooHigh, most] = [Infinity, Infinity];
  for (let tries = 0; tries < MOST_TRIALS && offered > best.rate * PRECISION; tries++) {
    const result = await attempt(offered, TRIAL_SECONDS);
    const inTime = result.p99 < LATENCY_LIMIT_MS;
    if (inTime) best = higher(best, result);
    const fellBehind = result.rate * PRECISION < offered;
    if (!inTime || fellBehind) tooHigh = offered;
    if (fellBehind) most = result.rate;
    offered = Math.min(most, best.rate ? Math.min((best.rate + tooHigh) / 2, best.rate * STEP) : offered / STEP);
  }
  return best;
}

/**
 * The most deliveries a second at a fixed rate of publishing. crier's must have its p99 under the
 * limit; a peer's counts at any latency.
 */
export async function highestRate(rig, { quick }) {
  await rig.subscribe();
  const first = await rig.publish({ seconds: PROBE_SECONDS });
  if (!first.deliveryRate) throw new Error('nothing was delivered in the first run');
  const attempt = (offered, seconds) => trial(rig, offered, first.deliveries / first.requests, seconds);
  if (rig.server instanceof Crier && !quick) return searchInTime(attempt, first.deliveryRate);
  const peak = await climb(attempt, outcome(first, first.deliveryRate), 2, PROBE_SECONDS);
  return quick ? peak : climb(attempt, peak, STEP, TRIAL_SECONDS);
}

/** Microseconds of the server's CPU for each delivery, at `rate` events a second, after a warm-up. */
export async function cpuEachDelivery(rig, rate, { quick }) {
  await rig.subscribe();
  await rig.publish({ rate, seconds: 0.6 });
  const report = await rig.publish({ rate, seconds: quick ? 1 : 3 });
  return { cpu: (report.cpu * 1e6) / report.deliveries, p99: report.latency.p99 };
}

/** Microseconds of the server's CPU for each of the `count` things that `work` does. */
export async function cpuEach(rig, count, work) {
  return ((await rig.timed(work)).cpu * 1e6) / count;
}
