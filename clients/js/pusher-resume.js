// Resume for stock pusher-js and Laravel Echo: `resume(pusher)` or `resume(echo)`.

const RETRY_MS = 2000;

/**
 * Makes each history channel replay what it missed while the client was away. A channel that
 * cannot be replayed gets a `crier:gap` event. Call it once, before subscribing.
 * @template Client
 * @param {Client} client A `Pusher` or an `Echo`.
 * @returns {Client}
 */
export function resume(client) {
  const pusher = /** @type {any} */ (client).connector?.pusher ?? client;

  /**
   * Keyed by channel object, so that leaving a channel forgets its position.
   * @type {WeakMap<object, {id?: string}>}
   */
  const positions = new WeakMap();
  /** The user's own channel is made anew at each sign-in. @type {Map<string, object>} */
  const userChannelKeys = new Map();

  /** @param {string} name */
  function find(name) {
    const own = pusher.user?.serverToUserChannel;
    if (own?.name !== name) return { channel: pusher.channel(name), key: pusher.channel(name) };
    if (!userChannelKeys.has(name)) userChannelKeys.set(name, {});
    return { channel: own, key: userChannelKeys.get(name) };
  }

  /** pusher-js never asks again after a passing failure. @param {any} channel */
  function retryLater(channel) {
    const socketId = pusher.connection.socket_id;
    const retry = () => {
      const { state, socket_id: current } = pusher.connection;
      const wanted = find(channel.name).channel === channel && !channel.subscriptionCancelled;
      if (wanted && state === 'connected' && current === socketId) channel.subscribe();
    };
    setTimeout(retry, RETRY_MS * (0.5 + Math.random()));
  }

  /** @param {import('./types.js').Message} message */
  function track({ event, channel: name, id, data }) {
    const { channel, key } = find(name ?? '');
    if (!channel) return;
    const position = positions.get(key);
    if (event === 'pusher_internal:subscription_succeeded') {
      positions.set(key, { id });
      if (position && !position.id) channel.emit('crier:gap', { reason: 'reconnected' });
    } else if (event === 'pusher:subscription_error') {
      if ((typeof data === 'string' ? JSON.parse(data) : data).status >= 500) retryLater(channel);
    } else if (position && id) position.id = id;
  }

  // pusher-js drops the `id` before any public hook, so it is read from the transport.
  function watchTransport() {
    pusher.connection.connection.transport.bind_global(
      (/** @type {string} */ name, /** @type {{data: string}} */ frame) => {
        if (name === 'message') track(JSON.parse(frame.data));
      },
    );
  }
  pusher.connection.bind('connected', watchTransport);
  if (pusher.connection.state === 'connected') watchTransport();

  const sendEvent = pusher.send_event.bind(pusher);
  /** @type {(event: string, data: any, channel?: string) => boolean} */
  pusher.send_event = (event, data, channel) => {
    const since = event === 'pusher:subscribe' && positions.get(find(data.channel).key)?.id;
    return sendEvent(event, since ? { ...data, since } : data, channel);
  };
  return client;
}
