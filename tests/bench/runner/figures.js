// A figure is one measure of one load, with a value for each server, and its targets. It is plain
// data, so that a run can be saved and its targets judged later, on the medians of several.
import { SERVERS } from '../servers/index.js';

const threeDigits = (value) => Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 4 });

export function formatValue(value, unit) {
  if (unit === '/s') return value >= 1e6 ? `${threeDigits(value / 1e6)} M/s` : `${threeDigits(value)}/s`;
  return `${threeDigits(value)}${unit && !'%×'.includes(unit) ? ' ' : ''}${unit}`;
}

/** A peer's value, and crier's as a multiple of it. */
export function formatCell({ values, unit, better }, server) {
  if (values[server] === undefined) return '';
  const compares = better && server !== 'crier' && values.crier !== undefined && values[server] > 0;
  return formatValue(values[server], unit) + (compares ? ` (${formatValue(values.crier / values[server], '×')})` : '');
}

/** With a `peer`, `limit` is a multiple of that server's value. */
export const atLeast = (limit, peer) => ({ sign: '≥', limit, peer });
export const atMost = (limit, peer) => ({ sign: '≤', limit, peer });

export function verdict({ values }, { sign, limit, peer }) {
  const excess = values.crier - (peer ? limit * values[peer] : limit);
  if (Number.isNaN(excess)) return 'not measured';
  return (sign === '≥' ? excess >= 0 : excess <= 0) ? 'met' : 'missed';
}

export const formatTarget = ({ unit }, { sign, limit, peer }) =>
  `${sign} ${peer ? `${limit}× ${SERVERS[peer].label}` : formatValue(limit, unit)}`;

/** `better` is 'higher' or 'lower', or absent for a figure that only gives context. */
export function figure({ targets = [], ...rest }, values) {
  const measured = Object.entries(values).filter(([, value]) => value !== undefined);
  return { ...rest, targets, values: Object.fromEntries(measured) };
}

/** One measurement of crier against another, in '×' or '%'. It keeps both, to be taken again from their medians. */
export function ratio(description, dividend, divisor) {
  const crier = ((description.unit === '%' ? 100 : 1) * dividend) / divisor;
  return figure({ ...description, dividend, divisor }, { crier: Number.isFinite(crier) ? crier : undefined });
}

/** Each server whose value beats crier's, with the `factor` by which it does. */
export function leaders({ values, better }) {
  const factor = (value) => ({ higher: value / values.crier, lower: values.crier / value })[better];
  return Object.entries(values)
    .map(([server, value]) => ({ server, factor: factor(value) }))
    .filter((leader) => leader.factor > 1);
}

/** A load's figures. In a grid they are the cells of each row that names other rows as its `rivals`. */
export function figuresOf({ figures, grids }) {
  const ofRow = ({ title, columns, rows }, row) =>
    columns.map((column) => {
      const compared = rows.filter((other) => other === row || row.rivals.includes(other.label));
      return figure(
        { title: `${title}, ${row.label}, ${column}`, unit: '/s', better: 'higher', targets: row.targets?.[column] },
        Object.fromEntries(compared.map(({ server, rates }) => [server, rates[column]])),
      );
    });
  return figures ?? grids.flatMap((grid) => grid.rows.filter(({ rivals }) => rivals).flatMap((row) => ofRow(grid, row)));
}
