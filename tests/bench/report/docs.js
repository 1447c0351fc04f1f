// Rewrites the measured parts of docs/performance.md and README.md, and the chart.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../integration/support/crier.js';
import { figuresOf, formatValue, leaders } from '../runner/figures.js';
import { describeMachine } from '../runner/machine.js';
import { SERVERS } from '../servers/index.js';
import { drawChart } from './chart.js';
import { figureRows, gridRows, markdownTable } from './tables.js';

const PAGES = ['docs/performance.md', 'README.md'];
const CHART = 'docs/performance.svg';
const HEADLINE_SERVERS = ['crier', 'uwebsockets', 'nchan'];

const hasPeer = ({ figures }) => figures.some(({ values }) => Object.keys(values).some((server) => server !== 'crier'));

function loadTable(results) {
  const figures = results.flatMap((load) => load.figures);
  const names = results.flatMap((load) =>
    load.figures.map((_, index) => (index ? '' : `\`${load.name}\`: ${load.about}`)),
  );
  const rows = figureRows(figures).map((row) => row.slice(0, -1));
  return markdownTable(rows.map((row, index) => [index ? names[index - 1] : 'Load', ...row]));
}

function trailing(name, figure) {
  const value = (server) => formatValue(figure.values[server], figure.unit);
  const rivals = leaders(figure).filter(({ server }) => server !== 'floor');
  const ahead = rivals.map(({ server }) => `${SERVERS[server].label} ${value(server)}`);
  return ahead.length ? [`- \`${name}\`, ${figure.title}: ${ahead.join(', ')}, crier ${value('crier')}.`] : [];
}

/** The README's: a row for each figure that has a `headline`. */
function headlineTable(results) {
  const row = ({ headline, values, unit }) => [
    headline,
    ...HEADLINE_SERVERS.map((server) => (values[server] === undefined ? '' : formatValue(values[server], unit))),
  ];
  const figures = results.flatMap((load) => load.figures).filter(({ headline }) => headline);
  return markdownTable([['', ...HEADLINE_SERVERS.map((server) => SERVERS[server].label)], ...figures.map(row)]);
}

function sections(results) {
  const withFigures = results.filter(({ figures }) => figures);
  const behind = results.flatMap((result) => figuresOf(result).flatMap((figure) => trailing(result.name, figure)));
  const failures = results
    .flatMap((load) => load.failures)
    .map((failure) => `- Failed: \`${failure.split('\n')[0].replaceAll('`', "'")}\``);
  const versions = Object.values(SERVERS)
    .filter((server) => server.version && (server !== SERVERS.baseline || server.binary))
    .map((server) => `${server.label} ${server.version()}`);
  const runs = results.map((result) => result.runs);
  const count = `${Math.min(...runs)}${new Set(runs).size > 1 ? ' or more' : ''}`;
  return {
    machine: `Medians of ${count} runs on ${describeMachine()}, with ${versions.join(', ')}.`,
    headline: headlineTable(withFigures),
    peers: loadTable(withFigures.filter(hasPeer)),
    alone: loadTable(withFigures.filter((load) => !hasPeer(load))),
    matrix: results.flatMap(({ grids = [] }) => grids.map((grid) => markdownTable(gridRows(grid)))).join('\n\n'),
    behind: [...behind, ...failures].join('\n') || 'No peer led on any load.',
  };
}

/** Each section replaces what is between `<!-- bench:NAME -->` and the next `<!-- /bench -->`. */
export function writeDocs(results) {
  const texts = sections(results);
  const marked = /(<!-- bench:(\w+) -->)[^]*?(<!-- \/bench -->)/g;
  const fill = (_, start, name, end) => `${start}\n${texts[name]}\n${end}`;
  for (const page of PAGES.map((name) => join(ROOT, name))) writeFileSync(page, readFileSync(page, 'utf8').replace(marked, fill));
  writeFileSync(join(ROOT, CHART), drawChart(results));
}
