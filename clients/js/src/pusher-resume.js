// Resume, tokens and receipts for stock pusher-js and Laravel Echo: `resume(pusher)` or `resume(echo)`.
import { Acks } from './acks.js';
import { resultOf } from './emitter.js';
import { matches } from './glob.js';
import { parse } from './http.js';
import { advance, firstSince, leavesGap } from './position.js';
import { authorizeByToken, connectWithTokens, retryDelay, userOf } from './pusher-tokens.js';
/** @import * as T from '../types.js' */

/**
 * @typedef {object} ResumeOptions
 * @property {T.Options['getToken']} [getToken] Gives a JWT for each connection, and before one expires.
 * @property {boolean} [signatures] With `getToken`: go on asking the auth endpoint too.
 * @property {Record<string, T.ChannelOptions>} [channels] Options by glob; the first that matches applies.
 */

/**
 * What is known of one channel.
 * @typedef {{options: T.ChannelOptions, acks: Acks, id?: string, hasStarted?: boolean, isRemoved?: boolean}} Progress
 */

/**
 * Makes each history channel replay what it missed while the client was away. A channel that
 * cannot be replayed gets a `crier:gap` event. Call it once, before subscribing.
 * @template Client
 * @param {Client} client A `Pusher` or an `Echo`.
 * @param {ResumeOptions} options
 * @returns {Client & {ack(channel: string, id?: string): void, refresh(): void}}
 */
