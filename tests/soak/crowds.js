// Misbehaving clients at full size: see scripts/soak.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { KINDS, SETTINGS } from '../integration/misbehaving/kinds.js';
import { becomesEmpty, startCrier } from '../integration/support/index.js';
import { startBystander } from './bystander.js';

const MAX_P99_MS = 100;
/** The server aborts if it asks for more. */
const MAX_MEMORY_BYTES = 1024 ** 3;
const MAX_TIME_MS = 60_000;

const peakMegabytes = ({ pid }) => readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1] / 1024;

for (const { name, many, run } of KINDS.filter(({ name }) => name.includes(process.argv[2] ?? ''))) {
  test(`${many} of ${name}`, { timeout: MAX_TIME_MS }, async (t) => {
    const crier = await startCrier(t, SETTINGS, { admin: true, wrapper: ['prlimit', `--data=${MAX_MEMORY_BYTES}`] });
    const stopBystander = await startBystander(t, crier);
    await run(t, crier, many);
    const latencies = (await stopBystander()).sort((a, b) => a - b);
    const p99 = latencies[Math.floor(latencies.length * 0.99)];
    t.diagnostic(
      `peak ${peakMegabytes(crier).toFixed(0)} MB; the bystander's p99 ${p99.toFixed(1)} ms, ` +
        `worst ${latencies.at(-1).toFixed(1)} ms, of ${latencies.length} events`,
    );
    await becomesEmpty(crier);
    assert.ok(p99 < MAX_P99_MS, `the bystander's p99 is not under ${MAX_P99_MS} ms`);
  });
}
