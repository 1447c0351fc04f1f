// HTTP/2 through Node's client, and through bare frames for what that would not send.
import assert from 'node:assert/strict';
import http2 from 'node:http2';
import net from 'node:net';
import { before, describe, test } from 'node:test';
import {
  TEST_APP, becomesIdle, connect, defer, makeCertificate, once, range, rawSocket, sleep, startCrier, startRedis,
  suiteOwner, uniqueName, waitFor,
} from '../support/index.js';

const authorization = `Bearer ${TEST_APP.secret}`;

function open(t, crier, options) {
  const session = http2.connect(crier.url, { ca: crier.ca, maxSessionMemory: 1000, ...options });
  defer(t, () => session.destroy());
  return session.on('error', () => {});
}

/** A stream that collects its `status`, `headers` and `text`. It is left open if `body` is null. */
function start(session, path, { body, ...headers } = {}) {
  const method = body === undefined ? 'GET' : 'POST';
  const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: body === undefined });
  stream.text = '';
  stream.on('response', (head) => Object.assign(stream, { head, status: head[':status'] }));
  stream.on('error', () => {}).setEncoding('utf8').on('data', (text) => (stream.text += text));
  if (body) stream.end(typeof body === 'string' ? body : JSON.stringify(body));
  stream.until = (text) => waitFor(() => stream.text.includes(text), text);
  return stream;
}

async function call(session, path, options) {
  const stream = start(session, path, options);
  await once(stream, 'end');
  return stream;
}

const publish = (session, channel, data) =>
  call(session, '/apps/crier/events', { authorization, body: { channel, name: 'n', data } });

async function subscribe(session, channel) {
  const stream = start(session, `/app/crier/sse?channel=${channel}`);
  await stream.until('subscription_succeeded');
  return stream;
}

const PREFACE = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';
const [HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE, CONTINUATION] = [1, 3, 4, 6, 8, 9];
function frame(type, flags, id, payload = '') {
  const head = Buffer.alloc(9);
  head.writeUIntBE(payload.length, 0, 3);
  head.writeUInt16BE(type * 256 + flags, 3);
  head.writeUInt32BE(id, 5);
  return Buffer.concat([head, Buffer.from(payload, 'latin1')]);
}
const field = (name, value) => `\0${String.fromCharCode(name.length)}${name}${String.fromCharCode(value.length)}${value}`;
const getBlock = (path) => `\x82\x86${field(':path', path)}${field(':authority', 'a')}`;
const rawSession = async (t, crier) =>
  (await rawSocket(t, crier)).write(PREFACE).write(frame(SETTINGS, 0, 0));

