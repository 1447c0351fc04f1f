// One raw client for every transport. Messages are as on the wire: `{event, channel, data, id}`,
// with `data` still a string.
import assert from 'node:assert/strict';
import { defer } from './cleanup.js';
import { transports } from './transports.js';
import { Inbox, within } from './wait.js';

export const SUBSCRIBED = 'pusher_internal:subscription_succeeded';

/** A message's data, parsed. */
export const dataOf = ({ data }) => (typeof data === 'string' ? JSON.parse(data) : data);

class Client {
  /** `{code, reason}` once it has ended, or `{status, reason}` if HTTP refused it. */
  closure = null;
  /** Called with each message as it arrives. */
  onMessage = () => {};
  #inbox = new Inbox();
  #settleClosed;
  #closed = new Promise((resolve) => (this.#settleClosed = resolve));

  constructor(server, { transport = 'websocket', channels = [], query = {}, headers, cursor, answerPings = true }) {
    Object.assign(this, { server, transport, headers, cursor, answerPings });
    this.query = [...channels.map((channel) => ['channel', channel]), ...new URLSearchParams(query)];
    this.link = transports[transport](this);
  }

  /** Every message so far, read or not. */
  get messages() {
    return this.#inbox.items;
  }

  get unread() {
    return this.#inbox.unread;
  }

  /** Every message so far with this event name. */
  all(event) {
    return this.messages.filter((message) => message.event === event);
  }

  next(timeout) {
    return this.#inbox.next(timeout);
  }

  /** Reads up to a message and returns it: by event name (and channel), or by predicate. */
  until(wanted, channel, timeout) {
    const isWanted = typeof wanted === 'function' ? wanted : (message) => message.event === wanted;
    const matches = (message) => isWanted(message) && (!channel || message.channel === channel);
    return this.#inbox.until(matches, `${wanted} ${channel ?? ''} over ${this.transport}`, timeout);
  }

  /** On an HTTP transport these resolve to the response. */
  async sendText(text) {
    return this.link.send(text);
  }

  send(event, data = {}, channel = undefined) {
    return this.sendText(JSON.stringify({ event, channel, data }));
  }

  /** Resolves to the server's verdict, good or bad. `extra` joins the subscribe data. */
  async trySubscribe(channel, extra = {}) {
    await this.send('pusher:subscribe', { channel, ...extra });
    return this.until(({ event }) => event === SUBSCRIBED || event === 'pusher:subscription_error', channel);
  }

  async subscribe(channel, extra) {
    const verdict = await this.trySubscribe(channel, extra);
    assert.equal(verdict.event, SUBSCRIBED, JSON.stringify(verdict));
    return verdict;
  }

  /** Subscribes with a good signature. For presence, `member` is `{user_id, user_info}`. */
  join(channel, member, extra = {}) {
    return this.subscribe(channel, { ...this.server.authorize(this.socketId, channel, member), ...extra });
  }

  unsubscribe(channel) {
    return this.send('pusher:unsubscribe', { channel });
  }

  /** `user` is `{id, user_info, watchlist}`. */
  async signIn(user) {
    await this.send('pusher:signin', this.server.authenticate(this.socketId, user));
    return this.until('pusher:signin_success');
  }

  /** A round trip. It overtakes only a command that waits for a hook or for Redis. */
  async ping() {
    await this.send('pusher:ping');
    await this.until('pusher:pong');
  }

  closed(timeout) {
    return within(this.#closed, `the ${this.transport} connection to close`, timeout);
  }

  /** Leaves in the transport's own way, or with a bare 'fin' or 'rst'. */
  close(how) {
    if (this.closure) return;
    this.end({ code: 1000, reason: 'closed by the test' });
    const socket = this.link.socket();
    if (!how || !socket || socket.connecting) this.link.close();
    else if (how === 'rst') socket.resetAndDestroy();
    else socket.destroy();
  }

  receive(text) {
    if (this.closure) return;
    const message = JSON.parse(text);
    if (message.event === 'pusher:ping' && this.answerPings) {
      this.send('pusher:pong').catch(() => {});
      return;
    }
    if (message.event === 'pusher:connection_established') {
      ({ socket_id: this.socketId, connection_token: this.token } = dataOf(message));
    }
    this.#inbox.push(message);
    this.onMessage(message);
  }

  end(closure) {
    this.closure ??= closure;
    this.#inbox.end(`closed (${JSON.stringify(this.closure)})`);
    this.#settleClosed(this.closure);
  }
}

/**
 * Starts to connect to an Endpoint and waits for nothing. Options: `transport` (one of TRANSPORTS),
 * `channels` and `query` (both for the URL), `headers`, `cursor`, `answerPings`.
 */
export function openClient(owner, server, options = {}) {
  const client = new Client(server, options);
  defer(owner, () => client.close('fin'));
  return client;
}

/** The same, but reads on until it is established and subscribed to all `channels`. */
export async function connect(owner, server, { channels = [], ...options } = {}) {
  const inUrl = options.transport?.startsWith('xhr') ? [] : channels;
  const client = openClient(owner, server, { ...options, channels: inUrl });
  await client.until('pusher:connection_established');
  for (const channel of channels) {
    await (inUrl.length > 0 ? client.until(SUBSCRIBED) : client.subscribe(channel));
  }
  return client;
}
