// The delay of one event to an idle server. How slowly an idle virtual core wakes changes from one second to the
// next by more than the servers differ, so they are all up together and take turns, an event at a time.
import { seededRandom } from '../../integration/support/random.js';
import { atMost, figure } from '../runner/figures.js';
import { range, sum } from '../runner/machine.js';
import { median } from '../runner/medians.js';

const ROUTES = [
  { route: 'client', from: 'a WebSocket', broker: 'memory', servers: ['crier', 'baseline', 'uwebsockets', 'nchan', 'floor'] },
  { route: 'http', from: 'HTTP', broker: 'memory', servers: ['crier', 'uwebsockets', 'nchan'] },
  { route: 'publish', from: 'Redis', broker: 'redis', servers: ['crier', 'uwebsockets'] },
];
const EVENTS = 600;
const BLOCKS = 10;
/** Student's t for 95% and that many blocks. */
const T_95 = 2.26;

/** Microseconds for each event, for each rig. The order changes with every turn, so that none always follows the same one. */
async function delays(rigs, { quick }) {
  for (const rig of rigs) {
    await rig.subscribe();
    await rig.publish({ rate: 5000, seconds: 0.3 });
  }
  const random = seededRandom();
  const samples = rigs.map(() => []);
  for (let turn = 0; turn < (quick ? EVENTS / 6 : EVENTS); turn++) {
    for (const waiting = range(rigs.length); waiting.length > 0; ) {
      const [next] = waiting.splice(random.int(0, waiting.length - 1), 1);
      samples[next].push(1000 * (await rigs[next].publishOne()).latency.max);
    }
  }
  return samples;
}

/** The margin of error of the difference between two medians, from how it varies between parts of the run. */
function margin(ours, theirs) {
  const size = ours.length / BLOCKS;
  const block = (samples, at) => median(samples.slice(at * size, (at + 1) * size));
  const differences = range(BLOCKS, (at) => block(ours, at) - block(theirs, at));
  const mean = sum(differences) / BLOCKS;
  return T_95 * Math.sqrt(sum(differences.map((each) => (each - mean) ** 2)) / (BLOCKS - 1) / BLOCKS);
}

export const LATENCY_LOAD = {
  name: 'latency',
  about: '1 subscriber; one event at a time to an idle server',
  async run(session) {
    const subjects = ROUTES.flatMap(({ route, broker, servers }) =>
      servers.map((server) => ({ server, part: route, shape: { subscribers: 1, route, broker } })),
    );
    const outcomes = await session.measureTogether(subjects, delays);
    const samples = (route, server) => outcomes[subjects.findIndex((each) => each.part === route && each.server === server)];
    const medians = ROUTES.map(({ route, from, servers }) =>
      figure(
        { title: `median from ${from}`, unit: 'µs', better: 'lower', targets: [atMost(1, 'uwebsockets')] },
        Object.fromEntries(servers.map((server) => [server, samples(route, server) && median(samples(route, server))])),
      ),
    );
    const margins = ROUTES.map(({ route }) => [samples(route, 'crier'), samples(route, 'uwebsockets')])
      .filter((pair) => pair.every(Boolean))
      .map((pair) => margin(...pair));
    const title = "margin of error (95%) of one run's difference from uWebSockets, at most";
    return { figures: [...medians, figure({ title, unit: 'µs' }, { crier: margins.length ? Math.max(...margins) : undefined })] };
  },
};
