// The fault tests are only as good as their checker.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ACCEPTED, REPUBLISHED, STARTED_OVER, STRANDED, UNCERTAIN, findBreaches } from './checker.js';
import { clientDrops } from './faults.js';
import { NumberedEvents } from './numbered-events.js';
import { EMBEDDED } from './site.js';
import { runTrial } from './trial.js';
import { SEED, range } from '../support/index.js';

const TOLD = { gap: 'history_lost' };

const accepted = (count) => range(count).map(() => ACCEPTED);

const check = (numbers, ledger = accepted(4), promised = { gaps: [TOLD.gap] }) =>
  findBreaches(
    numbers.map((n) => (Number.isInteger(n) ? { route: 'http', n } : n)),
    { http: ledger },
    promised,
  );

test('a gap excuses a loss at its own place only', () => {
  assert.deepEqual(check([0, 1, 2, 3]), []);
  assert.deepEqual(check([0, TOLD, 3]), []);
  assert.deepEqual(check([TOLD, 1, 2, TOLD]), []);
  assert.deepEqual(check([TOLD, 0, 3]), ['http 1 to 2 lost silently']);
  assert.deepEqual(check([0, 3, TOLD]), ['http 1 to 2 lost silently']);
  assert.deepEqual(check([1, 2]), ['http 0 to 0 lost silently', 'http 3 to 3 lost silently']);
});

test('where a gap may come late, it must still come', () => {
  const late = { toldLate: ['http'], gaps: [TOLD.gap] };
  assert.deepEqual(check([0, 2, TOLD, 3], accepted(4), late), []);
  assert.deepEqual(check([TOLD, 0, 2, 3], accepted(4), late), ['http 1 to 1 lost silently']);
});

test('no gap excuses a repeat, a swap or an invention', () => {
  assert.deepEqual(check([0, 1, TOLD, 1, 2, 3]), ['http 1 came after 1']);
  assert.deepEqual(check([0, TOLD, 2, 1, 3]), ['http 1 came after 2']);
  assert.deepEqual(check([0, 1, 2, 3, TOLD, 4]), ['http 4 was never published']);
});

test('where a gap may be followed by a repeat, nothing else may', () => {
  const promised = { repeatedAfterGap: ['http'], gaps: [TOLD.gap] };
  assert.deepEqual(check([0, 1, 2, TOLD, 1, 2, 3], accepted(4), promised), []);
  assert.deepEqual(check([0, TOLD, 1, 2, 2, 3], accepted(4), promised), ['http 2 came after 2']);
});

test('only an event whose publisher had no answer may be missing or come twice', () => {
  assert.deepEqual(check([0, 2], [ACCEPTED, UNCERTAIN, ACCEPTED]), []);
  assert.deepEqual(check([0, 0, 1], [REPUBLISHED, ACCEPTED]), []);
  assert.deepEqual(check([1], [REPUBLISHED, ACCEPTED]), ['http 0 to 0 lost silently']);
});

test('only a channel without history may start over, and only on a new connection', () => {
  const plain = { gaps: [STARTED_OVER.gap] };
  assert.deepEqual(check([0, 1, 2, STARTED_OVER, 1, 2, 3], accepted(4), plain), []);
  assert.deepEqual(check([0, 1, STARTED_OVER, 2, 1, 3], accepted(4), plain), ['http 1 came after 2']);
  assert.deepEqual(check([0, 1, STARTED_OVER, 2, 3]), ['a gap, started over, at place 2']);
});

test('a stranded event may be told late, but must be told, and excuses no other', () => {
  const ledger = [ACCEPTED, STRANDED, ACCEPTED, ACCEPTED];
  const told = { gaps: [TOLD.gap] };
  assert.deepEqual(check([0, 2, TOLD, 3], ledger, told), []);
  assert.deepEqual(check([TOLD, 0, 2, 3], ledger, told), ['http 1 to 1 lost silently']);
  assert.deepEqual(check([0, 3, TOLD], ledger, told), ['http 2 to 2 lost silently']);
});

test('a stronger promise accepts no excuse', () => {
  const stored = { complete: ['http'], gaps: [TOLD.gap] };
  assert.deepEqual(check([0, TOLD, 3], accepted(4), stored), ['http 1 to 2 lost, though stored']);
});

test('a gap is a breach unless its reason is allowed, though nothing is missing', () => {
  for (const gaps of [[], ['not_recorded']]) {
    assert.deepEqual(check([0, TOLD, 1], accepted(2), { gaps }), ['a gap, history_lost, at place 1']);
  }
});

test('a loss or a gap planted anywhere in a real trial is caught', async (t) => {
  const trial = await runTrial(t, EMBEDDED, [clientDrops], SEED, [NumberedEvents]);
  for (const { transport, seen } of trial.subscribers) {
    for (const [place, event] of [...seen.stored.entries()]) {
      seen.stored.splice(place, 1);
      assert.deepEqual(trial.breaches(), [`${transport} on stored: http ${event.n} to ${event.n} lost silently`]);
      seen.stored.splice(place, 0, TOLD, event);
      assert.deepEqual(trial.breaches(), [`${transport} on stored: a gap, history_lost, at place ${place}`]);
      seen.stored.splice(place, 1);
    }
  }
});
