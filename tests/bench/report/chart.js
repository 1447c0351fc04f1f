// The chart of docs/performance.md: a panel of bars for each charted figure.
import { formatValue } from '../runner/figures.js';
import { SERVERS } from '../servers/index.js';

const COLUMNS = 2;
const MARGIN = 20;
const PANEL = { width: 440, heading: 44, gap: 16, label: 92, bars: 250 };
const ROW_HEIGHT = 22;
const COLOURS = { crier: '#d9480f', floor: '#dee2e6', peer: '#868e96' };

const escape = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${escape(content)}</text>`;
const bars = ({ values }) => Object.entries(values).filter(([, value]) => value !== undefined);

function panel({ load, figure }) {
  const longest = Math.max(...bars(figure).map(([, value]) => value));
  const rows = bars(figure).flatMap(([server, value], index) => {
    const y = PANEL.heading + index * ROW_HEIGHT;
    const width = Math.max(Math.round((PANEL.bars * value) / longest), 1);
    const weight = server === 'crier' ? 'font-weight="600"' : '';
    return [
      text(PANEL.label - 8, y + 12, SERVERS[server].label, `text-anchor="end" ${weight}`),
      `<rect x="${PANEL.label}" y="${y}" width="${width}" height="16" rx="2" fill="${COLOURS[server] ?? COLOURS.peer}"/>`,
      text(PANEL.label + width + 6, y + 12, formatValue(value, figure.unit), weight),
    ];
  });
  return [
    text(0, 14, `${load.name}: ${load.about}`, 'font-size="14" font-weight="600"'),
    text(0, 32, `${figure.title}; ${figure.better} is better`, 'fill="#5c636a"'),
    ...rows,
  ];
}

export function drawChart(results) {
  const charted = results.flatMap((load) =>
    (load.figures ?? []).filter((figure) => figure.charted).map((figure) => ({ load, figure })),
  );
  const groups = [];
  let top = MARGIN;
  for (let first = 0; first < charted.length; first += COLUMNS) {
    const line = charted.slice(first, first + COLUMNS);
    for (const [column, each] of line.entries()) {
      groups.push(`<g transform="translate(${MARGIN + column * PANEL.width} ${top})">`, ...panel(each), '</g>');
    }
    top += PANEL.heading + ROW_HEIGHT * Math.max(...line.map(({ figure }) => bars(figure).length)) + PANEL.gap;
  }
  const size = `width="${MARGIN + COLUMNS * PANEL.width}" height="${top}" viewBox="0 0 ${MARGIN + COLUMNS * PANEL.width} ${top}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="system-ui, sans-serif" font-size="12" fill="#212529">`,
    '<title>crier beside its peers, one core each</title>',
    '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
    ...groups,
    '</svg>\n',
  ].join('\n');
}
