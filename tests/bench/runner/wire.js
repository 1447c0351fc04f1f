// The bytes of requests and events, as far as the servers share them.
import { seededRandom } from '../../integration/support/random.js';
import { STAMP } from './generator.js';

const HOST = 'Host: 127.0.0.1\r\n';

export const get = (path, headers = '') => `GET ${path} HTTP/1.1\r\n${HOST}${headers}\r\n`;

export const post = (path, body = '', headers = '') =>
  `POST ${path} HTTP/1.1\r\n${HOST}${headers}Content-Length: ${body.length}\r\n\r\n${body}`;

export const upgrade = (path, { compression } = {}) =>
  get(
    path,
    'Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n' +
      'Sec-WebSocket-Key: Y3JpZXIgYmVuY2htYXJrIQ==\r\n' +
      (compression ? 'Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n' : ''),
  );

export const eventStream = (path) => get(path, 'Accept: text/event-stream\r\n');

export const redisCommand = (...words) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;

export const channelQuery = (channels) => channels.map((channel) => `channel=${encodeURIComponent(channel)}`).join('&');

/** An event whose JSON, as a subscriber gets it, is `size` bytes, or as few more as hold the stamp. */
export function sizedEvent(channel, size, event = 'e') {
  const envelope = JSON.stringify({ event, channel, data: '' }).length;
  return { event, channel, data: STAMP.padEnd(size - envelope, 'x') };
}

const WORDS = 'paid packed shipped delivered returned standard express London Paris Berlin Madrid Lisbon'.split(' ');

/** The same, with data like an app's: a list of orders, whose values differ for each `seed`. */
export function variedEvent(channel, size, seed) {
  const { int, pick } = seededRandom(seed);
  const order = () => ({
    order_id: int(1e6, 1e7),
    status: pick(WORDS.slice(0, 5)),
    shipping: pick(WORDS.slice(5, 7)),
    city: pick(WORDS.slice(7)),
    total: int(100, 99999) / 100,
    updated_at: new Date(1.8e12 + int(0, 86400) * 1000).toISOString(),
  });
  const event = (orders, note = '') => ({ event: 'e', channel, data: JSON.stringify({ id: STAMP, orders, note }) });
  const length = (orders) => JSON.stringify(event(orders)).length;
  const orders = [];
  for (let next = order(); length([...orders, next]) <= size; next = order()) orders.push(next);
  const room = size - length(orders);
  return event(orders, Array.from({ length: room }, () => pick(WORDS)).join(' ').slice(0, room));
}

export const pusherMessage = (event, data) => JSON.stringify({ event: `pusher:${event}`, data });
export const refreshMessage = (token) => JSON.stringify({ event: 'crier:refresh', data: { token } });
export const REFRESHED = 'crier:refreshed';
export const GREETED = 'connection_established';
export const SUBSCRIBED = 'subscription_succeeded';
