// Repeatable randomness. CRIER_SEED picks another sequence.
export const SEED = Number(process.env.CRIER_SEED ?? 1);

/** CRIER_LONG_TESTS=1 runs tests at sizes that would take too long in CI. */
export const IS_LONG_RUN = Boolean(process.env.CRIER_LONG_TESTS);

export function seededRandom(seed = SEED) {
  let counter = seed >>> 0;
  // A Weyl sequence through an integer hash, so that neighbouring seeds are unrelated.
  const fraction = () => {
    counter = (counter + 0x9e3779b9) >>> 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  };
  /** From `low` to `high`, both included. */
  const int = (low, high) => low + Math.floor(fraction() * (high - low + 1));
  return {
    seed,
    fraction,
    int,
    chance: (probability) => fraction() < probability,
    pick: (items) => items[int(0, items.length - 1)],
  };
}

let names = 0;

/** A name that no other test of this file uses, so that tests can share a server. */
export const uniqueName = (prefix = 'channel') => `${prefix}-${++names}`;

/** [0, 1, ... count - 1] */
export const range = (count) => Array.from({ length: count }, (_, index) => index);
