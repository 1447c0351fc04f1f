// A fresh server and load generator for one measurement.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { defer, scoped, temporaryFolder } from '../../integration/support/cleanup.js';
import { Child } from '../../integration/support/process.js';
import { SERVERS } from '../servers/index.js';
import { Generator } from './generator.js';
import { cpuSeconds, memoryBytes, processTree, quiet, range, sum } from './machine.js';
import { OUTPUT } from './tools.js';

/**
 * A shape describes a load. Besides these members it has `subscribers`, and may have `route` (the way
 * in; by default the server's own best), `tls`, `compression`, `isVaried` (each stream has JSON of its own),
 * `pipeline` (HTTP requests in flight on a link), and for crier `http2`, `broker`, `history`, `tokens`, `settings`,
 * `config`, `users` (each channel is a signed-in user's own), `reach(owner, redis)` (gives the `url` by
 * which to reach Redis), `cluster()` (gives a Redis Cluster that runs already), `isPrivate`, `admin`,
 * `keyed` (each stream is one key of a state) and
 * `skipsSenders` (each stream leaves out one subscriber).
 */
const DEFAULT_SHAPE = {
  transport: 'websocket',
  channels: 1,
  channelsEach: 1,
  /** Publishers a channel. Only each one's own events have an order. */
  streamsEach: 1,
  size: 128,
  /** The other subscribers only count their WebSocket's frames. */
  checkingOneIn: 1,
  /** How long the server must be quiet after clients subscribe. */
  settlingMs: 50,
};

function makeCertificate(owner) {
  const folder = temporaryFolder(owner);
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost'.split(' ');
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', [...request, ...names, '-out', cert, '-keyout', key], { stdio: 'pipe' });
  return { cert, key };
}

class Rig {
  #generators = [];
  #socketIds = [];
  #publisher;
  #profileName;

  constructor(owner, server, profileName) {
    Object.assign(this, { owner, server, shape: server.shape, pid: server.child.pid });
    this.#profileName = profileName;
    this.generator = this.addGenerator();
  }

  addGenerator() {
    const generator = new Generator(this.owner, this.#generators.length * 256);
    this.#generators.push(generator);
    return generator;
  }

  /** The next `count` subscribers, spread evenly over the channels. */
  subscribers(count = this.shape.subscribers) {
    const { channels, channelsEach, streamsEach, skipsSenders } = this.shape;
    return range(count, (index) => {
      const first = (index * channelsEach) % channels;
      return {
        channels: range(channelsEach, (offset) => this.server.channelName(first + offset)),
        firstStream: first * streamsEach,
        streams: channelsEach * streamsEach,
        onlyCounts: index % this.shape.checkingOneIn !== 0,
        maySkip: this.shape.keyed,
        ownStream: skipsSenders ? index : undefined,
      };
    });
  }

  async subscribe(subscribers = this.subscribers(), generator = this.generator) {
    const report = await this.server.subscribe(generator, subscribers);
    this.#socketIds = report.socketIds;
    await quiet(this.pid, this.shape.settlingMs);
    return report;
  }

  /** Publishes `rate` requests a second, or with no rate as many as the server takes. See Generator for `meanwhile`. */
  async publish({ rate, seconds, meanwhile }) {
    const { channels, streamsEach, skipsSenders } = this.shape;
    const stream = (index) => ({
      channel: this.server.channelName(Math.floor(index / streamsEach)),
      seed: this.shape.isVaried ? index : undefined,
      key: this.shape.keyed ? `k${index}` : undefined,
      skippedSocket: skipsSenders ? this.#socketIds[index] : undefined,
    });
    this.#publisher ??= await this.server.publisher(this.generator, range(channels * streamsEach, stream));
    const { pipeline = 1 } = this.shape;
    const leastInFlight = Math.max(4 * channels, 32);
    return this.timed(() => this.generator.publish({ ...this.#publisher, rate, seconds, leastInFlight, pipeline, meanwhile }));
  }

  /** After an earlier publish(): one event, due in a millisecond, with no other work around it. */
  publishOne() {
    return this.generator.publish({ ...this.#publisher, rate: 1000, seconds: 0.001 });
  }

  /** Adds to what `work` gives the server's `cpu` seconds, each Redis's as `redisCpu`, and how busy each core was in percent. */
  async timed(work) {
    await this.#startProfile();
    const { redis } = this.server;
    const redisPids = (redis?.nodes ?? (redis ? [redis] : [])).map(({ child }) => child.pid);
    const generatorCpu = () => sum(this.#generators.map(({ pid }) => cpuSeconds(pid)));
    const read = () => [cpuSeconds(this.pid), generatorCpu(), performance.now() / 1000, ...redisPids.map(cpuSeconds)];
    const before = read();
    const result = await work();
    const [cpu, loadCpu, elapsed, ...redisCpu] = read().map((value, index) => value - before[index]);
    const busy = (seconds) => (100 * seconds) / elapsed;
    return { ...result, cpu, redisCpu, serverBusy: busy(cpu), loadBusy: busy(loadCpu + sum(redisCpu)) };
  }

  async memory() {
    await this.server.tidy(this.generator);
    await quiet(this.pid);
    return memoryBytes(this.pid);
  }

  async #startProfile() {
    if (!this.#profileName) return;
    const file = join(OUTPUT, `${this.#profileName.replace(/\W+/g, '-')}.perf`);
    this.#profileName = undefined;
    const pids = processTree(this.pid).join();
    const perf = new Child(this.owner, 'perf', ['record', '-v', '-g', '-N', '-o', file, '-p', pids]);
    defer(this.owner, async () => {
      perf.signal('SIGINT');
      await perf.exit();
      console.log(`  profile of process ${pids}: perf report -i ${file}`);
    });
    await perf.printed(/mmap size/);
  }
}

/** Runs `measure(rig)` and then stops everything. With a `profileName`, perf records the timed parts. */
export function withRig(serverName, shape, measure, profileName) {
  const server = new SERVERS[serverName]({ ...DEFAULT_SHAPE, ...shape });
  return scoped(async (owner) => {
    try {
      if (shape.tls) server.certificate = makeCertificate(owner);
      await server.start(owner);
      return await measure(new Rig(owner, server, profileName));
    } catch (error) {
      const said = server.child?.output.trim().split('\n').at(-1);
      if (said && !error.message.includes(said)) error.message += ` (the server last said: ${said.trim()})`;
      throw error;
    }
  });
}
