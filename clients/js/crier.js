// The crier client. It is one file so that a page can import it with no build step.
/** @import * as T from './types.js' */

const TOO_LARGE = 1009;

/** @type {(message: string, fields?: object) => T.Failure} */
const failure = (message, fields) => Object.assign(new Error(message), fields);

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @type {(url: string, init: RequestInit) => Promise<Response>} */
async function request(url, init) {
  const response = await fetch(url, init);
  const { ok, status } = response;
  if (ok) return response;
  const reason = parse(await response.text())?.error;
  // A proxy's refusal has no reason, and another transport may pass it.
  throw failure(reason ?? `HTTP ${status}`, { status, refused: reason && status < 405 });
}

/** @type {(url: string, init: RequestInit, timeout: number) => Promise<Response>} */
const post = (url, init, timeout) =>
  request(url, { ...init, method: 'POST', signal: AbortSignal.timeout(timeout) });

/** @type {Record<T.Transport, (link: T.Link) => Promise<unknown>>} */
const transports = {
  websocket: (link) =>
    new Promise((_, reject) => {
      const socket = new (link.WebSocket ?? WebSocket)(link.url().replace('http', 'ws'));
      link.send = (text) => socket.send(text);
      link.init.signal.onabort = () => socket.close();
      socket.onmessage = (/** @type {MessageEvent} */ { data }) => link.receive(parse(data));
      socket.onerror = socket.onclose = (/** @type {any} */ { code, reason }) =>
        reject(failure(reason || 'connection closed', { code }));
    }),

  async sse(link) {
    const body = /** @type {ReadableStream} */ ((await request(link.url('/sse'), link.init)).body);
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = '', chunk; !(chunk = await reader.read()).done; ) {
      const lines = chunk.value.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) if (line.startsWith('data:')) link.receive(parse(line.slice(5)));
    }
  },

  async poll(link) {
    for (let cursor = ''; ; ) {
      const url = link.url('/poll', cursor ? { cursor } : {});
      const poll = async () => (await request(url, link.init)).json();
      // Repeating a cursor recovers a lost response.
      /** @type {{cursor: string, messages: T.Message[]}} */
      const answer = await (cursor ? poll().catch(poll) : poll());
      answer.messages.forEach(link.receive);
      cursor = answer.cursor;
    }
  },
};

/** @template Events */
class Emitter {
  /** @type {Set<[keyof Events, Function]>} */
  #listeners = new Set();

