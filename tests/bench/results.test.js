// From single runs to what is published: medians, verdicts and ranks.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../integration/support/cleanup.js';
import { summary } from './report/terminal.js';
import { atLeast, figure, ratio, verdict } from './runner/figures.js';
import { medianResult } from './runner/medians.js';
import { runRound } from './runner/round.js';
import { SavedRuns } from './runner/saved.js';

const RATE = { title: 'rate', unit: '/s', better: 'higher' };
const run = (members) => JSON.parse(JSON.stringify({ name: 'load', failures: [], seconds: 1, ...members }));
const mediansOf = (figures, least) => medianResult(figures.map((each) => run({ figures: [each] })), least).figures[0];
const grid = (crier, floor) => ({
  title: 'grid',
  columns: ['cell'],
  rows: [
    { label: 'ours', server: 'crier', rivals: ['theirs'], rates: { cell: crier } },
    { label: 'theirs', server: 'floor', rates: { cell: floor } },
  ],
});

test("a target is judged on each server's median", () => {
  const targets = [atLeast(2, 'nchan')];
  const pairs = [[100, 9], [20, 10], [19, 40]];
  const median = mediansOf(pairs.map(([crier, nchan]) => figure({ ...RATE, targets }, { crier, nchan })));
  assert.deepEqual(median.values, { crier: 20, nchan: 10 });
  assert.equal(verdict(median, median.targets[0]), 'met');
  assert.equal(verdict(median, atLeast(2.1, 'nchan')), 'missed');
  assert.equal(verdict(median, atLeast(1, 'floor')), 'not measured');
});

test('a ratio is that of the medians', () => {
  const pairs = [[1, 8], [2, 1], [9, 4]];
  assert.equal(mediansOf(pairs.map((pair) => ratio({ title: 'share', unit: '%' }, ...pair))).values.crier, 50);
});

test('a value that too few runs gave is left out', () => {
  const figures = [1, 2, undefined].map((nchan) => figure(RATE, { crier: 5, nchan }));
  assert.deepEqual(mediansOf(figures, 3).values, { crier: 5 });
});

test("a grid's cells are medians, and every run's failures are kept", () => {
  const runs = [3, 9, 1].map((rate) => run({ grids: [grid(rate, 2 * rate)], failures: rate === 9 ? ['lost'] : [] }));
  const { grids, failures } = medianResult(runs, 3);
  assert.deepEqual(grids[0].rows.map(({ rates }) => rates.cell), [3, 6]);
  assert.deepEqual(failures, ['lost']);
});

test('gaps are ranked worst first, and a lead is no gap', () => {
  const cost = figure({ title: 'cost', unit: 'µs', better: 'lower' }, { crier: 6, nchan: 2, floor: 12 });
  const results = [run({ figures: [figure(RATE, { crier: 2, nchan: 3 }), cost] }), run({ grids: [grid(1, 2)] })];
  assert.deepEqual(summary(results).match(/[\d.]+× +load: \w+/g).map((line) => line.split(/ +/).join(' ')), [
    '3× load: cost',
    '2× load: grid',
    '1.5× load: rate',
  ]);
});

test('saved runs of different builds are never mixed', (t) => {
  const folder = temporaryFolder(t);
  const savedBy = (build) => {
    writeFileSync(join(folder, 'crier'), build);
    return new SavedRuns(folder, [join(folder, 'crier')]);
  };
  const add = (build, ...times) => times.forEach((seconds) => savedBy(build).add(run({ seconds })));
  const enough = (least) => savedBy('new').enough('load', least).map(({ seconds }) => seconds);
  add('old', 1, 2, 3);
  add('new', 4, 5);
  assert.deepEqual([enough(2), enough(3), enough(4)], [[4, 5], [1, 2, 3], []]);
});

test('a load runs beside another only once that waits, and nothing else does', async () => {
  const log = [];
  const load = (name, meanwhile) => ({
    name,
    meanwhile,
    async run({ options }) {
      log.push(`${name} starts`);
      await new Promise(setImmediate);
      if (meanwhile) log.push(`${name} waits`);
      options.startWaiting();
      await new Promise(setImmediate);
      return { figures: [] };
    },
  });
  await runRound([load('guest'), load('host', ['guest']), load('last')], 0, {}, ({ name }) => log.push(`${name} ends`));
  assert.deepEqual(log, ['host starts', 'host waits', 'guest starts', 'host ends', 'guest ends', 'last starts', 'last ends']);
});
