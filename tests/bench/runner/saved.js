// Every whole run of a load is kept, one a line, with the builds that it measured.
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export class SavedRuns {
  #folder;
  #builds;

  constructor(folder, binaries) {
    const digest = (binary) => createHash('sha256').update(readFileSync(binary)).digest('hex').slice(0, 12);
    this.#folder = folder;
    this.#builds = binaries.map(digest).join();
  }

  add(result) {
    appendFileSync(this.#file(result.name), `${JSON.stringify({ ...result, builds: this.#builds })}\n`);
  }

  /** The runs of today's builds. */
  current(name) {
    return this.#read(name).filter(({ builds }) => builds === this.#builds);
  }

  /** Those if there are `least` of them, or else the runs of the latest builds that have so many, or none. */
  enough(name, least) {
    const all = this.#read(name);
    const newestFirst = [this.#builds, ...all.map(({ builds }) => builds).reverse()];
    const groups = newestFirst.map((builds) => all.filter((run) => run.builds === builds));
    return groups.find((runs) => runs.length >= least) ?? [];
  }

  #file(name) {
    return join(this.#folder, `${name}.jsonl`);
  }

  #read(name) {
    const lines = existsSync(this.#file(name)) ? readFileSync(this.#file(name), 'utf8').split('\n') : [];
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}
