// Proves "complete, or told" for what one subscriber saw on one channel.
//
// `seen` lists, in order of arrival, events as `{route, n}` and notices of loss as `{gap: REASON}`.
// `ledgers` has for each route the outcome of its numbers, which start at 0.

/**
 * The notice on a new connection to a channel without history. Its worker may lag behind the last
 * one, so it may also start with events that the last one had delivered.
 */
export const STARTED_OVER = { gap: 'started over' };

/** The publisher was told that it succeeded. */
export const ACCEPTED = 'accepted';
/** The publisher got an error or no answer, so the event may or may not have been published. */
export const UNCERTAIN = 'uncertain';
/** Accepted after a retry, with the store losing its data, and so the idempotency key, between. */
export const REPUBLISHED = 'republished';
/** Accepted by a node of a cluster that had to pass it on, and was killed in that instant. It is told when that returns. */
export const STRANDED = 'stranded';

function checkRoute(seen, route, ledger, { complete, toldLate, repeatedAfterGap }) {
  const mustBeComplete = complete.includes(route);
  const lastNotice = seen.findLastIndex((item) => 'gap' in item);
  const problems = [];
  let latest = -1;
  let told = false;
  let mayStepBack = false;
  const accountUpTo = (next, place) => {
    const isExcused = (outcome) => outcome === UNCERTAIN || (outcome === STRANDED && place < lastNotice);
    const missed = [];
    for (let n = latest + 1; n < next; n++) if (!isExcused(ledger[n])) missed.push(n);
    if (missed.length === 0 || (told && !mustBeComplete)) return;
    problems.push(`${route} ${missed[0]} to ${missed.at(-1)} ${told ? 'lost, though stored' : 'lost silently'}`);
  };

  for (const [place, item] of seen.entries()) {
    told ||= 'gap' in item || (toldLate.includes(route) && place < lastNotice);
    mayStepBack ||= item === STARTED_OVER || ('gap' in item && repeatedAfterGap.includes(route));
    if (item.route !== route) continue;
    if (!(item.n in ledger)) {
      problems.push(`${route} ${item.n} was never published`);
    } else if (item.n > latest || mayStepBack) {
      accountUpTo(item.n, place);
      latest = item.n;
      told = mayStepBack = false;
    } else if (item.n < latest || ledger[item.n] !== REPUBLISHED) {
      problems.push(`${route} ${item.n} came after ${latest}`);
    }
  }
  accountUpTo(ledger.length, seen.length);
  return problems;
}

export const findNeedlessGaps = (seen, allowed) =>
  seen.flatMap(({ gap }, place) => (gap && !allowed.includes(gap) ? [`a gap, ${gap}, at place ${place}`] : []));

/**
 * Every breach, in words. A notice excuses only the numbers missing at its own place: between the
 * route's events on either side of it. On the routes listed in `toldLate` it excuses earlier ones
 * too, and on those in `complete` none. It is a breach itself unless its reason is among `gaps`. Only on
 * the routes in `repeatedAfterGap` may the numbers step back after it.
 */
export function findBreaches(seen, ledgers, { complete = [], toldLate = [], repeatedAfterGap = [], gaps = [] }) {
  const losses = Object.entries(ledgers).flatMap(([route, ledger]) =>
    checkRoute(seen, route, ledger, { complete, toldLate, repeatedAfterGap }),
  );
  return [...losses, ...findNeedlessGaps(seen, gaps)];
}
