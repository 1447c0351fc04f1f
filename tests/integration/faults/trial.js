// One trial: workloads run while faults strike, and then each checks what its clients saw.
//
// A workload is a class with:
//   static settings           what it needs of every node; a setting that several have is repeated
//   start(owner, trial)       starts its clients and publishers, on trial.site.channels(STEM...)
//   publishers                its Publishers
//   subscribers               clients that a fault may `drop(how, awayMs)`
//   watchProgress(isWatched)  gives a function that lists whoever has since had nothing new on such a channel
//   stop()                    ends the publishing
//   breaches()                lists every broken promise, in words, given trial.effectsOn(channel)
//   summary, traces           a line for the report; lists of JSON values by name, to explain a failure
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { IS_LONG_RUN, seededRandom, sleep, waitFor } from '../support/index.js';
import { effectsOf, leaseMsFor, partsOf } from './faults.js';
import { NumberedEvents } from './numbered-events.js';
import { NumberedReceipts } from './numbered-receipts.js';
import { NumberedStates } from './numbered-states.js';
import { startSite } from './site.js';

export const WORKLOADS = [NumberedEvents, NumberedStates, NumberedReceipts];

class Trial {
  strikes = [];

  constructor(site, seed, faults, workloads) {
    Object.assign(this, { site, seed, faults, workloads, random: seededRandom(seed), leaseMs: leaseMsFor(faults) });
  }

  get subscribers() {
    return this.workloads.flatMap(({ subscribers }) => subscribers);
  }

  /** The worst that the trial's faults may do to a channel; see effectsOf() in faults.js. */
  effectsOn(channel) {
    const isSpared = this.site.shards && !this.site.shards.isStruck(channel);
    return effectsOf(partsOf(this.faults).map((fault) => (isSpared && fault.elsewhere) || fault));
  }

  /** Waits until every client has had, by every route, something that was published after this call. */
  flowing(isWatched = () => true) {
    const watches = this.workloads.map((workload) => workload.watchProgress(isWatched));
    return this.#expectNone(() => watches.flatMap((findStalled) => findStalled()));
  }

  async run(owner) {
    for (const workload of this.workloads) await workload.start(owner, this);
    await this.flowing();
    for (const fault of this.faults) {
      this.strikes.push({ time: Date.now(), name: fault.name });
      await fault.strike(this);
      // The next fault often strikes in the middle of the recovery.
      await sleep(this.random.int(0, 400));
    }
    await this.flowing();
    // The last events, or the gaps for them, must now come unprompted.
    await Promise.all(this.workloads.map((workload) => workload.stop()));
    await this.#expectNone(() => this.breaches());
  }

  breaches() {
    return this.workloads.flatMap((workload) => workload.breaches());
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
    mkdirSync(folder, { recursive: true });
    const traces = Object.assign({ faults: this.strikes }, ...this.workloads.map((workload) => workload.traces));
    for (const [name, items] of Object.entries(traces)) {
      writeFileSync(join(folder, name), items.map((item) => JSON.stringify(item)).join('\n'));
    }
    this.site.nodes.forEach(({ logs }, index) => writeFileSync(join(folder, `node-${index}`), logs));
    return `\ntraces are in ${folder}`;
  }
}

function settingsOf(kinds) {
  const settings = {};
  for (const [name, value] of kinds.flatMap((kind) => Object.entries(kind.settings))) (settings[name] ??= []).push(value);
  return Object.fromEntries(Object.entries(settings).map(([name, values]) => [name, values.flat()]));
}

/**
 * Runs `faults` in order on a new site of this `shape`, and fails on any breach of what the worst
 * of them still promises. The seed fixes every choice, though not the machine's timing.
 * `kinds` are the workloads.
 */
export async function runTrial(t, shape, faults, seed, kinds = IS_LONG_RUN ? WORKLOADS : [NumberedEvents]) {
  const settings = { ...settingsOf(kinds), 'lease-time': leaseMsFor(faults) / 1000 };
  const site = await startSite(t, { ...shape, struckShard: seed % 3 }, settings);
  const trial = new Trial(site, seed, faults, kinds.map((Workload) => new Workload()));
  await trial.run(t);
  t.diagnostic([`${faults.length} faults`, ...trial.workloads.map(({ summary }) => summary)].join(', '));
  return trial;
}
