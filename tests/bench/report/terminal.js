// What the benchmark prints.
import { figuresOf, formatTarget, formatValue, leaders, verdict } from '../runner/figures.js';
import { SERVERS } from '../servers/index.js';
import { figureRows, gridRows, terminalTable } from './tables.js';

export function loadReport({ name, about, figures, grids, failures, seconds, beside, runs }) {
  const tables = (figures ? [figureRows(figures)] : grids.map(gridRows)).filter((rows) => rows.length > 1);
  const time = `${Math.round(seconds)} s${beside ? `, while ${beside} waited` : ''}`;
  return [
    `${name}: ${about}`,
    tables.map(terminalTable).join('\n\n'),
    ...failures.map((failure) => `  FAILED ${failure}`),
    `  (${runs > 1 ? `median of ${runs} runs of ` : ''}${time})\n`,
  ].join('\n');
}

const section = (heading, rows) => (rows.length > 0 ? [`${heading}:\n${terminalTable(rows)}\n`] : []);

/** The targets, and then each gap to a peer, the baseline or the floor. */
export function summary(results) {
  const all = results.flatMap((result) => figuresOf(result).map((figure) => ({ ...figure, name: `${result.name}: ${figure.title}` })));
  const valueOf = (figure, server) => `${SERVERS[server].label} ${formatValue(figure.values[server], figure.unit)}`;
  const judged = (outcome) =>
    all.flatMap((figure) => figure.targets.filter((target) => verdict(figure, target) === outcome).map((target) => [figure, target]));
  const missed = judged('missed').map(([figure, target]) => [
    figure.name,
    valueOf(figure, 'crier'),
    formatTarget(figure, target),
    target.peer ? valueOf(figure, target.peer) : '',
  ]);
  const gaps = all
    .flatMap((figure) => leaders(figure).map((leader) => ({ figure, ...leader })))
    .sort((a, b) => b.factor - a.factor)
    .map(({ figure, server, factor }) => [formatValue(factor, '×'), figure.name, valueOf(figure, 'crier'), valueOf(figure, server)]);
  const failures = results.flatMap((result) => result.failures).length;
  return [
    ...section('Missed targets', missed),
    ...section('Gaps to the peers and the floor, worst first', gaps),
    `Targets met: ${judged('met').length}; missed: ${missed.length}. Failed measurements: ${failures}.`,
  ].join('\n');
}
