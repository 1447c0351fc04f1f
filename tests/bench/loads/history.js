// Storing events and resuming from them.
import { waitFor } from '../../integration/support/wait.js';
import { atLeast, atMost } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { sum } from '../runner/machine.js';
import { highestRate } from '../runner/measures.js';
import { SUBSCRIBED, pusherMessage } from '../runner/wire.js';
import { rateFigure } from './fan-out.js';

const MISSED_EVENTS = 100;
const RESUMING = 10000;

const storedBy = (route, label) => ({
  part: route,
  shape: { subscribers: 100, channels: 100, history: true, route },
  measure: highestRate,
  figures: [rateFigure(`events stored and delivered, by ${label}`, [atLeast(30000)])],
});

/** Redis counts the commands that scripts call too. */
async function calls(redis, commands) {
  const statistics = await redis.command('INFO', 'commandstats');
  return sum([...statistics.matchAll(`cmdstat_(?:${commands}):calls=(\\d+)`)].map(([, count]) => Number(count)));
}

const listReads = (redis) => calls(redis, 'lrange');

async function resumeTogether(rig) {
  const { redis } = rig.server;
  const since = await redis.command('FCALL', 'crier_publish', 1, 'crier:c0', 'the last event seen');
  await rig.publish({ rate: 1000, seconds: MISSED_EVENTS / 1000 });
  await waitFor(async () => (await calls(redis, 'rpush')) > MISSED_EVENTS, 'the events to be stored');

  const readsBefore = await listReads(redis);
  const messages = [pusherMessage('subscribe', { channel: 'c0', since })];
  const opened = await rig.server.greet(rig.generator, RESUMING, rig.subscribers());
  const items = opened.connections.map((to) => ({ to, messages }));
  const resumed = await rig.timed(() =>
    rig.generator.send({ items, reply: SUBSCRIBED, window: RESUMING, events: MISSED_EVENTS }),
  );
  return { seconds: opened.seconds + resumed.seconds, reads: (await listReads(redis)) - readsBefore };
}

export const HISTORY_LOADS = [
  load(
    'stored',
    '100 history channels of 1 subscriber, one Redis',
    storedBy('fcall', 'FCALL'),
    storedBy('publish', 'PUBLISH'),
  ),
  load('resume', '10,000 reconnect together, each 100 events behind', {
    shape: { subscribers: RESUMING, history: true, route: 'fcall' },
    measure: resumeTogether,
    figures: [
      { key: 'seconds', title: 'all connected and caught up in', unit: 's', targets: [atMost(3)] },
      { key: 'reads', title: 'reads of the list', unit: '', targets: [atMost(RESUMING / 10)] },
    ],
  }),
];
