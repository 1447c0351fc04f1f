// Several runs of a load, as one result.
import { figure, ratio } from './figures.js';

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The last run's result, with each value its median. One that fewer than `least` runs gave is left out. */
export function medianResult(runs, least = 1) {
  const across = (read) => {
    const values = runs.map(read).filter((value) => value !== undefined);
    return values.length >= least ? median(values) : undefined;
  };
  const eachAcross = (read) => {
    const keys = new Set(runs.flatMap((run) => Object.keys(read(run) ?? {})));
    return Object.fromEntries([...keys].map((key) => [key, across((run) => read(run)?.[key])]));
  };
  const titled = (list, title) => list.find((each) => each.title === title);

  const medianFigure = (each) => {
    const of = (run) => titled(run.figures, each.title);
    const [dividend, divisor] = ['dividend', 'divisor'].map((part) => across((run) => of(run)?.[part]));
    const values = eachAcross((run) => of(run)?.values);
    return divisor === undefined ? figure(each, values) : ratio(each, dividend, divisor);
  };
  const medianGrid = (grid) => {
    const rates = (label) => eachAcross((run) => titled(run.grids, grid.title)?.rows.find((row) => row.label === label)?.rates);
    return { ...grid, rows: grid.rows.map((row) => ({ ...row, rates: rates(row.label) })) };
  };

  const last = runs.at(-1);
  return {
    ...last,
    runs: runs.length,
    seconds: across((run) => run.seconds),
    figures: last.figures?.map(medianFigure),
    grids: last.grids?.map(medianGrid),
    failures: runs.flatMap((run) => run.failures),
  };
}
