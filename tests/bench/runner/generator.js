// Drives one load generator process; generator/job.h describes the commands.
import { createInterface } from 'node:readline';
import { Child } from '../../integration/support/process.js';
import { built } from './tools.js';

/** The generator writes an event's stream, number and due time over this. */
export const STAMP = `^${'@'.repeat(24)}`;

export class Generator {
  #child;
  #reports;
  #source;
  #opened = 0;

  /** Generators that run together need different `source`s, the first of their local addresses. */
  constructor(owner, source = 0) {
    this.#child = new Child(owner, built('bench-generator'), []);
    this.#reports = createInterface({ input: this.#child.process.stdout })[Symbol.asyncIterator]();
    this.#source = source;
    this.pid = this.#child.pid;
  }

  /** The report has the numbers of the new connections as `connections`. */
  async open({ items, ...options }) {
    // Each address has only so many ports, so later connections start from later addresses.
    const source = this.#source + Math.floor(this.#opened / 4096);
    const connections = items.map(() => this.#opened++);
    const command = { window: 100, source, ...options, items: items.map(withOneReply) };
    return { ...(await this.#run('open', command)), connections };
  }

  send(options) {
    return this.#run('send', sendCommand(options));
  }

  /** `meanwhile` is options for send(). */
  publish({ meanwhile, ...options }) {
    return this.#run('publish', { pipeline: 1, ...options, meanwhile: meanwhile && sendCommand(meanwhile) });
  }

  async #run(job, command) {
    this.#child.process.stdin.write(`${JSON.stringify({ job, ...command })}\n`);
    const { value, done } = await this.#reports.next();
    if (done) {
      await this.#child.ended;
      throw new Error(`the load generator stopped: ${this.#child.stderr.trim()}`);
    }
    const report = JSON.parse(value);
    if (report.fault) throw new Error(report.fault);
    return report;
  }
}

const withOneReply = (item) => ({ replies: 1, ...item });

const sendCommand = ({ items = [], ...options }) => ({
  window: 100,
  ...options,
  items: items.map((item) => withOneReply({ answerer: item.to, ...item })),
});
