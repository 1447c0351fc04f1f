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
        figures: [
          {
            ...rateFigure('events, one a request', [atLeast(1, 'nchan'), atLeast(1.25, 'uwebsockets')]),
            headline: 'HTTP publishes, one event a request',
          },
        ],
      });
      // The peers' figures stay those of one request at a time.
      const variant = async (part, shape, title, target) => {
        const outcome = await session.measure('crier', { ...SHAPE, ...shape }, eventRate, part);
        return figure(rateFigure(title, [target]), { ...single.values, crier: outcome?.rate });
      };
      const inFlight = { route: 'http', pipeline: 16 };
      return {
        figures: [
          single,
          await variant('pipelined', inFlight, 'the same, pipelined 16 deep to crier', atLeast(3, 'uwebsockets')),
          await variant('http2', { ...inFlight, http2: true }, 'the same, 16 at a time over HTTP/2 to crier', atLeast(3, 'uwebsockets')),
          await variant('batch', { route: 'batch' }, 'events, ten a request to crier', atLeast(5, 'nchan')),
        ],
      };
    },
  },
];
