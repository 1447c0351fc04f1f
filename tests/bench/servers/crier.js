import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { defer } from '../../integration/support/cleanup.js';
import { CRIER_BIN, startCrier } from '../../integration/support/crier.js';
import { freePort } from '../../integration/support/process.js';
import { startRedisCluster } from '../../integration/support/redis-cluster.js';
import { startRedis } from '../../integration/support/redis.js';
import { STAMP } from '../runner/generator.js';
import { ON_SERVER_CORE, range } from '../runner/machine.js';
import * as wire from '../runner/wire.js';
import { Server, spread } from './server.js';

const JWT_SECRET = 'a-jwt-secret-for-the-benchmark-0123456789';
const IRC_ROOM = 'presence-irc-room';
const USER_CHANNEL = '#server-to-user-';
const BATCH_EVENTS = 10;
let xhrSessions = 0;

/** An HS256 token that grants every channel. */
export function mintToken(claims) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const exp = Math.floor(Date.now() / 1000) + 3600;
  const signed = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode({ exp, channels: ['*'], ...claims })}`;
  return `${signed}.${createHmac('sha256', JWT_SECRET).update(signed).digest('base64url')}`;
}

export const startCluster = (owner) => startRedisCluster(owner, { replicas: 0, nodeTimeout: 15000 });

export class Crier extends Server {
  static label = 'crier';
  static binary = CRIER_BIN;

  static version() {
    return execFileSync(this.binary, ['--version'], { encoding: 'utf8' }).match(/\d[\w.-]*/)[0];
  }

  async start(owner) {
    const { broker = 'redis', route, transport, history, tokens, users, settings } = this.shape;
    if (transport === 'irc') this.ircPort = await freePort();
    const flags = {
      'client-events': route === 'client',
      // One sender here stands for many.
      'client-event-rate': 0,
      'message-rate': 0,
      history: history && '*',
      compression: this.shape.compression,
      'irc-listen': this.ircPort && `127.0.0.1:${this.ircPort}`,
      'tls-cert': this.certificate?.cert,
      'tls-key': this.certificate?.key,
      ...((tokens || users || route === 'client') && { 'jwt-secret': JWT_SECRET, 'public-channels': '*' }),
      ...settings,
    };
    const ca = this.certificate && readFileSync(this.certificate.cert);
    if (broker === 'redis') this.redis = await startRedis(owner);
    if (broker === 'cluster') this.redis = await (this.shape.cluster?.() ?? startCluster(owner));
    const redis = this.redis && (await (this.shape.reach?.(owner, this.redis) ?? this.redis)).url;
    const options = { binary: this.constructor.binary, wrapper: ON_SERVER_CORE, ca, config: this.shape.config, admin: this.shape.admin };
    this.endpoint = await startCrier(owner, { redis, ...flags }, options);
    defer(owner, () => this.endpoint.kill());
    Object.assign(this, { child: this.endpoint.child, port: this.endpoint.port });
  }

  channelName(number) {
    if (this.shape.transport === 'irc') return IRC_ROOM;
    if (this.shape.users) return `${USER_CHANNEL}u${number}`;
    return `${this.shape.isPrivate || this.shape.route === 'client' ? 'private-' : ''}c${number}`;
  }

  /** Opens WebSockets that subscribe to nothing yet. `readers` say what the first of them are to get. */
  greet(generator, count, readers = []) {
    const items = range(count, (at) => ({ ...readers[at], request: wire.upgrade('/app/crier') }));
    return this.open(generator, 'websocket', items, { reply: wire.GREETED });
  }

  /** Signed if the channel needs it. */
  subscribeMessage(socketId, channel, member) {
    const grant = /^(private|presence)-/.test(channel) && this.endpoint.authorize(socketId, channel, member);
    return wire.pusherMessage('subscribe', { channel, ...grant });
  }

  subscribe(generator, subscribers) {
    const { transport, route } = this.shape;
    if (transport === 'irc') return this.joinIrcRoom(generator, subscribers, this.ircPort);
    if (transport.startsWith('xhr')) return this.#subscribeByXhr(generator, subscribers);
    const [protocol, request, path] = {
      websocket: ['websocket', wire.upgrade, '/app/crier'],
      sse: ['sse', wire.eventStream, '/app/crier/sse'],
      'http2-sse': ['http2-sse', wire.eventStream, '/app/crier/sse'],
      'http2-poll': ['http2-poll', wire.get, '/app/crier/poll'],
      poll: ['cursor-poll', wire.get, '/app/crier/poll'],
    }[transport];
    const options = transport === 'websocket' ? [this.shape] : [];
    const sharedToken = route === 'client' ? mintToken() : undefined;
    const tokenFor = ([first]) => (this.shape.users ? mintToken({ sub: first.slice(USER_CHANNEL.length) }) : sharedToken);
    const items = subscribers.map(({ channels, token = tokenFor(channels), ...each }) => ({
      ...each,
      request: request(`${path}?${wire.channelQuery(channels)}${token ? `&token=${token}` : ''}`, ...options),
      replies: channels.length,
    }));
    return this.open(generator, protocol, items, { reply: wire.SUBSCRIBED });
  }

  async #subscribeByXhr(generator, subscribers) {
    const { transport } = this.shape;
    const bases = subscribers.map(() => `/pusher/app/crier/0/${(xhrSessions++).toString(32).padStart(8, '0')}`);
    const path = transport === 'xhr-streaming' ? 'xhr_streaming' : 'xhr';
    const items = subscribers.map((each, at) => ({ ...each, request: wire.post(`${bases[at]}/${path}?protocol=7`) }));
    const report = await this.open(generator, transport, items, { reply: wire.GREETED });

    const { connections: links } = await this.open(
      generator,
      'http',
      range(16, () => ({ replies: 0 })),
    );
    const sends = subscribers.map(({ channels }, at) => {
      const messages = channels.map((channel) => this.subscribeMessage(report.socketIds[at], channel));
      return {
        to: links[at % links.length],
        answerer: report.connections[at],
        messages: [wire.post(`${bases[at]}/xhr_send`, JSON.stringify(messages))],
        replies: channels.length,
      };
    });
    await generator.send({ items: sends, reply: wire.SUBSCRIBED });
    return report;
  }

  publisher(generator, streams) {
    const { route = 'publish' } = this.shape;
    const payload = (stream) => {
      const { event, data } = this.#event(stream);
      return JSON.stringify({ event, data, key: stream.key, socket: stream.skippedSocket });
    };
    const apiEvent = (stream) => {
      const { event, channel, data } = this.#event(stream);
      return { name: event, channel, data, key: stream.key, socket_id: stream.skippedSocket };
    };
    const headers = `Authorization: Bearer ${this.endpoint.app.secret}\r\nContent-Type: application/json\r\n`;
    const api = (path, body) =>
      this.httpLinks(generator, streams, (stream) =>
        wire.post(`/apps/crier${path}`, JSON.stringify(body(stream)), headers),
      );
    const redis = (...command) => {
      const words = (stream) => [...command, `crier:${stream.channel}`, payload(stream)];
      return this.redis.masters ? this.#clusterLinks(generator, streams, words) : this.redisLink(generator, streams, words);
    };
    return {
      publish: () => redis('PUBLISH'),
      fcall: () => redis('FCALL', 'crier_publish', '1'),
      http: () => api('/events', apiEvent),
      batch: () => api('/batch_events', (stream) => ({ batch: range(BATCH_EVENTS, () => apiEvent(stream)) })),
      client: () => this.#clientPublisher(generator, streams),
      irc: () => this.ircPublisher(generator, streams, this.ircPort),
    }[route]();
  }

  /** A link to each master, as a cluster client has. */
  async #clusterLinks(generator, streams, words) {
    const links = new Map();
    for (const master of this.redis.masters) {
      const { connections } = await this.open(generator, 'redis', [{ replies: 0 }], { port: master.port, source: 0 });
      links.set(master, connections[0]);
    }
    const link = ({ channel }) => links.get(this.redis.masterOf(`crier:${channel}`));
    return { streams: streams.map((stream) => ({ link: link(stream), template: wire.redisCommand(...words(stream)) })) };
  }

  async #clientPublisher(generator, streams) {
    const { connections, socketIds } = await this.greet(generator, streams.length);
    const items = streams.map(({ channel }, at) => {
      const member = channel === IRC_ROOM ? { user_id: `publisher${at}` } : undefined;
      return { to: connections[at], messages: [this.subscribeMessage(socketIds[at], channel, member)] };
    });
    await generator.send({ items, reply: wire.SUBSCRIBED });
    return spread(streams, connections, (stream) => JSON.stringify(this.#event(stream)));
  }

  #event({ channel, seed }) {
    const { size, route } = this.shape;
    if (seed !== undefined) return wire.variedEvent(channel, size, seed);
    if (channel === IRC_ROOM) return { event: 'client-message', channel, data: { text: STAMP.padEnd(size, 'x') } };
    return wire.sizedEvent(channel, size, route === 'client' ? 'client-e' : 'e');
  }
}

/** An earlier build, which `--baseline` names. */
export class Baseline extends Crier {
  static label = 'baseline';
  static binary = undefined;
}
