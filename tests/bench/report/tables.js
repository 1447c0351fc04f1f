// Results as rows of text, for the terminal and for Markdown.
import { formatCell, formatTarget, formatValue, verdict } from '../runner/figures.js';
import { SERVERS } from '../servers/index.js';

const isMeasured = (figure, server) => figure.values[server] !== undefined;

/** A heading and a row for each figure, with a column for each server that has a value, and the targets last. */
export function figureRows(figures) {
  const servers = Object.keys(SERVERS).filter((server) => figures.some((figure) => isMeasured(figure, server)));
  const rows = figures.map((figure) => [
    figure.title,
    ...servers.map((server) => formatCell(figure, server)),
    figure.targets.map((target) => `${formatTarget(figure, target)}: ${verdict(figure, target)}`).join('; '),
  ]);
  return [['Measure', ...servers.map((server) => SERVERS[server].label), 'Target'], ...rows];
}

export function gridRows({ title, columns, rows }) {
  const cells = (rates) =>
    columns.map((column) => (rates[column] === undefined ? '' : formatValue(rates[column], '/s')));
  const measured = rows.filter(({ rates }) => Object.values(rates).some((rate) => rate !== undefined));
  return [[title, ...columns], ...measured.map(({ label, rates }) => [label, ...cells(rates)])];
}

export function terminalTable(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return rows
    .map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column])).join('   ')}`.trimEnd())
    .join('\n');
}

export function markdownTable([heading, ...rows]) {
  const line = (cells) => `| ${cells.join(' | ')} |`;
  return [line(heading), `|${'---|'.repeat(heading.length)}`, ...rows.map(line)].join('\n');
}
