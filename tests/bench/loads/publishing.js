// Taking events in over HTTP.
import { atLeast, figure } from '../runner/figures.js';
import { saturatedRate } from '../runner/measures.js';
import { rateFigure } from './fan-out.js';

const SHAPE = { subscribers: 32, channels: 32, broker: 'memory' };

async function eventRate(rig) {
  await rig.subscribe();
  return saturatedRate(rig, 2);
}

export const PUBLISHING_LOADS = [
  {
    name: 'http',
    about: '32 channels, each with 1 keep-alive publisher and 1 subscriber; embedded broker',
    async run(session) {
      const [single] = await session.compare({
        part: 'single',
        servers: ['crier', 'uwebsockets', 'nchan'],
        shape: { ...SHAPE, route: 'http' },
        measure: eventRate,
        figures: [rateFigure('events, one a request', [atLeast(1, 'nchan')])],
      });
      const batched = await session.measure('crier', { ...SHAPE, route: 'batch' }, eventRate, 'batch');
      const batches = rateFigure('events, ten a request to crier', [atLeast(5, 'nchan')]);
      return { figures: [single, figure(batches, { ...single.values, crier: batched?.rate })] };
    },
  },
];
