// The cores, and what /proc says that a process and its descendants have used.
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { sleep, waitFor } from '../../integration/support/wait.js';

const procFile = (path) => readFileSync(`/proc/${path}`, 'utf8');

export const range = (count, make = (index) => index) => Array.from({ length: count }, (_, index) => make(index));
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

const allowedCores = procFile('self/status')
  .match(/^Cpus_allowed_list:\s*(.*)$/m)[1]
  .split(',')
  .flatMap((part) => {
    const [first, last = first] = part.split('-').map(Number);
    return range(last - first + 1, (index) => first + index);
  });

/** The third core if there is one: the second is often the first one's hyperthread. */
export const ON_SERVER_CORE = ['taskset', '-c', String(allowedCores[Math.min(2, allowedCores.length - 1)])];

/** Node has raised its soft limit to this, and children inherit it. */
export const FILE_LIMIT = Number(procFile('self/limits').match(/^Max open files\s+(\d+)/m)[1]);

/** Children inherit the core, so all but the servers run there. */
export function moveToLoadCore() {
  if (allowedCores.length < 2) throw new Error('the benchmark needs two cores');
  execFileSync('taskset', ['-acp', String(allowedCores[0]), String(process.pid)]);
}

export function describeMachine() {
  const kernel = procFile('sys/kernel/osrelease').match(/^\d+\.\d+/)[0];
  const virtual = /\bhypervisor\b/.test(procFile('cpuinfo')) ? 'virtual ' : '';
  const memory = Math.round(totalmem() / 2 ** 30);
  return `${cpus()[0].model.trim()}, ${allowedCores.length} ${virtual}cores, ${memory} GB, Linux ${kernel}`;
}

/** A thread or a process may end while it is being read. */
function unlessGone(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return fallback;
    throw error;
  }
}

const threadFiles = (pid, name) =>
  unlessGone(() => readdirSync(`/proc/${pid}/task`), []).map((thread) =>
    unlessGone(() => procFile(`${pid}/task/${thread}/${name}`), ''),
  );

export function processTree(pid) {
  const children = threadFiles(pid, 'children').flatMap((list) => list.split(' ').filter(Boolean));
  return [pid, ...children.flatMap((child) => processTree(Number(child)))];
}

/** User and kernel time. */
export function cpuSeconds(pid) {
  const threads = processTree(pid).flatMap((member) => threadFiles(member, 'schedstat'));
  return sum(threads.map((stat) => Number(stat.split(' ')[0]))) / 1e9;
}

/** `total` is the proportional set size. `data` leaves out mapped files, whose share others change. */
export function memoryBytes(pid) {
  const rollups = processTree(pid).map((member) => procFile(`${member}/smaps_rollup`));
  const field = (name) => 1024 * sum(rollups.map((text) => Number(text.match(`\n${name}: +(\\d+)`)[1])));
  return { total: field('Pss'), data: field('Pss_Anon') + field('Pss_Shmem') };
}

/** Resolves once the process has all but stopped using the CPU for that long. */
export function quiet(pid, milliseconds = 50) {
  return waitFor(async () => {
    const before = cpuSeconds(pid);
    await sleep(milliseconds);
    return cpuSeconds(pid) - before < (0.06 * milliseconds) / 1000;
  }, 'the server to go quiet');
}
