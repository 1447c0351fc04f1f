// A figure is one measure of one load, with a value for each server, and its targets.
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

// A target takes a figure and gives `{text, met}`; `met` is undefined if a value that it needs is missing.
const bound =
  (sign, holds) =>
  (limit, peer) =>
  ({ values, unit }) => {
    const threshold = peer ? limit * values[peer] : limit;
    return {
      text: `${sign} ${peer ? `${limit}× ${SERVERS[peer].label}` : formatValue(limit, unit)}`,
      met: Number.isNaN(threshold + values.crier) ? undefined : holds(values.crier, threshold),
    };
  };

/** With a `peer`, `limit` is a multiple of that server's value. */
export const atLeast = bound('≥', (value, threshold) => value >= threshold);
export const atMost = bound('≤', (value, threshold) => value <= threshold);

export const verdict = ({ met }) => ({ true: 'met', false: 'missed', undefined: 'not measured' })[met];

/** `better` is 'higher' or 'lower', or absent for a figure that only gives context. */
export function figure({ targets = [], ...rest }, values) {
  return { ...rest, values, targets: targets.map((target) => target({ values, unit: rest.unit })) };
}

/** The servers whose value beats crier's. The floor is no rival. */
export function leaders({ values, better }) {
  const sign = { higher: 1, lower: -1 }[better];
  return Object.keys(values).filter((server) => server !== 'floor' && sign * (values[server] - values.crier) > 0);
}
