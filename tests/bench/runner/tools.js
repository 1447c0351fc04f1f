// Where the programs that the benchmark runs are. scripts/bench builds or installs them.
import { join, resolve } from 'node:path';
import { ROOT } from '../../integration/support/crier.js';

/** Results, profiles and the peers that no distribution packages. */
export const OUTPUT = join(ROOT, 'build/bench');

export const BUN = process.env.BENCH_BUN ?? join(OUTPUT, 'bun/bin/bun');

export const built = (name) => resolve(process.env.BENCH_TOOLS ?? join(ROOT, 'build/tests/bench'), name);
