// A load is `{name, about, run(session)}`, and `run` resolves to `{figures}` or `{grids}`.
import { figure } from './figures.js';
import { withRig } from './rig.js';

/** One load's run: the options of the command line, and the measurements that failed. */
export class Session {
  failures = [];

  constructor(load, options) {
    this.load = load;
    this.options = options;
  }

  /** What `measure(rig, options)` gives, or undefined if the server is left out or the attempt fails. */
  async measure(server, shape, measure, part) {
    const { servers, only, perf } = this.options;
    const name = [this.load.name, part, server].filter(Boolean).join('/');
    if (!servers.includes(server) || !only.test(name)) return undefined;
    try {
      return await withRig(server, shape, (rig) => measure(rig, this.options), perf && name);
    } catch (error) {
      this.failures.push(`${name}: ${error.message}`);
      return undefined;
    }
  }

  /** Measures each server in turn. Each of `figures` names a member of the outcome as its `key`. */
  async compare({ servers = ['crier'], shape, measure, figures, part }) {
    const outcomes = [];
    for (const server of servers) outcomes.push([server, await this.measure(server, shape, measure, part)]);
    return figures.map((each) => {
      const values = outcomes.map(([server, outcome]) => [server, outcome?.[each.key]]);
      return figure(each, Object.fromEntries(values.filter(([, value]) => value !== undefined)));
    });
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
