// Whatever a test starts has an owner, which undoes it all, newest first, when the test ends.
// An owner is a node:test context, the result of suiteOwner(), or what scoped() passes on.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { IS_LONG_RUN } from './random.js';
import { TIMEOUT_MS, within } from './wait.js';

/** Longer than any one wait, so that an undo's own message comes first. */
const UNDO_TIMEOUT_MS = 2 * TIMEOUT_MS;
const FILE_TIMEOUT_MS = 15 * TIMEOUT_MS;

const cleanups = new WeakMap();
const unfinished = new Set();
let exitTimer;

class Cleanup {
  #stack = [];
  #finished = null;

  constructor(owner) {
    this.name = owner.name;
    if (owner.signal?.aborted) {
      this.#stack = null;
      return;
    }
    unfinished.add(this);
    clearTimeout(exitTimer);
    owner.after(() => this.run());
  }

  add(undo) {
    if (this.#stack) this.#stack.push(undo);
    // One branch of a Promise.all() failed and ended the test, while another was still starting this.
    else (async () => undo())().catch(() => {});
  }

  run() {
    return (this.#finished ??= this.#undoAll());
  }

  async #undoAll() {
    const errors = [];
    while (this.#stack.length > 0) {
      const undo = this.#stack.pop();
      try {
        await within(undo(), `the clean-up ${undo}`, UNDO_TIMEOUT_MS);
      } catch (error) {
        errors.push(error);
      }
    }
    this.#stack = null;
    unfinished.delete(this);
    if (errors.length === 0) return;
    // node:test hides a hook's error when the test failed too, and a crash is often the cause.
    for (const error of errors) console.error(error.message);
    throw errors[0];
  }
}

function cleanupOf(owner) {
  if (!cleanups.has(owner)) cleanups.set(owner, new Cleanup(owner));
  return cleanups.get(owner);
}

/** Has `undo` called when `owner` ends, or at once if it has ended. */
export function defer(owner, undo) {
  cleanupOf(owner).add(undo);
}

/** An owner for what a suite's tests share. Call it in the body of describe(). */
export function suiteOwner() {
  const owner = { name: 'a suite', after };
  cleanupOf(owner);
  return owner;
}

/** Runs `action` with an owner of its own, which ends when `action` does. */
export async function scoped(action) {
  const owner = { name: 'a scope', after() {} };
  try {
    return await action(owner);
  } finally {
    await cleanupOf(owner).run();
  }
}

export function temporaryFolder(owner) {
  const folder = mkdtempSync(join(tmpdir(), 'crier-test-'));
  defer(owner, () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

const finishAll = () => Promise.allSettled([...unfinished].reverse().map((cleanup) => cleanup.run()));

function failFileAfter(delay, reason) {
  return setTimeout(async () => {
    console.error(`${process.argv[1]}: ${reason()}`);
    await finishAll();
    process.exit(1);
  }, delay).unref();
}

/** The limits of last resort, for what waits or starts without this harness. */
function watchTestFile() {
  const running = () => [...unfinished].map(({ name }) => name).join('; ');
  if (!IS_LONG_RUN && !process.env.CRIER_FAULT_SEEDS) failFileAfter(FILE_TIMEOUT_MS, () => `timed out in: ${running()}`);
  after(async () => {
    // Node 18 skips after() hooks once a before() has failed, or an exception went uncaught.
    await finishAll();
    const stillOpen = () => `still open after the last test: ${process.getActiveResourcesInfo()}`;
    exitTimer = failFileAfter(process.exitCode ? 1000 : TIMEOUT_MS, stillOpen);
  });
}

if (process.argv[1]?.endsWith('.test.js')) watchTestFile();
