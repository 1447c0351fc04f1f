// Pusher's and Laravel's own libraries, unchanged. They default to public hosts, so every host
// option is set here.
import Echo from 'laravel-echo';
import PusherSdk from 'pusher';
import Pusher from 'pusher-js';
import { defer } from './cleanup.js';
import { Inbox, within } from './wait.js';

export { Pusher };

export const STOCK_TRANSPORTS = ['ws', 'xhr_streaming', 'xhr_polling'];

export function pusherSdk(server, options = {}) {
  const { hostname, port, protocol } = new URL(server.url);
  const { id: appId, key, secret } = server.app;
  return new PusherSdk({ appId, key, secret, host: hostname, port, useTLS: protocol === 'https:', ...options });
}

/** The options that point pusher-js at `server`. Plain data, so they can go to a browser too. */
export function pusherHosts(server, transport = 'ws') {
  const { hostname, port, protocol, pathname } = new URL(server.url);
  const basePath = pathname.replace(/\/$/, '');
  return {
    cluster: '',
    wsHost: hostname,
    wsPort: Number(port),
    wssPort: Number(port),
    wsPath: basePath,
    httpHost: hostname,
    httpPort: Number(port),
    httpsPort: Number(port),
    httpPath: `${basePath}/pusher`,
    statsHost: `${hostname}:${port}`,
    enableStats: false,
    forceTLS: protocol === 'https:',
    enabledTransports: [transport].flat(),
  };
}

/** The app's auth endpoints, played by the SDK. `user` is `{id, user_info, watchlist}`. */
function clientOptions(server, { transport, user, sdk = pusherSdk(server), ...options }) {
  const authorize = ({ socketId, channelName }, done) => {
    const member = channelName.startsWith('presence-') ? { user_id: user.id, user_info: user.user_info } : undefined;
    done(null, sdk.authorizeChannel(socketId, channelName, member));
  };
  return {
    ...pusherHosts(server, transport),
    channelAuthorization: { customHandler: authorize },
    userAuthentication: { customHandler: ({ socketId }, done) => done(null, sdk.authenticateUser(socketId, user)) },
    ...options,
  };
}

/** Resolves to the data of the next `event` of a pusher-js channel, connection or user. */
export function nextEvent(emitter, event) {
  return within(new Promise((resolve) => emitter.bind(event, resolve)), `pusher-js event ${event}`);
}

/** An Inbox of `{event, data}` for everything that `emitter` emits from now on. */
export function record(emitter) {
  const inbox = new Inbox();
  emitter.bind_global((event, data) => inbox.push({ event, data }));
  return inbox;
}

async function adopt(owner, pusher) {
  const sockets = [];
  pusher.connection.bind('connected', () => sockets.push(pusher.connection.connection.transport.socket));
  defer(owner, () => {
    pusher.disconnect();
    // On Node, closing a WebSocket that the server has closed leaves a timer of 30 s running.
    for (const socket of sockets) socket._closeTimer?.unref();
  });
  await nextEvent(pusher.connection, 'connected');
}

/** A connected pusher-js. Options: `transport` (of STOCK_TRANSPORTS), `user`, `sdk`, and its own. */
export async function connectPusher(owner, server, options = {}) {
  const pusher = new Pusher(server.app.key, clientOptions(server, options));
  await adopt(owner, pusher);
  return pusher;
}

/** A connected laravel-echo, with the same options. */
export async function connectEcho(owner, server, options = {}) {
  const echo = new Echo({
    broadcaster: 'reverb',
    key: server.app.key,
    Pusher,
    withoutInterceptors: true,
    ...clientOptions(server, options),
  });
  await adopt(owner, echo.connector.pusher);
  return echo;
}
