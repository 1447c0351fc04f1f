// A round runs each load once, and within a load each server in turn, so that drift hits all alike.
import { Session } from './load.js';

/** Calls `onResult` as each load ends. `number` counts rounds from 0. */
export async function runRound(loads, number, options, onResult) {
  const round = { number, outcomes: new Map() };
  const companionsOf = ({ meanwhile = [] }) =>
    options.perf ? [] : meanwhile.flatMap((name) => loads.filter((load) => load.name === name));

  const run = async (load, beside) => {
    let companions;
    const runCompanions = async () => {
      for (const companion of companionsOf(load)) await run(companion, load.name);
    };
    const startWaiting = () => void (companions ??= runCompanions());
    const session = new Session(load, { ...options, startWaiting }, round);
    const started = performance.now();
    const result = await load.run(session);
    const seconds = (performance.now() - started) / 1000;
    onResult({ name: load.name, about: load.about, ...result, failures: session.failures, seconds, beside });
    startWaiting();
    await companions;
  };

  const companions = loads.flatMap(companionsOf);
  for (const load of loads) if (!companions.includes(load)) await run(load);
}