export function resume(client, { getToken, signatures, channels = {} } = {}) {
  const pusher = /** @type {any} */ (client).connector?.pusher ?? client;
  const sendEvent = pusher.send_event.bind(pusher);
  const tokens = getToken && connectWithTokens(pusher, getToken);
  if (tokens && !signatures) authorizeByToken(pusher);

  /** Keyed by channel object, so that leaving a channel forgets it. @type {WeakMap<object, Progress>} */
  const progresses = new WeakMap();
  /** The user's own channel is made anew at each sign-in. @type {Map<string, object>} */
  const userChannelKeys = new Map();
  /** The message that pusher-js is handing out, and what its listeners returned. */
  let current = { metadata: {}, results: /** @type {unknown[]} */ ([]) };
  let isNextUnasked = false;

  /** @param {string} name */
  function channelOf(name) {
    const own = pusher.user?.serverToUserChannel;
    return own?.name === name ? own : pusher.channel(name);
  }

  /** @param {any} channel */
  function progressOf(channel) {
    const { name } = channel;
    const isOwn = channel === pusher.user?.serverToUserChannel;
    if (isOwn && !userChannelKeys.has(name)) userChannelKeys.set(name, {});
    const key = isOwn ? userChannelKeys.get(name) : channel;
    const progress = progresses.get(key) ?? {
      options: Object.entries(channels).find(([glob]) => matches(glob, name))?.[1] ?? {},
      acks: new Acks((id) => channelOf(name)?.subscribed && sendEvent('crier:ack', { id }, name)),
    };
    progresses.set(key, progress);
    return progress;
  }

  /** pusher-js drops what listeners return, and gives them no id. @param {any} dispatcher */
  function watchListeners(dispatcher) {
    if (Object.hasOwn(dispatcher, 'emit')) return;
    /** @type {(event: string, data: unknown, metadata?: object) => unknown} */
    dispatcher.emit = (event, data, metadata) => {
      const { results } = current;
      const details = { ...metadata, ...current.metadata };
      for (const listener of dispatcher.global_callbacks) results.push(resultOf(() => listener(event, data)));
      for (const { fn, context } of dispatcher.callbacks.get(event) ?? []) {
        results.push(resultOf(() => fn.call(context ?? globalThis, data, details)));
      }
      return dispatcher;
    };
  }

  /** pusher-js never asks again after a passing failure. @param {any} channel */
  function retryLater(channel) {
    const socketId = pusher.connection.socket_id;
    const retry = () => {
      const { state, socket_id: latest } = pusher.connection;
      const wanted = channelOf(channel.name) === channel && !channel.subscriptionCancelled;
      if (wanted && state === 'connected' && latest === socketId) channel.subscribe();
    };
    setTimeout(retry, retryDelay());
  }

  /** @param {any} channel @param {string | undefined} id @param {boolean} isAsked */
  function begin(channel, id, isAsked) {
    const progress = progressOf(channel);
    const { hasStarted, options } = progress;
    const hasMissed = leavesGap(id, isAsked, hasStarted, hasStarted ? progress.id : firstSince(options));
    Object.assign(progress, { id, hasStarted: true, isRemoved: false });
    if (!isAsked && !channel.members?.myID) channel.members?.setMyID(pusher.user.user_data?.id ?? userOf(pusher));
    // By then pusher-js has had the message too.
    queueMicrotask(() => progress.acks.repeat());
    if (hasMissed) channel.emit('crier:gap', { reason: isAsked ? 'reconnected' : 'resubscribed' });
  }

  /** Sees each message before pusher-js does. @param {T.Message} message */
  function track(message) {
    const { event, channel: name, id, key } = message;
    const data = () => (typeof message.data === 'string' ? parse(message.data) : message.data);
    const isSuccess = event === 'pusher_internal:subscription_succeeded';
    const isAsked = !isNextUnasked;
    isNextUnasked = event === 'crier:unasked';
    current = { metadata: {}, results: [] };
    if (!name) return tokens?.receive(event, data());
    if (isSuccess && !channelOf(name)) {
      // The backend has subscribed this connection.
      pusher.channels.add(name, pusher).subscribed = true;
      pusher.global_emitter.emit('crier:subscribed', { channel: name });
      if (channelOf(name)) channelOf(name).subscribed = false;
    }
    const channel = channelOf(name);
    if (!channel) return;
    const progress = progressOf(channel);
    if (isSuccess) begin(channel, id, isAsked);
    else if (event === 'pusher:subscription_error') {
      if (data().status >= 500) retryLater(channel);
    } else if (event === 'crier:unsubscribed') {
      progress.isRemoved = true;
      channel.disconnect();
    } else if (event === 'crier:acked') progress.acks.confirm(data().id);
    else if (progress.hasStarted && id) {
      progress.id = advance(progress.id, message);
      if (event.startsWith('crier:') && key === undefined) return;
      [channel, pusher.user, pusher.global_emitter].forEach(watchListeners);
      const { results } = (current = { metadata: { id, key }, results: [] });
      if (progress.options.autoAck) queueMicrotask(() => progress.acks.ackAfter(id, results));
    }
  }

  // pusher-js drops the `id` before any public hook, so it is read from the transport.
  function watchTransport() {
    isNextUnasked = false;
    pusher.connection.connection.transport.bind_global(
      (/** @type {string} */ name, /** @type {{data: string}} */ frame) => {
        if (name === 'message') track(JSON.parse(frame.data));
      },
    );
  }
  pusher.connection.bind('connected', watchTransport);
  if (pusher.connection.state === 'connected') watchTransport();

  /** @type {(event: string, data: any, name?: string) => boolean} */
  pusher.send_event = (event, data, name) => {
    const channel = event === 'pusher:subscribe' && channelOf(data.channel);
    if (!channel) return sendEvent(event, data, name);
    const { id, hasStarted, isRemoved, options } = progressOf(channel);
    // A sign-in asks for the user's channel by itself.
    if (isRemoved && channel !== pusher.channel(data.channel)) return (channel.subscriptionPending = false);
    const { last, keys, interval } = options;
    return sendEvent(event, { ...data, keys, interval, ...(hasStarted ? { since: id } : { since: firstSince(options), last }) });
  };

  pusher.subscribeAll = () => {
    for (const channel of pusher.allChannels()) if (!progressOf(channel).isRemoved) pusher.subscribe(channel.name);
  };

  // pusher-js makes a user's own channel only at a sign-in, which a token does without.
  const addChannel = pusher.channels.add.bind(pusher.channels);
  pusher.channels.add = (/** @type {string} */ name) => {
    if (!name.startsWith('#server-to-user-')) return addChannel(name, pusher);
    const plain = () => new pusher.channels.constructor().add('plain', pusher);
    return (pusher.channels.channels[name] ??= Object.assign(plain(), { name }));
  };

  return Object.assign(/** @type {Client & object} */ (client), {
    /** @type {(name: string, id?: string) => void} */
    ack(name, id) {
      if (!channelOf(name)) throw new Error(`cannot acknowledge on ${name}, which is not subscribed`);
      const progress = progressOf(channelOf(name));
      id ??= progress.id;
      if (id) progress.acks.ack(id);
    },
    refresh: () => void tokens?.refresh(),
  });
}