for (const isTls of [false, true]) {
  describe(isTls ? 'HTTP/2 by ALPN' : 'HTTP/2 by prior knowledge', { concurrency: 3 }, () => {
    const owner = suiteOwner();
    let crier;
    before(async () => {
      const { cert, key, pem } = isTls ? await makeCertificate(owner) : {};
      const settings = { 'tls-cert': cert, 'tls-key': key, 'max-backlog-bytes': 1_000_000 };
      crier = await startCrier(owner, settings, { ca: pem, command: 'demo' });
    });

    test('one socket carries streams, polls, sends and publishes, in order', async (t) => {
      const [session, channel] = [open(t, crier), uniqueName()];
      const streams = await Promise.all(range(120).map(() => subscribe(session, channel)));
      const { cursor } = JSON.parse((await call(session, `/app/crier/poll?channel=${channel}`)).text);
      const poll = start(session, `/app/crier/poll?channel=${channel}&cursor=${cursor}`);
      const answers = await Promise.all(range(50).map((n) => publish(session, channel, `é${n}.`)));
      assert.ok(answers.every(({ status }) => status === 200));
      await poll.until('é0.');
      for (const stream of streams) {
        await stream.until('é49.');
        assert.deepEqual(stream.text.match(/é\d+/g), range(50).map((n) => `é${n}`));
      }
      const [, token] = streams[0].text.match(/connection_token[\\":]+([\w-]+)/);
      const sent = await call(session, `/app/crier/send?connection=${token}`, { body: { event: 'pusher:ping' } });
      assert.equal(sent.status, 204);
      await streams[0].until('pusher:pong');
    });

    test('pages, HEAD, Expect and large bodies work as in HTTP/1.1', async (t) => {
      const [session, channel] = [open(t, crier), uniqueName()];
      const page = await call(session, '/');
      assert.equal(page.text, (await crier.request('/')).text);
      assert.match(page.head['content-security-policy'], /default-src/);
      const head = await call(session, '/', { ':method': 'HEAD' });
      assert.deepEqual([head.text, head.head['content-length']], ['', page.head['content-length']]);

      const reader = await subscribe(session, channel);
      const upload = start(session, '/apps/crier/events', { authorization, expect: '100-continue', body: null });
      await once(upload, 'continue');
      const data = `${'x'.repeat(200_000)}.`;
      upload.end(JSON.stringify({ channel, name: 'n', data }).padEnd(3_000_000));
      await reader.until(data);
    });

    test('a stalled stream loses nothing up to its cap, is then closed, and harms no other', async (t) => {
      const [session, channel] = [open(t, crier), uniqueName()];
      const [healthy, late, stalled] = await Promise.all(range(3).map(() => subscribe(session, channel)));
      const send = async (numbers) => {
        for (const n of numbers) {
          await publish(session, channel, `é${n}.`.padEnd(50_000));
          await healthy.until(`é${n}.`);
        }
      };
      late.pause();
      stalled.pause();
      await send(range(12));
      await late.resume().until('é11.');
      await send(range(40).slice(12));
      await crier.logged(/reads too slowly/);
      await waitFor(() => stalled.resume().closed, 'the stalled stream to end');
      await late.until('é39.');
      assert.deepEqual(late.text.match(/é\d+/g), range(40).map((n) => `é${n}`));
      const heard = stalled.text.match(/é\d+/g);
      assert.deepEqual(heard, range(heard.length).map((n) => `é${n}`));
    });
  });
}

describe("HTTP/2's limits", { concurrency: 3 }, () => {
  test('a refused request gets a status and a cause, and its socket goes on', async (t) => {
    const crier = await startCrier(t, { 'handshake-timeout': 1 });
    const session = open(t, crier, { maxSendHeaderBlockLength: 1_000_000 });
    const cases = [
      ['/healthz', { cookie: range(3).map((n) => `c${n}=${'a'.repeat(30000)}`) }, 431, '65536 bytes'],
      ['/app/crier/send', { body: 'x'.repeat(2_000_000) }, 413, '65536 bytes'],
      ['/app/crier/send', { body: null }, 408, 'handshake-timeout'],
      ['/healthz?%', {}, 400, '%25'],
      ['/healthz', { ':method': 'PROPFIND' }, 501, 'method'],
    ];
    for (const [path, options, status, cause] of cases) {
      const stream = start(session, path, options);
      await stream.until(cause);
      assert.equal(stream.status, status);
    }
    assert.equal((await call(session, '/healthz', { cookie: 'c'.repeat(60000) })).status, 200);
  });

  test('a stream or a socket that goes ends its connections, and a stop tells those that stay', async (t) => {
    const crier = await startCrier(t, {}, { admin: true });
    const [leaving, staying] = [open(t, crier), open(t, crier)];
    const streams = await Promise.all([leaving, leaving, staying, staying].map((session) => subscribe(session, 'news')));
    streams[2].close(http2.constants.NGHTTP2_CANCEL);
    leaving.destroy();
    await waitFor(async () => (await crier.metric('crier_connections{transport="sse"}')) === 1, 'three to end');
    const goodbye = once(staying, 'goaway');
    await crier.stop();
    await streams[3].until('4200');
    assert.equal((await goodbye)[0], http2.constants.NGHTTP2_NO_ERROR);
  });

  test('streams, resets and unfinished heads are bounded, while others are served', async (t) => {
    const crier = await startCrier(t, { 'handshake-timeout': 1 }, { admin: true });
    const bystander = await connect(t, crier, { channels: ['news'] });
    const request = (n, path) => frame(HEADERS, 5, 2 * n + 1, getBlock(path));

    const greedy = await rawSession(t, crier);
    greedy.write(Buffer.concat(range(1010).map((n) => request(n, '/app/crier/sse'))));
    await crier.logged(/1000 streams at most/);
    await waitFor(async () => (await crier.metric('crier_connections{transport="sse"}')) === 1000, 'the streams');
    greedy.socket.destroy();

    const floods = [
      range(3000).flatMap((n) => [request(n, '/app/crier/poll'), frame(RST_STREAM, 0, 2 * n + 1, '\0\0\0\x08')]),
      [frame(HEADERS, 1, 1, getBlock('/')), ...range(3000).map(() => frame(CONTINUATION, 0, 1, field('a', 'b'.repeat(100))))],
      [frame(PING, 0, 1, 'on a stream')],
    ];
    for (const frames of floods) {
      const { socket } = (await rawSession(t, crier)).write(Buffer.concat(frames));
      await waitFor(() => socket.destroyed, 'the server to close the socket');
    }
    await crier.publish('news', 'served');
    await bystander.until('served');
    await becomesIdle(crier);
  });

  test('a proxy whose clients leave in a crowd keeps its socket', async (t) => {
    const proxy = await rawSession(t, await startCrier(t));
    const unfinished = (id) => frame(HEADERS, 4, id, getBlock('/healthz'));
    const leavers = range(1500).flatMap((n) => [unfinished(2 * n + 1), frame(RST_STREAM, 0, 2 * n + 1, '\0\0\0\x08')]);
    proxy.write(Buffer.concat([...leavers, frame(HEADERS, 5, 3001, getBlock('/nowhere'))]));
    await proxy.until(/"error"/);
  });

  test('a slow reader gets an answer with no body that waits behind large ones', async (t) => {
    const crier = await startCrier(t, {}, { command: 'demo' });
    const socket = net.connect({ host: '127.0.0.1', port: crier.port }).pause();
    defer(t, () => socket.destroy());
    const wide = '\x40\0\0\0';
    const large = range(200).map((n) => frame(HEADERS, 5, 2 * n + 1, getBlock('/clients/js/crier.js')));
    const head = frame(HEADERS, 5, 401, field(':method', 'HEAD') + getBlock('/healthz').slice(1));
    const settings = [frame(SETTINGS, 0, 0, `\0\x04${wide}`), frame(WINDOW_UPDATE, 0, 0, wide)];
    socket.write(Buffer.concat([Buffer.from(PREFACE), ...settings, ...large, head]));
    await sleep(2500); // past the time to read a close message
    let received = '';
    socket.setEncoding('latin1').on('data', (text) => (received += text)).resume();
    const answerStart = frame(HEADERS, 5, 401).subarray(3).toString('latin1');
    await waitFor(() => received.includes(answerStart), 'the answer to HEAD');
  });

  test('an EventSource is never refused for good while a server stops', async (t) => {
    const redis = await startRedis(t);
    const crier = await startCrier(t, { redis: redis.url });
    const session = open(t, crier);
    await subscribe(session, 'news');
    // The last step of stopping waits for Redis.
    redis.freeze();
    const stopped = crier.stop();
    await waitFor(async () => (await call(session, '/healthz')).text.includes('shutting down'));
    const { status, head, text } = await call(session, '/app/crier/sse', { origin: crier.url });
    assert.deepEqual([status, head['content-type']], [200, 'text/event-stream']);
    assert.equal(head['access-control-allow-origin'], crier.url);
    assert.match(text, /^retry: \d+\n.*shutting down/s);
    redis.thaw();
    await stopped;
  });

  test('a header cannot carry a line break in', async (t) => {
    const crier = await startCrier(t);
    const socket = await rawSession(t, crier);
    const block = getBlock('/app/crier/poll') + field('access-control-request-headers', 'a\r\nb: c');
    await socket.write(frame(HEADERS, 5, 1, block)).until(/forbidden character/);
  });
});
