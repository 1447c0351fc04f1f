// The connection: which transport carries it, when it is tried again, and where its messages go.
import { Channel } from './channel.js';
import { Emitter } from './emitter.js';
import { failure, parse, post } from './http.js';
import { Subscription } from './subscription.js';
import { Tokens } from './tokens.js';
import { transports } from './transports.js';
/** @import * as T from '../types.js' */

const TOO_LARGE = 1009;
/** A page's requests that may outlive it have 64 KiB between them. */
const MAX_KEEPALIVE_LENGTH = 4096;

/** @extends {Emitter<T.ClientEvents>} */
export class Crier extends Emitter {
  /** @type {T.State} */
  state = 'closed';
  /** @type {T.Transport | undefined} */
  transport;
  /** @type {string | undefined} */
  socketId;
  /** @type {Map<string, Subscription>} */
  #subscriptions = new Map();
  /** @type {T.Link | undefined} */
  #link;
  #attempt = new AbortController();
  /** @type {any} */
  #timer;
  #failures = 0;
  /** A post has stalled, so tabs that cannot be asked may hold all the browser's connections. */
  #isCrowded = false;
  #isNextUnasked = false;
  /** @type {T.Connection} */
  #connection = {
    isUp: () => Boolean(this.#link),
    send: (event, data, channel) => this.#send(event, data, channel),
    authorize: (channel) => this.#authorize(channel),
    later: (action) => {
      const link = this.#link;
      /** @type {any} */ (setTimeout(() => link === this.#link && action(), this.#backoff(3))).unref?.();
    },
    forget: (subscription) => {
      if (this.#subscriptions.get(subscription.name) === subscription) this.#subscriptions.delete(subscription.name);
    },
  };
  #tokens;
  #url;
  #options;
  #order;

  /** @param {string} url @param {T.Options} options */
  constructor(url, options = {}) {
    super();
    const base = new URL(url, globalThis.location?.href).href.replace(/^ws/, 'http');
    this.#url = `${base.replace(/\/$/, '')}/app/${options.key ?? 'crier'}`;
    this.#options = options;
    this.#tokens = new Tokens(options.getToken, this.#connection.send, (error) => this.emit('error', error));
    const order = [options.transport ?? Object.keys(transports)].flat();
    for (const name of order) if (!(name in transports)) throw failure(`unknown transport ${name}`);
    this.#order = /** @type {T.Transport[]} */ (order);
    this.connect();
  }

  connect() {
    if (this.socketId) return;
    globalThis.addEventListener?.('online', this.#online);
    this.#open(0);
    this.#setState('connecting');
  }

  close() {
    for (const subscription of this.#subscriptions.values()) {
      // This sends the acks that wait.
      subscription.disconnected();
      // Or the server would wait for the next poll before announcing the departure.
      if (this.transport === 'poll' && subscription.name.startsWith('presence-')) subscription.leave();
    }
    this.#stop('closed');
  }

  /**
   * Returns the channel, the same one to every caller until `unsubscribe()`.
   * @template [Payloads=Record<string, any>]
   * @template [Info=any]
   * @param {string} name @param {T.ChannelOptions} [options]
   * @returns {Channel<Payloads, Info>}
   */
  subscribe(name, options) {
    const subscription = this.#subscriptionTo(name);
    if (subscription.shared?.status === 'removed') subscription.add(subscription.shared);
    return (subscription.shared ??= this.hold(name, options));
  }

  /** Releases the channel that `subscribe()` gave. @param {string} name */
  unsubscribe(name) {
    this.#subscriptions.get(name)?.shared?.release();
  }

  /**
   * Returns a channel of the caller's own, with its own replay and listeners, until its `release()`.
   * @template [Payloads=Record<string, any>]
   * @template [Info=any]
   * @param {string} name @param {T.ChannelOptions} options
   * @returns {Channel<Payloads, Info>}
   */
  hold(name, options = {}) {
    const subscription = this.#subscriptionTo(name);
    /** @type {Channel<any>} */
    const channel = new Channel(subscription, options);
    subscription.add(channel);
    return channel;
  }

  /** Gives the connection a token from `getToken` now, as after a change of the user's rights. */
  refresh() {
    this.#tokens.refresh();
  }

  /** @param {string} event @param {unknown} data @param {string} [channel] */
  #send(event, data = {}, channel) {
    this.#link?.send(JSON.stringify({ event, data, channel }));
  }

  #online = () => (this.socketId ? this.#send('pusher:ping') : this.#open(0));

  /** @param {T.State} state */
  #setState(state) {
    if (state !== this.state) this.emit('state', (this.state = state));
  }

  /** @param {number} delay @param {() => void} action */
  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }

  /** @param {number} failures */
  #backoff(failures) {
    const limit = Math.min(500 * 2 ** failures, this.#options.maxBackoff ?? 15000);
    return limit * (0.25 + 0.75 * Math.random());
  }

  #drop() {
    clearTimeout(this.#timer);
    this.#attempt.abort();
    this.#isNextUnasked = false;
    this.#link = this.socketId = this.transport = undefined;
    this.#tokens.disconnected();
    for (const subscription of this.#subscriptions.values()) subscription.disconnected();
  }

  /** @param {T.State} state */
  #stop(state) {
    globalThis.removeEventListener?.('online', this.#online);
    this.#drop();
    this.#setState(state);
  }

  /** Tries one transport. @param {number} index */
  async #open(index) {
    const { credentials, timeout = 5000, pingAfter = 25000, WebSocket } = this.#options;
    const order = this.#order;
    this.#drop();
    const { signal } = (this.#attempt = new AbortController());
    let token = '';
    let connection = '';
    let greetedAt = 0;
    let posts = Promise.resolve();
    let isPosting = false;
    // What was sent before a close still goes out.
    const io = new AbortController();
    const hangUp = () => io.abort();
    signal.onabort = () => posts.then(hangUp, hangUp);

    /** @param {any} [error] */
    const end = (error) => {
      if (signal.aborted) return;
      const isRefused = (error?.code >= 4000 && error.code < 4100) || (error?.refused && !greetedAt);
      if (isRefused && !this.#tokens.mayCure(error.message)) {
        this.#stop('failed');
        return this.emit('error', error);
      }
      const reached = greetedAt || isRefused || error?.code >= 4100;
      if (!reached && order[index + 1]) return void this.#open(index + 1);
      // The network was at fault, not other tabs.
      if (error && !greetedAt) this.#isCrowded = false;
      if (greetedAt && Date.now() - greetedAt > timeout) this.#failures = 0;
      this.#drop();
      this.#after(this.#backoff(this.#failures++), () => this.#open(0));
      this.#setState('reconnecting');
      if (error?.code === TOO_LARGE) this.emit('error', error);
    };

    const stall = () => {
      if (!signal.aborted) this.#isCrowded = isPosting;
      end();
    };

    /** @type {T.Link} */
    const link = {
      WebSocket,
      transport: order[index],
      isCrowded: this.#isCrowded,
      init: { signal: io.signal, credentials },
      url: (route = '', query = {}) =>
        `${this.#url}${route}?${new URLSearchParams(token ? { token, ...query } : query)}`,
      // One post at a time keeps them in order.
      send: (body) => {
        const url = `${this.#url}/send?${new URLSearchParams({ connection })}`;
        posts = posts.then(async () => {
          isPosting = true;
          try {
            await post(url, { credentials, body, keepalive: body.length < MAX_KEEPALIVE_LENGTH }, 2 * timeout);
            link.onPosted?.();
          } catch (/** @type {any} */ error) {
            if (error.status !== 413) throw error;
            this.emit('error', error);
          }
          isPosting = false;
        });
        posts.catch((error) => (error.name === 'TimeoutError' ? stall() : end()));
      },
      receive: (message) => {
        if (signal.aborted) return;
        const { event, channel } = message;
        const data = typeof message.data === 'string' ? parse(message.data) : message.data;
        this.#after(pingAfter, () => {
          this.#after(2 * timeout, stall);
          this.#send('pusher:ping');
        });
        if (channel && event !== 'pusher:error') return this.#route(channel, message, data);
        this.#tokens.receive(event, data);
        if (event === 'pusher:connection_established') {
          // A second greeting answers a poll whose connection was gone.
          if (greetedAt) return end();
          greetedAt = Date.now();
          connection = data.connection_token;
          this.#link = link;
          this.socketId = data.socket_id;
          this.transport = link.transport;
          this.#isCrowded = false;
          this.#tokens.connected();
          for (const subscription of this.#subscriptions.values()) subscription.ask();
          this.#setState('connected');
        } else if (event === 'pusher:error') {
          const error = failure(data.message, { code: data.code });
          if (data.code >= 4000 && data.code < 4300) end(error);
          else this.emit('error', error);
        } else if (event === 'pusher:ping') this.#send('pusher:pong');
        else if (event === 'crier:refreshed') for (const subscription of this.#subscriptions.values()) subscription.retry();
      },
    };

    this.#after(6 * timeout, end);
    try {
      token = await this.#tokens.first();
    } catch (error) {
      index = order.length; // Another transport would not help.
      end();
      return this.emit('error', error);
    }
    if (signal.aborted) return;
    this.#after(timeout, end);
    transports[order[index]](link).then(end, end);
  }

  /** @param {string} name */
  #subscriptionTo(name) {
    const subscription = this.#subscriptions.get(name) ?? new Subscription(name, this.#connection);
    this.#subscriptions.set(name, subscription);
    return subscription;
  }

  /** @param {string} name @param {T.Message} message @param {any} data */
  #route(name, message, data) {
    const isUnasked = this.#isNextUnasked;
    this.#isNextUnasked = message.event === 'crier:unasked';
    if (this.#isNextUnasked) return;
    const isNew = message.event === 'pusher_internal:subscription_succeeded' && this.#subscriptionTo(name).isUnwanted;
    if (isNew) {
      // The backend has subscribed this connection.
      const channel = this.subscribe(name);
      channel.stop('removed');
      this.emit('channel', channel);
      if (channel.status === 'released') return this.#send('pusher:unsubscribe', { channel: name });
    }
    this.#subscriptions.get(name)?.receive(message, data, isUnasked);
  }

  /** @param {string} channel */
  async #authorize(channel) {
    const { authorize, authEndpoint, authHeaders: headers, credentials } = this.#options;
    const socketId = String(this.socketId);
    if (authorize || !authEndpoint) return authorize?.({ socketId, channel });
    const body = new URLSearchParams({ socket_id: socketId, channel_name: channel });
    return (await post(authEndpoint, { headers, credentials, body }, 30000)).json();
  }
}
