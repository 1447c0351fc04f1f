// How an HTTP socket ends: after its answers have been read, and under TLS with a close_notify.
import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { Duplex } from 'node:stream';
import { describe, test } from 'node:test';
import tls from 'node:tls';
import { OPCODE, frame } from '../misbehaving/crowd.js';
import {
  defer, httpHead, makeCertificate, once, range, rawSocket, startCrier, upgradeHead, waitFor,
} from '../support/index.js';

const ALERT_RECORD = 21;
const LARGE_EVENTS = { 'max-event-bytes': 8_000_000, 'max-backlog-bytes': 32_000_000 };

/** Publishes an event of `bytes`, and returns the path of a poll that it answers. */
async function pathOfLargeAnswer(crier, bytes) {
  const { cursor } = (await crier.request('/app/crier/poll?channel=news')).json;
  await crier.publish('news', 'large', 'x'.repeat(bytes));
  return `/app/crier/poll?cursor=${cursor}`;
}

describe('a slow reader', { concurrency: 3 }, () => {
  test('gets all of an answer while idle sockets are closed to make room', async (t) => {
    const files = 100;
    const crier = await startCrier(t, LARGE_EVENTS, { wrapper: ['prlimit', `--nofile=${files}`] });
    // The kernel holds the rest of the smaller ones, and crier that of the larger.
    const readers = [];
    for (const [bytes, ...headers] of [[200_000], [250_000], [300_000], [4_000_000], [4_000_000, 'Connection: close']]) {
      const reader = await rawSocket(t, crier);
      reader.socket.once('data', () => reader.socket.pause());
      await reader.write(httpHead(`GET ${await pathOfLargeAnswer(crier, bytes)}`, ...headers)).until(/ 200 /);
      readers.push(reader);
    }
    const idle = await Promise.all(range(files + 20).map(() => rawSocket(t, crier)));
    await waitFor(() => idle.some(({ socket }) => socket.destroyed), 'an idle socket to be closed');
    for (const reader of readers) {
      reader.socket.resume();
      await waitFor(() => reader.received.endsWith(']}\n'), 'the end of the answer');
      const [head, body] = reader.received.split('\r\n\r\n');
      assert.equal(body.length, Number(head.match(/Content-Length: (\d+)/)[1]));
      assert.equal(JSON.parse(body).messages.at(-1).event, 'large');
    }
  });

  test('gives way to a newcomer if no socket is idle', async (t) => {
    const files = 60;
    const crier = await startCrier(t, LARGE_EVENTS, { wrapper: ['prlimit', `--nofile=${files}`] });
    const request = httpHead(`GET ${await pathOfLargeAnswer(crier, 1_000_000)}`);
    for (let opened = 0; opened < files; opened++) {
      const reader = await rawSocket(t, crier);
      reader.socket.once('data', () => reader.socket.pause());
      await reader.write(request).until(/^HTTP\/1.1 200 /);
    }
  });
});

describe('TLS ends with a close_notify', { concurrency: 3 }, () => {
  /** A TLS 1.2 socket, since that leaves the type of each record in the clear. */
  async function tapped(t) {
    const { cert, key, pem } = await makeCertificate(t);
    const crier = await startCrier(t, { 'tls-cert': cert, 'tls-key': key }, { ca: pem });
    const tcp = connect({ port: crier.port, host: '127.0.0.1', allowHalfOpen: true });
    const chunks = [];
    const wire = new Duplex({ read() {}, write: (bytes, _, done) => tcp.write(bytes, () => done()) });
    tcp.on('error', () => {}).on('data', (bytes) => chunks.push(bytes) && wire.push(bytes));
    const socket = tls.connect({ socket: wire, host: '127.0.0.1', ca: pem, maxVersion: 'TLSv1.2' });
    defer(t, () => [socket, tcp].forEach((each) => each.destroy()));
    let received = '';
    let failure;
    socket.setEncoding('latin1').on('data', (text) => (received += text)).on('error', (error) => (failure = error));
    await once(socket, 'secureConnect');
    const until = (pattern) => waitFor(() => pattern.test(received), String(pattern));
    async function notified() {
      await waitFor(() => tcp.readableEnded || tcp.destroyed, 'the server to close the socket');
      const bytes = Buffer.concat(chunks);
      let type;
      for (let at = 0; at < bytes.length; at += 5 + bytes.readUInt16BE(at + 3)) type = bytes[at];
      assert.equal(type, ALERT_RECORD);
      await waitFor(() => socket.readableEnded || failure, 'the end of the stream');
      assert.ifError(failure);
    }
    return { crier, socket, until, notified };
  }

  const goAway = '\0\0\0\x04\0\0\0\0\0' + '\0\0\x08\x07\0\0\0\0\0' + '\0'.repeat(8);
  const stop = ({ crier }) => crier.stop();
  const sendFrame = (...parts) => ({ socket }) => socket.write(frame(...parts));
  const cases = [
    ['after the last answer', httpHead('GET /healthz', 'Connection: close'), /"ok"/],
    ["in answer to the client's own", httpHead('GET /healthz'), /"ok"/, ({ socket }) => socket.end()],
    ['on an idle socket when the server stops', httpHead('GET /healthz'), /"ok"/, stop],
    ['after a stream', httpHead('GET /app/crier/sse'), /established/, stop],
    ["after a client's GOAWAY", `PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${goAway}`, /./s],
    ["after a WebSocket's closing handshake", upgradeHead('/app/crier'), /established/, sendFrame(OPCODE.close)],
    ['after a bad frame', upgradeHead('/app/crier'), /established/, sendFrame(OPCODE.more)],
  ];
  for (const [name, request, answer, end] of cases) {
    test(name, async (t) => {
      const peer = await tapped(t);
      peer.socket.write(request);
      await peer.until(answer);
      await end?.(peer);
      await peer.notified();
    });
  }
});