  /**
   * Returns a function that removes the listener.
   * @template {keyof Events} Name
   * @param {Name} name
   * @param {(value: Events[Name]) => void} listener
   */
  on(name, listener) {
    /** @type {[Name, Function]} */
    const entry = [name, listener];
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  /** @internal @param {keyof Events} name @param {unknown} [value] */
  emit(name, value) {
    for (const [wanted, listener] of [...this.#listeners]) {
      try {
        if (wanted === name) listener(value);
      } catch (error) {
        // Reported apart, so that it costs no event.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}

/** @extends {Emitter<T.ChannelEvents>} */
export class Channel extends Emitter {
  subscribed = false;
  /** @type {Map<string, any>} */
  members = new Map();
  #resuming = false;
  #client;

  /** @param {Crier} client @param {string} name @param {T.Start} start */
  constructor(client, name, { since, last }) {
    super();
    this.#client = client;
    this.name = name;
    this.id = since;
    this.last = last;
  }

  /**
   * Listens for one named event.
   * @param {string} name @param {(data: any, event: T.ChannelEvent) => void} listener
   */
  bind(name, listener) {
    return this.on('event', (event) => event.event === name && listener(event.data, event));
  }

  /**
   * Sends a `client-` event, or returns false while not subscribed.
   * @param {string} event @param {unknown} data
   */
  trigger(event, data = {}) {
    if (this.subscribed) this.#client.send(event, data, this.name);
    return this.subscribed;
  }

  /** @internal @param {T.Message} message @param {any} data */
  receive({ event, id, data: text, user_id: userId }, data) {
    if (event === 'pusher_internal:subscription_succeeded') return this.#start(id, data);
    if (!this.subscribed) return;
    this.id = id ?? this.id;
    if (event === 'crier:gap') this.emit('gap', data);
    else if (event === 'pusher_internal:member_added') this.#join(data.user_id, data.user_info);
    else if (event === 'pusher_internal:member_removed') this.#leave(data.user_id);
    else if (!/^pusher(_internal)?:/.test(event)) {
      this.emit('event', { event, data, text, id, userId });
    }
  }

  /** @param {string | undefined} id @param {any} data */
  #start(id, data) {
    const missed = this.#resuming && !this.id;
    const members = new Map(Object.entries(data.presence?.hash ?? {}));
    if (this.#resuming) {
      for (const user of this.members.keys()) if (!members.has(user)) this.#leave(user);
      members.forEach((info, user) => this.#join(user, info));
    } else this.members = members;
    this.id = id;
    this.last = undefined;
    this.subscribed = this.#resuming = true;
    this.emit('subscribed');
    if (missed) this.emit('gap', { reason: 'reconnected' });
  }

  /** @param {string} id @param {unknown} info */
  #join(id, info) {
    const known = this.members.has(id);
    this.members.set(id, info);
    if (!known) this.emit('join', { id, info });
  }

  /** @param {string} id */
  #leave(id) {
    const info = this.members.get(id);
    if (this.members.delete(id)) this.emit('leave', { id, info });
  }
}

/** @extends {Emitter<T.ClientEvents>} */
export class Crier extends Emitter {
  /** @type {T.State} */
  state = 'closed';
  /** @type {T.Transport | undefined} */
  transport;
  /** @type {string | undefined} */
  socketId;
  /** @type {Map<string, Channel>} */
  #channels = new Map();
  /** Unanswered subscribes: only the latest answer counts. @type {Map<string, number>} */
  #pending = new Map();
  /** @type {WeakSet<Channel>} */
  #asked = new WeakSet();
  /** @type {T.Link | undefined} */
  #link;
  #attempt = new AbortController();
  /** @type {any} */
  #timer;
  #failures = 0;
  #url;
  #options;
  #order;

  /** @param {string} url @param {T.Options} options */
  constructor(url, options = {}) {
    super();
    const base = new URL(url, globalThis.location?.href).href.replace(/^ws/, 'http');
    this.#url = `${base.replace(/\/$/, '')}/app/${options.key ?? 'crier'}`;
    this.#options = options;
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
    // Or the server would wait for the next poll before announcing the departure.
    for (const channel of this.transport === 'poll' ? this.#channels.keys() : []) {
      if (channel.startsWith('presence-')) this.send('pusher:unsubscribe', { channel });
    }
    this.#stop('closed');
  }

  /** @param {string} name @param {T.Start} start */
  subscribe(name, start = {}) {
    let channel = this.#channels.get(name);
    if (!channel) {
      this.#channels.set(name, (channel = new Channel(this, name, start)));
      this.#subscribe(channel);
    }
    return channel;
  }

  /** @param {string} name */
  unsubscribe(name) {
    const channel = this.#channels.get(name);
    if (!channel) return;
    channel.subscribed = false;
    this.#channels.delete(name);
    this.send('pusher:unsubscribe', { channel: name });
  }

  /** @internal @param {string} event @param {unknown} data @param {string} [channel] */
  send(event, data = {}, channel) {
    this.#link?.send(JSON.stringify({ event, data, channel }));
  }

  #online = () => (this.socketId ? this.send('pusher:ping') : this.#open(0));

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
    this.#link = this.socketId = this.transport = undefined;
    this.#pending.clear();
    for (const channel of this.#channels.values()) channel.subscribed = false;
  }

  /** @param {T.State} state */
  #stop(state) {
    globalThis.removeEventListener?.('online', this.#online);
    this.#drop();
    this.#setState(state);
  }

  /** Tries one transport. @param {number} index */
  async #open(index) {
    const { getToken, credentials, timeout = 5000, pingAfter = 25000, WebSocket } = this.#options;
    const order = this.#order;
    this.#drop();
    const { signal } = (this.#attempt = new AbortController());
    let token = '';
    let connection = '';
    let greetedAt = 0;
    let posts = Promise.resolve();
    // What was sent before a close still goes out.
    const io = new AbortController();
    const hangUp = () => io.abort();
    signal.onabort = () => posts.then(hangUp, hangUp);

    /** @param {any} [error] */
    const end = (error) => {
      if (signal.aborted) return;
      if ((error?.code >= 4000 && error.code < 4100) || (error?.refused && !greetedAt)) {
        this.#stop('failed');
        return this.emit('error', error);
      }
      const reached = greetedAt || error?.code >= 4100;
      if (!reached && order[index + 1]) return void this.#open(index + 1);
      if (greetedAt && Date.now() - greetedAt > timeout) this.#failures = 0;
      this.#drop();
      this.#after(this.#backoff(this.#failures++), () => this.#open(0));
      this.#setState('reconnecting');
      if (error?.code === TOO_LARGE) this.emit('error', error);
    };

    /** @type {T.Link} */
    const link = {
      WebSocket,
      init: { signal: io.signal, credentials },
      url: (route = '', query = {}) =>
        `${this.#url}${route}?${new URLSearchParams(token ? { token, ...query } : query)}`,
      // One post at a time keeps them in order.
      send: (body) => {
        const url = `${this.#url}/send?${new URLSearchParams({ connection })}`;
        posts = posts.then(async () => {
          try {
            await post(url, { credentials, body }, 2 * timeout);
          } catch (/** @type {any} */ error) {
            if (error.status !== 413) throw error;
            this.emit('error', error);
          }
        });
        posts.catch(() => end());
      },
      receive: (message) => {
        if (signal.aborted) return;
        const { event, channel } = message;
        const data = typeof message.data === 'string' ? parse(message.data) : message.data;
        this.#after(pingAfter, () => {
          this.#after(2 * timeout, end);
          this.send('pusher:ping');
        });
        if (event === 'pusher:connection_established') {
          // A second greeting answers a poll whose connection was gone.
          if (greetedAt) return end();
          greetedAt = Date.now();
          connection = data.connection_token;
          this.#link = link;
          this.socketId = data.socket_id;
          this.transport = order[index];
          this.#channels.forEach((channel) => this.#subscribe(channel));
          this.#setState('connected');
        } else if (event === 'pusher:error') {
          const error = failure(data.message, { code: data.code });
          if (data.code >= 4000 && data.code < 4300) end(error);
          else this.emit('error', error);
        } else if (event === 'pusher:ping') this.send('pusher:pong');
        else if (channel) this.#route(channel, message, data);
      },
    };

    this.#after(6 * timeout, end);
    try {
      token = (await Promise.resolve().then(getToken)) ?? '';
    } catch (error) {
      index = order.length; // Another transport would not help.
      end();
      return this.emit('error', error);
    }
    if (signal.aborted) return;
    this.#after(timeout, end);
    transports[order[index]](link).then(end, end);
  }

  /** @param {string} name @param {T.Message} message @param {any} data */
  #route(name, message, data) {
    const answer = /^pusher\w*:subscription_(succeeded|error)/.exec(message.event)?.[1];
    if (answer) {
      const left = (this.#pending.get(name) ?? 1) - 1;
      if (left) return void this.#pending.set(name, left);
      this.#pending.delete(name);
    }
    const channel = this.#channels.get(name);
    if (!channel || (answer && !this.#asked.has(channel))) return;
    if (answer === 'error') this.#refuse(channel, failure(data.error, { status: data.status }));
    else channel.receive(message, data);
  }

  /** @param {Channel} channel @param {any} error */
  #refuse(channel, error) {
    const link = this.#link;
    channel.subscribed = false;
    if (!(error?.status < 500)) {
      const retry = () => link === this.#link && this.#subscribe(channel);
      /** @type {any} */ (setTimeout(retry, this.#backoff(3))).unref?.();
    }
    channel.emit('error', error);
  }

  /** @param {Channel} channel */
  async #subscribe(channel) {
    const { name, id: since, last } = channel;
    const link = this.#link;
    const wanted = () => link && link === this.#link && this.#channels.get(name) === channel;
    try {
      const grant = wanted() && /^(private|presence)-/.test(name) && (await this.#authorize(name));
      if (!wanted()) return;
      this.#asked.add(channel);
      this.#pending.set(name, (this.#pending.get(name) ?? 0) + 1);
      this.send('pusher:subscribe', { ...grant, channel: name, ...(since ? { since } : { last }) });
    } catch (error) {
      if (wanted()) this.#refuse(channel, error);
    }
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
