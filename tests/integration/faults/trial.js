// One trial: numbered events flow by every route to a subscriber on every transport while faults
// strike, and then the checker goes over what each subscriber saw.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TRANSPORTS, seededRandom, sleep, waitFor } from '../support/index.js';
import { findBreaches } from './checker.js';
import { DATA_LOST, HARMLESS, LEASE_MS } from './faults.js';
import { Publisher } from './publisher.js';
import { startSite } from './site.js';
import { Subscriber } from './subscriber.js';

const STORED = 'stored';
const PLAIN = 'plain';

class Trial {
  constructor(site, seed, harm) {
    Object.assign(this, { site, seed, harm, random: seededRandom(seed), strikes: [] });
  }

  async start(owner) {
    const channels = [STORED, PLAIN];
    this.subscribers = TRANSPORTS.map((transport) => new Subscriber(owner, this.site, transport, channels));
    await waitFor(() => this.subscribers.every(({ isSubscribed }) => isSubscribed), 'every first subscription');
    const pacing = seededRandom(~this.seed);
    this.publishers = channels.map((channel) => new Publisher(owner, this.site, channel, pacing));
    await this.flowing();
  }

  /** Waits until every subscriber has seen, by every route, an event published after this call. */
  async flowing() {
    const marks = this.publishers.flatMap(({ channel, ledgers }) =>
      Object.entries(ledgers).map(([route, { length }]) => ({ channel, route, length })),
    );
    await this.#expectNone(() =>
      this.subscribers.flatMap(({ transport, seen }) =>
        marks
          .filter(({ channel, route, length }) => !seen[channel].some((e) => e.route === route && e.n >= length))
          .map(({ channel, route }) => `${transport} on ${channel}: nothing more comes by ${route}`),
      ),
    );
  }

  async strike(fault) {
    this.strikes.push({ time: Date.now(), name: fault.name });
    await fault.strike(this);
  }

  /** Stops publishing. The last events, or the gaps for them, must then come unprompted. */
  async finish() {
    await Promise.all(this.publishers.map((publisher) => publisher.stop()));
    await this.#expectNone(() => this.breaches());
  }

  breaches() {
    const promised = { gapless: this.harm === HARMLESS, complete: this.harm < DATA_LOST ? ['fcall', 'http'] : [] };
    return this.subscribers.flatMap(({ transport, seen }) =>
      this.publishers.flatMap(({ channel, ledgers }) =>
        findBreaches(seen[channel], ledgers, channel === STORED ? promised : { mayStartOver: true }).map(
          (breach) => `${transport} on ${channel}: ${breach}`,
        ),
      ),
    );
  }

  get summary() {
    const seen = this.subscribers.flatMap((subscriber) => Object.values(subscriber.seen).flat());
    const notices = seen.filter((item) => !item.route).length;
    return `${this.strikes.length} faults, ${seen.length - notices} deliveries, ${notices} notices of loss`;
  }

  async #expectNone(findProblems) {
    await waitFor(() => findProblems().length === 0).catch(() => {
      const strikes = this.strikes.map(({ name }) => name).join('; ');
      assert.fail(`seed ${this.seed} (${strikes}):\n${findProblems().join('\n')}${this.#keepTraces()}`);
    });
  }

  #keepTraces() {
    if (!process.env.CRIER_FAULT_TRACES) return '\nCRIER_FAULT_TRACES=FOLDER keeps what each client saw';
    const folder = join(process.env.CRIER_FAULT_TRACES, `${this.seed}-${Date.now()}`);
    const asLines = (items) => items.map((item) => JSON.stringify(item)).join('\n');
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'faults'), asLines(this.strikes));
    for (const { transport, trace } of this.subscribers) writeFileSync(join(folder, transport), asLines(trace));
    this.site.nodes.forEach(({ logs }, index) => writeFileSync(join(folder, `node-${index}`), logs));
    return `\ntraces are in ${folder}`;
  }
}

/**
 * Runs `faults` in order on a new site of this `shape`, and fails on any breach of what the worst
 * of them still promises. The seed fixes every choice, though not the machine's timing.
 */
export async function runTrial(t, shape, faults, seed) {
  const harm = Math.max(...faults.map((fault) => fault.harm));
  const site = await startSite(t, shape, {
    history: `${STORED}=100000`,
    // On a busy machine a short lease can lapse by itself, and that is a gap.
    'lease-time': harm === HARMLESS ? undefined : LEASE_MS / 1000,
  });
  const trial = new Trial(site, seed, harm);
  await trial.start(t);
  for (const fault of faults) {
    await trial.strike(fault);
    // The next fault often strikes in the middle of the recovery.
    await sleep(trial.random.int(0, 400));
  }
  await trial.flowing();
  await trial.finish();
  t.diagnostic(trial.summary);
  return trial;
}
