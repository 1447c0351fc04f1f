// What acks cost Redis, and what waiting for them costs while nothing happens.
import { scoped } from '../../integration/support/cleanup.js';
import { connect } from '../../integration/support/client.js';
import { serveHttp } from '../../integration/support/http.js';
import { sleep, waitFor } from '../../integration/support/wait.js';
import { atMost, figure, ratio } from '../runner/figures.js';
import { quiet, range, sum } from '../runner/machine.js';

const USERS = 500;
/** Each user gets an event every 200 ms, so that no two acks are merged. */
const RATE = 5 * USERS;
const WAIT_SECONDS = 1;
const IDLE_SECONDS = 4;
const FILL_RATE = 50000;

/** Microseconds of Redis's CPU for each event, until its wait is over. */
const redisEachEvent = (sendsAcks) => async (rig) => {
  let acked = 0;
  for (const at of range(USERS)) {
    const [client, channel] = [await connect(rig.owner, rig.server.endpoint), rig.server.channelName(at)];
    await client.signIn({ id: `u${at}` });
    await client.subscribe(channel);
    client.onMessage = ({ event, id }) => {
      acked += event === 'crier:acked';
      if (sendsAcks && id) client.send('crier:ack', { id }, channel);
    };
  }
  const publish = async (seconds) => {
    const { requests } = await rig.publish({ rate: RATE, seconds });
    await sleep(1000 * (WAIT_SECONDS + 0.5));
    return { requests };
  };
  await publish(0.4);
  const { redisCpu, requests } = await rig.timed(() => publish(3));
  if (sendsAcks && acked < requests / 2) throw new Error(`only ${acked} of ${requests} acks were stored`);
  return (sum(redisCpu) * 1e6) / requests;
};

/** For each rig, the server's and Redis's CPU together, in percent of a core. They idle at the same time. */
async function idleCpu(rigs) {
  for (const rig of rigs) {
    const { waiting } = rig.shape;
    await rig.publish({ rate: FILL_RATE, seconds: waiting / FILL_RATE });
    await waitFor(async () => (await rig.server.redis.command('ZCARD', 'crier:!due')) === waiting, 'the events to wait');
    await quiet(rig.pid);
  }
  const reports = await Promise.all(rigs.map((rig) => rig.timed(() => sleep(1000 * IDLE_SECONDS))));
  return reports.map(({ cpu, redisCpu }) => (100 * (cpu + sum(redisCpu))) / IDLE_SECONDS);
}

async function measureAll(session, webhook) {
  const shape = (route, acks) => ({ channels: USERS, users: true, history: true, route, settings: { webhook, acks } });
  const stored = await session.measure('crier', shape('http'), redisEachEvent(false), 'stored');
  const acked = await session.measure('crier', shape('http', `*=${WAIT_SECONDS}`), redisEachEvent(true), 'acked');
  const idler = (waiting) => ({ server: 'crier', part: `${waiting}-waiting`, shape: { ...shape('fcall', '*=3600'), waiting } });
  const [few, many] = await session.measureTogether([idler(100), idler(100000)], idleCpu);
  return [
    figure({ title: "Redis's CPU for a stored event", unit: 'µs' }, { crier: stored }),
    ratio({ title: 'with its ack and webhook', unit: '×', targets: [atMost(2.5)] }, acked, stored),
    figure({ title: 'idle CPU with 100 events waiting', unit: '%' }, { crier: few }),
    ratio({ title: 'with 100,000', unit: '×', targets: [atMost(1)] }, many, few),
  ];
}

export const RECEIPTS_LOAD = {
  name: 'receipts',
  about: '500 users who each acknowledge 5 events a second, published over HTTP',
  run: (session) =>
    scoped(async (owner) => {
      const backend = await serveHttp(owner, (request, response) => request.resume().on('end', () => response.end()));
      return { figures: await measureAll(session, backend.url) };
    }),
};
