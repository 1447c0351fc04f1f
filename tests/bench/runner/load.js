// A load is `{name, about, run(session)}`, and `run` resolves to `{figures}` or `{grids}`. One that mostly
// waits may name other loads as `meanwhile`. They run in turn from when it calls `options.startWaiting()`.
import { figure } from './figures.js';
import { withRig } from './rig.js';

/** One load's run: the options of the command line, and the measurements that failed. */
export class Session {
  failures = [];
  #round;

  constructor(load, options, round) {
    this.load = load;
    this.options = options;
    this.#round = round;
  }

  /**
   * What `measure(rig, options)` gives, or undefined if the server is left out or the attempt fails.
   * The same function, server and shape are measured once a round, whichever loads ask.
   */
  async measure(server, shape, measure, part) {
    if (!this.#isChosen({ server, part })) return undefined;
    const { outcomes } = this.#round;
    const known = outcomes.get(measure) ?? outcomes.set(measure, {}).get(measure);
    const key = JSON.stringify([server, shape]);
    known[key] ??= (await this.measureTogether([{ server, shape, part }], async ([rig]) => [await measure(rig, this.options)]))[0];
    return known[key];
  }

  /**
   * Keeps a rig up for each of `subjects`, `{server, shape, part}`, while `measure(rigs, options)` gives an outcome
   * for each rig. Resolves to an outcome for each subject, undefined as above.
   */
  async measureTogether(subjects, measure) {
    const chosen = subjects.filter((subject) => this.#isChosen(subject));
    const start = (rigs) => {
      const next = chosen[rigs.length];
      if (!next) return measure(rigs, this.options);
      return withRig(next.server, next.shape, (rig) => start([...rigs, rig]), this.options.perf && this.#nameOf(next));
    };
    let outcomes = [];
    try {
      if (chosen.length > 0) outcomes = await start([]);
    } catch (error) {
      this.failures.push(`${chosen.length > 1 ? this.load.name : this.#nameOf(chosen[0])}: ${error.message}`);
    }
    return subjects.map((subject) => outcomes[chosen.indexOf(subject)]);
  }

  /** Measures each server in turn, from a later one each round. Each of `figures` names a member of the outcome as its `key`. */
  async compare({ servers = ['crier'], shape, measure, figures, part }) {
    const outcomes = {};
    for (const index of servers.keys()) {
      const server = servers[(index + this.#round.number) % servers.length];
      outcomes[server] = await this.measure(server, shape, measure, part);
    }
    return figures.map((each) => figure(each, Object.fromEntries(servers.map((server) => [server, outcomes[server]?.[each.key]]))));
  }

  #nameOf({ server, part }) {
    return [this.load.name, part, server].filter(Boolean).join('/');
  }

  #isChosen(subject) {
    return this.options.servers.includes(subject.server) && this.options.only.test(this.#nameOf(subject));
  }
}

/** The usual load: one or more comparisons, as Session.compare takes them. */
export function load(name, about, ...comparisons) {
  return {
    name,
    about,
    async run(session) {
      const figures = [];
      for (const comparison of comparisons) figures.push(...(await session.compare(comparison)));
      return { figures };
    },
  };
}
