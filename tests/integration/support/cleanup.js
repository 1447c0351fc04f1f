// Whatever a test starts has an owner, which undoes it all, newest first, when the test ends.
// An owner is a node:test context or the result of suiteOwner().
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';

const stacks = new WeakMap();

function stackOf(owner) {
  if (stacks.has(owner)) return stacks.get(owner);
  const stack = [];
  stacks.set(owner, stack);
  owner.after(async () => {
    const errors = [];
    while (stack.length > 0) {
      try {
        await stack.pop()();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length === 0) return;
    // node:test hides a hook's error when the test failed too, and a crash is often the cause.
    for (const error of errors) console.error(error.message);
    throw errors[0];
  });
  return stack;
}

export function defer(owner, undo) {
  stackOf(owner).push(undo);
}

/** An owner for what a suite's tests share. Call it in the body of describe(). */
export function suiteOwner() {
  const owner = { after };
  stackOf(owner);
  return owner;
}

export function temporaryFolder(owner) {
  const folder = mkdtempSync(join(tmpdir(), 'crier-test-'));
  defer(owner, () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
