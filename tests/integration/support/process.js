// Child processes that cannot outlive the test run.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { defer } from './cleanup.js';
import { waitFor, within } from './wait.js';

export class Child {
  stdout = '';
  stderr = '';
  /** `{code, signal}` once it has ended. */
  status = null;

  constructor(owner, program, args, options = {}) {
    // The kernel ends the child even if this process is killed outright.
    this.process = spawn('setpriv', ['--pdeathsig', 'KILL', program, ...args], options);
    this.name = program;
    this.pid = this.process.pid;
    this.process.stdin?.on('error', () => {});
    for (const stream of ['stdout', 'stderr']) {
      this.process[stream]?.setEncoding('utf8').on('data', (text) => (this[stream] += text));
    }
    this.ended = once(this.process, 'close').then(([code, signal]) => (this.status = { code, signal }));
    defer(owner, () => this.kill());
  }

  get output() {
    return this.stdout + this.stderr;
  }

  /** The process ids of its own children. */
  children() {
    try {
      const list = readFileSync(`/proc/${this.pid}/task/${this.pid}/children`, 'utf8');
      return list.split(' ').filter(Boolean).map(Number);
    } catch {
      return [];
    }
  }

  signal(name) {
    this.process.kill(name);
  }

  /** Signals its children too, as a fault of the whole machine would. */
  signalAll(name) {
    if (this.status) return;
    const children = this.children();
    this.signal(name);
    for (const pid of children) {
      try {
        process.kill(pid, name);
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
  }

  exit(timeout) {
    return within(this.ended, () => `${this.name} to exit:\n${this.output}`, timeout);
  }

  kill() {
    this.signalAll('SIGKILL');
    return this.exit();
  }

  /** Resolves to the match once `pattern` is in the output, or in one `stream` of it. */
  async printed(pattern, stream = 'output') {
    await waitFor(() => this.status || pattern.test(this[stream])).catch(() => {});
    const match = this[stream].match(pattern);
    if (!match) throw new Error(`${this.name} did not print ${pattern}:\n${this.output}`);
    return match;
  }
}

/** Runs a program to its end, with `options.input` on stdin. */
export async function run(owner, program, args, { input = '', ...options } = {}) {
  const child = new Child(owner, program, args, options);
  child.process.stdin.end(input);
  return { ...(await child.exit()), stdout: child.stdout, stderr: child.stderr };
}

/** A free loopback port below the ephemeral range, so no outgoing connection takes it meanwhile. */
export async function freePort() {
  for (;;) {
    const port = 10000 + Math.floor(Math.random() * 22000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(server.close(), 'close');
    return port;
  }
}
