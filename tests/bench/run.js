// The benchmark's runner. scripts/bench starts it; docs/performance.md gives the method.
import { mkdirSync, realpathSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { LOADS } from './loads/index.js';
import { writeDocs } from './report/docs.js';
import { terminalTable } from './report/tables.js';
import { loadReport, summary } from './report/terminal.js';
import { FILE_LIMIT, moveToLoadCore } from './runner/machine.js';
import { medianResult } from './runner/medians.js';
import { runRound } from './runner/round.js';
import { SavedRuns } from './runner/saved.js';
import { OUTPUT } from './runner/tools.js';
import { SERVERS } from './servers/index.js';

const LEAST_FILE_LIMIT = 20000;
const LEAST_PUBLISHED_RUNS = 3;

const USAGE = `Usage: scripts/bench [OPTIONS] [LOAD...]

  --runs N       N rounds of the loads, and their medians (default 1; with --docs, ${LEAST_PUBLISHED_RUNS})
  --servers A,B  only these of: ${Object.keys(SERVERS).join(', ')}
  --only REGEX   only the measurements whose name matches, such as matrix/1KB/FCALL/SSE/crier
  --baseline BIN an earlier crier, for the loads that compare with release 0.1.0
  --quick        shorter runs, and rates at any latency
  --perf         profile each server with perf, into build/bench/
  --docs         run the loads until each has N saved runs of this build, and then rewrite the
                 figures of docs/performance.md and README.md from every load's saved runs
  --saved        run nothing, and report the medians of the saved runs

Each run is saved in build/bench/LOAD.jsonl, unless --servers, --only, --quick or --perf is given.
CRIER_BIN names a crier to measure in place of this checkout's.

Loads (all by default):
${terminalTable(LOADS.map(({ name, about }) => [name, about]))}`;

function chosen(kind, names, known) {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`there is no ${kind} named "${unknown}"; see --help`);
  return names.length ? names : known;
}

function readOptions() {
  const flag = { type: 'boolean' };
  const text = { type: 'string' };
  const { values, positionals } = parseArgs({
    options: { runs: text, baseline: text, servers: text, only: text, quick: flag, perf: flag, docs: flag, saved: flag, help: flag },
    allowPositionals: true,
  });
  const isWhole = !(values.servers || values.only || values.quick || values.perf);
  if ((values.docs || values.saved) && !isWhole) throw new Error('--docs and --saved take whole runs only');
  const leastRuns = values.docs ? LEAST_PUBLISHED_RUNS : 1;
  const runs = Number(values.runs ?? leastRuns);
  if (!Number.isInteger(runs) || runs < leastRuns) throw new Error(`--runs must be a whole number, ${leastRuns} or more`);
  const names = LOADS.map(({ name }) => name);
  if (values.baseline) SERVERS.baseline.binary = realpathSync(values.baseline);
  const servers = chosen('server', values.servers?.split(',') ?? [], Object.keys(SERVERS));
  return {
    ...values,
    isWhole,
    runs,
    leastRuns,
    loads: chosen('load', positionals, names).map((name) => LOADS[names.indexOf(name)]),
    servers: servers.filter((server) => server !== 'baseline' || values.baseline),
    only: new RegExp(values.only ?? '', 'i'),
  };
}

/** Resolves to the results of every round. */
async function runRounds(options, saved) {
  const results = [];
  for (let round = 0; round < options.runs; round++) {
    const loads = options.loads.filter(({ name }) => !options.docs || saved.current(name).length <= round);
    if (loads.length === 0) continue;
    const started = performance.now();
    await runRound(loads, round, options, (result) => {
      console.log(loadReport(result));
      results.push(result);
      if (options.isWhole) saved.add(result);
    });
    console.log(`Round ${round + 1} of ${options.runs} took ${Math.round((performance.now() - started) / 1000)} s.\n`);
  }
  return results;
}

function savedRuns(saved, name, least) {
  const runs = saved.enough(name, least);
  if (runs.length === 0) throw new Error(`too few runs of "${name}" are saved: ${least} of one build are needed`);
  return runs;
}

/** A missed target is a finding. Only a lost or misplaced event, or a server's failure, is an error. */
async function main() {
  const options = readOptions();
  if (options.help) return console.log(USAGE);
  if (FILE_LIMIT < LEAST_FILE_LIMIT)
    throw new Error(`the hard limit of open files must be ${LEAST_FILE_LIMIT} or more`);
  moveToLoadCore();
  mkdirSync(OUTPUT, { recursive: true });

  const { docs, loads, leastRuns } = options;
  const saved = new SavedRuns(OUTPUT, [SERVERS.crier.binary, SERVERS.baseline.binary].filter(Boolean));
  // Better now than after the rounds.
  if (docs) for (const load of LOADS) if (!loads.includes(load)) savedRuns(saved, load.name, leastRuns);
  const fresh = options.saved ? [] : await runRounds(options, saved);

  const readsSaved = docs || options.saved;
  const runsOf = (name) => (readsSaved ? savedRuns(saved, name, leastRuns) : fresh.filter((run) => run.name === name));
  const results = (docs ? LOADS : loads).map(({ name }) => medianResult(runsOf(name), leastRuns));
  if (readsSaved || options.runs > 1) console.log(results.map(loadReport).join('\n'));
  const older = results.map(({ name }) => name).filter((name) => readsSaved && saved.current(name).length < leastRuns);
  if (older.length > 0) console.log(`From runs of other builds: ${older.join(', ')}.\n`);
  if (docs) writeDocs(results);
  console.log(summary(results));
  process.exitCode = results.some(({ failures }) => failures.length > 0) ? 1 : 0;
}

await main().catch((error) => {
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
});
