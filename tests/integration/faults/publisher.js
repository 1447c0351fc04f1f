// Backends that publish numbered events, each route one at a time, and note what became of them.
import { randomUUID } from 'node:crypto';
import { defer, sleep } from '../support/index.js';
import { ACCEPTED, REPUBLISHED, STRANDED, UNCERTAIN } from './checker.js';

export const EVENT = 'numbered';

const RETRY_MS = 30;
const BUS_DELAY_MS = 250;

export const fcall = (redis, channel, event, data = '', extra = {}) =>
  redis.command('FCALL', 'crier_publish', 1, `crier:${channel}`, JSON.stringify({ event, data, ...extra }));

const outcomeOf = (reply) =>
  reply.then(
    () => ACCEPTED,
    () => UNCERTAIN,
  );

const plainPublish = (redis, channel, fields) =>
  outcomeOf(redis.command('PUBLISH', `crier:${channel}`, JSON.stringify({ event: EVENT, ...fields })));

/** Each sends one event, of these `fields`, to a site (see site.js) and resolves to its outcome. */
const routes = {
  publish: (site, channel, fields) => plainPublish(site.shards?.entryFor(channel) ?? site.redis, channel, fields),
  /** A plain PUBLISH that has to cross a cluster's bus. */
  bus: (site, channel, fields) => plainPublish(site.shards.thirdMaster, channel, fields),
  fcall: (site, channel, { data, ...extra }) => outcomeOf(fcall(site.redis, channel, EVENT, data, extra)),
  async http(site, channel, fields) {
    const headers = { 'idempotency-key': randomUUID() };
    const lossesBefore = site.lossesEnded;
    for (let attempt = 0; !site.closed; attempt++) {
      const response = await site
        .entry()
        .api('/events', { channel, name: EVENT, ...fields }, headers)
        .catch(() => null);
      if (response?.status === 200) return attempt > 0 && site.lossesBegun > lossesBefore ? REPUBLISHED : ACCEPTED;
      await sleep(RETRY_MS);
    }
    return UNCERTAIN;
  },
};

export const ROUTES = Object.keys(routes);

const routesOf = (site) => (site.redis ? ROUTES.filter((route) => route !== 'bus' || site.shards) : ['http']);

export class Publisher {
  /** By route, as the checker takes them. */
  ledgers = {};
  /** By route, when each number was first sent. */
  times = {};
  #running = true;
  #loops;

  /** `keyOf({route, n})` gives an event's key, on a state channel. */
  constructor(owner, site, channel, random, keyOf = () => undefined) {
    this.channel = channel;
    this.#loops = routesOf(site).map(async (route) => {
      const ledger = (this.ledgers[route] = []);
      this.times[route] = [];
      while (this.#running) {
        this.times[route].push(Date.now());
        const n = ledger.push(UNCERTAIN) - 1;
        ledger[n] = await routes[route](site, channel, { data: { route, n }, key: keyOf({ route, n }) });
        // Bursts put several events in flight when a fault strikes.
        if (ledger[n] === UNCERTAIN || random.chance(0.5)) await sleep(random.int(20, 140));
      }
    });
    defer(owner, () => (this.#running = false));
  }

  /** The node that takes its plain PUBLISH, and is no longer the channel's master, was killed at `time`. */
  noteStranded(time) {
    const ledger = this.ledgers.publish;
    for (const [n, sentAt] of this.times.publish.entries()) {
      if (ledger[n] === ACCEPTED && Math.abs(sentAt - time) < BUS_DELAY_MS) ledger[n] = STRANDED;
    }
  }

  async stop() {
    this.#running = false;
    await Promise.all(this.#loops);
  }
}
