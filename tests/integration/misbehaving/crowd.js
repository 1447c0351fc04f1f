// Many bare sockets that keep nothing of what they are sent.
import { connect } from 'node:net';
import { defer, once, range, sleep, upgradeHead, waitFor, within } from '../support/index.js';

const OPENED_AT_ONCE = 50;
const DRIP_MS = 500;

export const OPCODE = { more: 0, text: 1, close: 8, ping: 9, pong: 10 };

/** A client's WebSocket frame, with a mask of zeros. The payload is under 65536 bytes. */
export function frame(opcode, payload = '', isFinal = true) {
  const { length } = payload;
  const size = length < 126 ? [0x80 | length] : [0x80 | 126, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([(isFinal ? 0x80 : 0) | opcode, ...size, 0, 0, 0, 0]), Buffer.from(payload)]);
}

export const command = (event, data = {}) => frame(OPCODE.text, JSON.stringify({ event, data }));

export const repeated = (bytes, times) => Buffer.concat(range(times).map(() => bytes));

/** Opens `count` sockets, and awaits `begin(socket, index)` for each. */
export async function openCrowd(owner, crier, count, begin = () => {}) {
  const sockets = [];
  defer(owner, () => sockets.forEach((socket) => socket.destroy()));
  const openNext = async () => {
    while (sockets.length < count) {
      const socket = connect({ port: crier.port, host: '127.0.0.1' }).on('error', () => {});
      const index = sockets.push(socket) - 1;
      await once(socket.resume(), 'connect');
      await begin(socket, index);
    }
  };
  await Promise.all(range(OPENED_AT_ONCE).map(openNext));
  return sockets;
}

export async function upgrade(socket) {
  socket.write(upgradeHead('/app/crier'));
  await once(socket, 'data');
}

/** Resolves once the kernel has taken `bytes`, or the socket has closed. */
export const send = (socket, bytes) =>
  within(new Promise((resolve) => socket.write(bytes, resolve)), 'the server to read or close');

/** Writes as fast as the server reads, until `maxBytes` have gone or the socket closes. */
export async function flood(socket, bytes, maxBytes) {
  for (let sent = 0; sent < maxBytes && !socket.destroyed; sent += bytes.length) {
    await send(socket, bytes);
    await sleep(0);
  }
}

/** Waits for the server to close them all, and meanwhile sends any `drip` twice a second. */
export async function allClosed(sockets, drip) {
  const dripAll = () => sockets.forEach((socket) => socket.writable && socket.write(drip));
  const dripping = drip && setInterval(dripAll, DRIP_MS);
  await waitFor(() => sockets.every(({ destroyed }) => destroyed), 'the server to close every socket').finally(() =>
    clearInterval(dripping),
  );
}
