// The workload of state channels: "latest, or told". Each key is set twice and then never again, so
// that no later change hides a loss.
import { dataOf } from '../support/index.js';
import { UNCERTAIN, findNeedlessGaps } from './checker.js';
import { NumberedEvents } from './numbered-events.js';
import { EVENT } from './publisher.js';
import { GAP, Subscriber } from './subscriber.js';

const keyOf = ({ route, n }) => `${route}-${n >> 1}`;

/** Keeps each channel's map as docs/state.md says. */
class StateReader extends Subscriber {
  /** By channel: `shown` and, during a snapshot, `loading`, each from key to number; and `since`. */
  states = {};

  since(channel) {
    return this.states?.[channel]?.since;
  }

  note(message) {
    const { event, channel, id, key } = message;
    if (!channel) return;
    const state = (this.states[channel] ??= { shown: new Map() });
    if (event === 'crier:snapshot') state.loading = new Map();
    if (event === 'crier:synced') Object.assign(state, { shown: state.loading, loading: null, since: id });
    if (event === GAP) this.seen[channel].push({ gap: dataOf(message).reason, time: Date.now() });
    if (event !== EVENT) return;
    (state.loading ?? state.shown).set(key, dataOf(message).n);
    this.seen[channel].push(dataOf(message));
    if (!state.loading && Number(id) > Number(state.since)) state.since = id;
  }

  noteClosed() {}
}

function findStepsBack(seen) {
  const latest = new Map();
  return seen.flatMap((item) => {
    if (item.gap) latest.clear();
    const before = item.gap ? undefined : latest.get(keyOf(item));
    if (!item.gap) latest.set(keyOf(item), item.n);
    return item.n < before ? [`${item.route} ${item.n} came after ${before}`] : [];
  });
}

export class NumberedStates extends NumberedEvents {
  static settings = { state: 'state*' };
  name = 'states';
  stems = ['state'];
  keyOf = keyOf;

  newSubscribers(owner, site, channels) {
    return ['websocket', 'sse', 'poll'].map((transport) => new StateReader(owner, site, transport, channels));
  }

  /** A change that the map lacks is excused by a gap that came after it was sent. */
  findBreaches({ seen, states }, { channel, ledgers, times }, { complete = [], gaps }) {
    const { shown, loading } = states[channel];
    const toldAt = seen[channel].findLast(({ gap }) => gap)?.time ?? 0;
    const losses = Object.entries(ledgers).flatMap(([route, ledger]) => {
      const isLost = (outcome, n) => outcome !== UNCERTAIN && !(shown.get(keyOf({ route, n })) >= n);
      const n = ledger.findIndex((outcome, n) => isLost(outcome, n) && (complete.includes(route) || times[route][n] > toldAt));
      return n < 0 ? [] : [`${route} ${n} lost${times[route][n] > toldAt ? ' silently' : ', though stored'}`];
    });
    const unfinished = loading ? ['a snapshot never ended'] : [];
    return [...unfinished, ...losses, ...findStepsBack(seen[channel]), ...findNeedlessGaps(seen[channel], gaps)];
  }
}
