// HTTP as odd clients speak it.
import assert from 'node:assert/strict';
import { Agent } from 'node:http';
import { before, describe, test } from 'node:test';
import {
  becomesIdle,
  connect,
  defer,
  httpHead,
  openFiles,
  range,
  rawSocket,
  sleep,
  startCrier,
  suiteOwner,
  TEST_APP,
  uniqueName,
  upgradeHead,
  waitFor,
} from '../support/index.js';

const BEARER = `Authorization: Bearer ${TEST_APP.secret}`;
const publishHead = (...headers) => httpHead('POST /apps/crier/events', BEARER, ...headers);
const eventBody = (channel, data) => JSON.stringify({ channel, name: 'e', data });
const publishRequest = (channel, data) =>
  publishHead(`Content-Length: ${eventBody(channel, data).length}`) + eventBody(channel, data);

describe('HTTP framing', () => {
  const owner = suiteOwner();
  let crier;
  before(async () => (crier = await startCrier(owner, { 'poll-grace': 0.2 })));

  async function listen(t) {
    const channel = uniqueName();
    const client = await connect(t, crier, { channels: [channel] });
    const heard = async () => {
      await crier.publish(channel, 'done');
      await client.until('done');
      return client.all('e').map(({ data }) => data);
    };
    return { channel, heard, socket: await rawSocket(t, crier) };
  }

  const answers = (socket, count) => waitFor(() => socket.statuses.length === count, `${count} answers`);

  test('pipelined requests take effect and are answered in order, whatever each waits for', async (t) => {
    const { channel, heard, socket } = await listen(t);
    const kinds = [
      (n) => [publishRequest(channel, String(n)), 200, String(n)],
      () => [`${publishHead('Content-Length: 1')}{`, 400],
      () => [httpHead('GET /nowhere'), 404],
      () => [httpHead('HEAD /healthz'), 200],
      () => [httpHead('GET /apps/crier/channels', BEARER), 200],
    ];
    const script = range(1500).map((n) => kinds[n < 600 ? Number(n % 7 === 3) : (n * n) % 11 % kinds.length](n));
    socket.write(script.map(([text]) => text).join(''));
    await answers(socket, script.length);
    assert.deepEqual(socket.statuses, script.map(([, status]) => status));
    assert.deepEqual(await heard(), script.flatMap(([, , data]) => data ?? []));
  });

  test('an escaped line break in a URL neither cuts a name short nor adds a header', async (t) => {
    const socket = await rawSocket(t, crier);
    await socket.write(httpHead('GET /app/crier/poll?x=%0D%0Aorigin:evil&channel=a%0Ab')).until(/\r\n\r\n\{.*\}/);
    assert.doesNotMatch(socket.received, /evil|subscription_succeeded/);
  });

  test('a client that closes its end at once still gets its answers', async (t) => {
    const { channel, heard, socket } = await listen(t);
    socket.socket.end(publishRequest(channel, '1') + httpHead('GET /healthz') + publishRequest(channel, '2'));
    await socket.closed();
    assert.deepEqual(socket.statuses, [200, 200, 200]);
    assert.deepEqual(await heard(), ['1', '2']);
  });

  test('the forms that devices and proxies send are understood', async (t) => {
    const forms = [
      ['GET /healthz HTTP/1.0\r\n\r\n', 'close'],
      ['GET /healthz HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n', 'keep-alive'],
      [`\r\n${httpHead('GET /healthz', 'Empty:', 'Connection: TE, Close')}`, 'close'],
      [httpHead('GET http://crier.test:6001/healthz?x', 'X: 1', 'x: 2'), 'keep-alive'],
      [httpHead('GET /%68ealthz', `Cookie: ${'c'.repeat(65000)}`), 'keep-alive'],
      [httpHead('GET /healthz', ...range(3000).map((n) => `h${n % 1000}: ${n}`)), 'keep-alive'],
      [httpHead('GET /apps/crier/channels?filter_by_prefix=\u00e9|[]{}', `authorization:\tBearer ${TEST_APP.secret} `), 'keep-alive'],
      ...['x', 'accept-ch', 'x-forwarded'].map((name) => [httpHead('GET /apps/crier/channels', `${name}: 1`, BEARER), 'keep-alive']),
    ];
    for (const [text, connection] of forms) {
      const socket = await rawSocket(t, crier);
      await socket.write(text).until(/\r\n\r\n\{/);
      assert.match(socket.received, new RegExp(`^HTTP/1.1 200 .*Date: .*Connection: ${connection}`, 's'), text.slice(0, 60));
    }
  });

  test('surplus bytes after a body, or after an early refusal, end the socket', async (t) => {
    const requests = [publishRequest('a', '1'), `${httpHead('POST /nowhere', 'Content-Length: 2')}{}`];
    for (const text of requests)
      await (await rawSocket(t, crier)).write(`${text}${'surplus'.repeat(50)}\r\n\r\n`).closed();
    await becomesIdle(crier);
  });

  test('one socket serves request after request, refused ones too', async (t) => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    defer(t, () => agent.destroy());
    const sockets = new Set();
    agent.on('free', (socket) => sockets.add(socket));
    const headers = { authorization: `Bearer ${TEST_APP.secret}` };
    for (const n of range(10)) {
      assert.equal(
        (await crier.request('/apps/crier/events', { agent, headers, body: eventBody('a', n) })).status,
        200,
      );
      assert.equal((await crier.request('/apps/crier/events', { agent, headers, body: '' })).status, 400);
      assert.equal((await crier.request('/healthz', { agent })).status, 200);
    }
    assert.equal(sockets.size, 1);
  });

  test('a request that comes a few bytes at a time is put together', async (t) => {
    const { channel, heard, socket } = await listen(t);
    for (const piece of publishRequest(channel, 'slow').match(/.{1,9}/gs)) {
      socket.write(piece);
      await crier.request('/healthz');
    }
    await socket.until(/ 200 /);
    assert.deepEqual(await heard(), ['slow']);
  });

  test('Expect: 100-continue is answered', async (t) => {
    const { channel, heard, socket } = await listen(t);
    const body = eventBody(channel, 'expected');
    await socket.write(publishHead('Expect: 100-continue', `Content-Length: ${body.length}`)).until(/ 100 /);
    await socket.write(body).until(/ 200 /);
    assert.deepEqual(await heard(), ['expected']);
  });

  test('a chunked body is read, with extensions and trailers, and so is an empty one', async (t) => {
    const { channel, heard, socket } = await listen(t);
    const chunks = eventBody(channel, 'chunked').match(/.{1,11}/g).map((text) => `${text.length.toString(16)};a=b\r\n${text}\r\n`);
    socket.write(`${publishHead('Transfer-Encoding: Chunked')}${chunks.join('')}0\r\nAuthorization: no\r\n\r\n`);
    socket.write(`${httpHead('POST /apps/crier/users/ann/terminate_connections', BEARER, 'Transfer-Encoding: chunked')}0\r\n\r\n`);
    await answers(socket, 2);
    assert.deepEqual(socket.statuses, [200, 200]);
    assert.deepEqual(await heard(), ['chunked']);
  });

  test('an impossible or huge Content-Length is refused before any body', async (t) => {
    for (const [length, status] of [
      ['-1', 400],
      ['12x', 400],
      ['9'.repeat(30), 400],
      ['2000000000', 413],
    ]) {
      const socket = await rawSocket(t, crier);
      await socket.write(publishHead(`Content-Length: ${length}`)).until(/"error"/);
      assert.deepEqual(socket.statuses, [status], length);
    }
  });

  test('a body that is cut short publishes nothing', async (t) => {
    const { channel, heard, socket } = await listen(t);
    const body = eventBody(channel, 'cut');
    socket.socket.end(publishHead(`Content-Length: ${body.length + 5}`) + body);
    await socket.closed();
    assert.match(socket.received, / 400 .*cut short/s);
    assert.deepEqual(await heard(), []);
  });

  test('an offer to upgrade to HTTP/2, as Java sends, gets an answer in HTTP/1.1', async (t) => {
    const { channel, heard, socket } = await listen(t);
    const body = eventBody(channel, 'h2c');
    const offer = ['Connection: Upgrade, HTTP2-Settings', 'Upgrade: h2c', 'HTTP2-Settings: AAEAAEAAAAIAAAAB'];
    await socket.write(publishHead(...offer, `Content-Length: ${body.length}`) + body).until(/\r\n\r\n\{/);
    assert.deepEqual(socket.statuses, [200]);
    assert.deepEqual(await heard(), ['h2c']);
  });

  test('other methods, protocols and noise harm nothing', async (t) => {
    const texts = [
      ...['PUT', 'PATCH', 'DELETE', 'HEAD', 'CONNECT'].map((method) =>
        httpHead(`${method} /apps/crier/events`, 'Content-Length: 0'),
      ),
      httpHead('GET /app/crier', 'Connection: Upgrade', 'Upgrade: unknown'),
      httpHead(`GET /${'x'.repeat(40000)}`),
      httpHead('GET /app/crier/sse?channel=%zz%00'),
      '\x16\x03\x01\x02\x00 noise\r\n\r\n',
    ];
    for (const text of texts) {
      const socket = (await rawSocket(t, crier)).write(text);
      await answers(socket, 1);
      assert.ok(
        socket.statuses.every((status) => status >= 400),
        socket.received,
      );
    }
    await becomesIdle(crier);
  });

  test('a parked request whose peer leaves is closed at once, without a spin', async (t) => {
    await becomesIdle(crier);
    const files = openFiles(crier);
    const { cursor } = (await crier.request('/app/crier/poll?channel=a')).json;
    const paths = ['/app/crier/sse?channel=a', `/app/crier/poll?channel=a&cursor=${cursor}`];
    const sockets = await Promise.all(
      paths.map(async (path) => (await rawSocket(t, crier)).write(httpHead(`GET ${path}`))),
    );
    await sockets[0].until(/subscription_succeeded/);
    for (const { socket } of sockets) socket.destroy();
    await waitFor(() => openFiles(crier) <= files);
    await becomesIdle(crier);
  });

  test('a slow reader gets the last answers that the kernel still holds', async (t) => {
    const sockets = await Promise.all(range(12).map(() => rawSocket(t, crier)));
    // Where the kernel's buffers end varies, so each asks for another amount.
    const countOf = (n) => 600 + 100 * n;
    for (const [n, { socket }] of sockets.entries()) {
      socket.pause().write(httpHead('GET /healthz').repeat(countOf(n) - 1) + httpHead('GET /healthz', 'Connection: close'));
    }
    await sleep(2500); // past the time to read a close message
    for (const [n, socket] of sockets.entries()) {
      socket.socket.resume();
      await socket.closed();
      assert.equal(socket.statuses.length, countOf(n));
    }
  });

  test('Connection: close is obeyed, whatever space is around it', async (t) => {
    for (const value of ['close', '\tClose\t', 'te, close\t, other']) {
      const socket = await rawSocket(t, crier);
      await socket.write(httpHead('GET /healthz', `Connection: ${value}`) + httpHead('GET /healthz')).closed();
      assert.deepEqual(socket.statuses, [200]);
    }
  });

  test('a request sent behind a stream ends it', async (t) => {
    const socket = await rawSocket(t, crier);
    await socket.write(httpHead('GET /app/crier/sse?channel=a')).until(/subscription_succeeded/);
    await socket.write(httpHead('GET /app/crier/sse?channel=b')).closed();
    assert.deepEqual(socket.statuses, [200]);
    await becomesIdle(crier);
  });

  test('a socket that has served a request can become a WebSocket', async (t) => {
    const socket = await rawSocket(t, crier);
    await socket.write(httpHead('GET /healthz')).until(/ 200 /);
    await socket.write(upgradeHead('/app/crier')).until(/connection_established/);
  });
});
