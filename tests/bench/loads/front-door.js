// What HTTP and compression cost.
import { atLeast, atMost } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { range } from '../runner/machine.js';
import { cpuEach } from '../runner/measures.js';
import { get } from '../runner/wire.js';
import { FLAT } from './connections.js';
import { HOT, rateFigure } from './fan-out.js';

const ONE_SHOTS = 4000;
/** So many different events that none comes twice within deflate's window. */
const JSON_EVENTS = { ...HOT, size: 1024, isVaried: true, streamsEach: 128 };

async function cpuEachOneShot(rig) {
  const items = range(ONE_SHOTS, () => ({ request: get('/healthz', 'Connection: close\r\n') }));
  const cost = () => cpuEach(rig, ONE_SHOTS, () => rig.server.open(rig.generator, 'one-shot', items, { window: 16 }));
  await cost();
  const alone = await cost();
  await rig.subscribe();
  const crowded = await cost();
  return { alone, crowded, growth: crowded / alone };
}

async function compressedRate(rig) {
  await rig.subscribe();
  const { deliveryRate, bytes, deliveries, cpu } = await rig.publish({ seconds: 3 });
  const bytesEach = bytes / deliveries;
  return { rate: deliveryRate, cpu: (cpu * 1e6) / deliveries, share: (100 * bytesEach) / rig.shape.size };
}

export const FRONT_DOOR_LOADS = [
  load('one-shot', '4,000 requests, each on a new socket', {
    shape: { subscribers: 18000, broker: 'memory' },
    measure: cpuEachOneShot,
    figures: [
      { key: 'alone', title: 'CPU a request', unit: 'µs', better: 'lower' },
      { key: 'crowded', title: 'with 18,000 WebSockets open', unit: 'µs', better: 'lower' },
      { key: 'growth', title: 'the second against the first', unit: '×', targets: [atMost(FLAT)] },
    ],
  }),
  load('compression', 'hot, with varied JSON events of 1 KB and permessage-deflate; 1 subscriber in 50 inflates', {
    servers: ['crier', 'uwebsockets'],
    // One core cannot inflate as fast as a server can send what it has compressed once.
    shape: { ...JSON_EVENTS, compression: true, checkingOneIn: 50 },
    measure: compressedRate,
    figures: [
      rateFigure('deliveries', [atLeast(3, 'uwebsockets')]),
      { key: 'cpu', title: 'CPU a delivery', unit: 'µs', better: 'lower' },
      { key: 'share', title: "bytes sent, of the events' own", unit: '%', better: 'lower', targets: [atMost(33.3)] },
    ],
  }),
];
