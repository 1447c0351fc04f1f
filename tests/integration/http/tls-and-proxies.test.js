// TLS, base-path and trusted-proxies.
import assert from 'node:assert/strict';
import { copyFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import tls from 'node:tls';
import {
  becomesIdle, connect, defer, httpHead, Inbox, makeCertificate, once, range, rawSocket, serveHttp, startCrier, startCrierOn,
  TRANSPORTS, upgradeHead, waitFor,
} from '../support/index.js';
import { command } from '../misbehaving/crowd.js';
import { Child } from '../support/process.js';
import { connectPusher, STOCK_TRANSPORTS } from '../support/stock.js';

const tlsSettings = ({ cert, key }) => ({ 'tls-cert': cert, 'tls-key': key });

const connectAll = (t, crier) =>
  Promise.all(TRANSPORTS.map((transport) => connect(t, crier, { transport, channels: ['news'] })));

async function assertAllHear(crier, clients, event) {
  await crier.publish('news', event);
  for (const client of clients) await client.until(event);
}

async function handshake(crier, options) {
  const socket = tls.connect({ host: '127.0.0.1', port: crier.port, ca: crier.ca, ...options });
  try {
    await once(socket, 'secureConnect');
    const name = socket.getPeerCertificate().subject?.CN;
    const group = socket.getEphemeralKeyInfo()?.name;
    return { name, group, version: socket.getProtocol(), alpn: socket.alpnProtocol, isResumed: socket.isSessionReused() };
  } finally {
    socket.destroy();
  }
}

describe('deployment', { concurrency: 3 }, () => {
  test('TLS carries every transport, through large bursts and a stalled reader', async (t) => {
    const certificate = await makeCertificate(t);
    const crier = await startCrier(t, tlsSettings(certificate), { ca: certificate.pem });
    assert.match(crier.url, /^https:/);
    const clients = await connectAll(t, crier);
    clients[0].link.socket().pause();
    const texts = range(100).map((n) => String(n).padEnd(30000, '.'));
    await crier.api('/batch_events', { batch: texts.map((data) => ({ channel: 'news', name: 'big', data })) });
    for (const client of clients.reverse()) {
      client.link.socket().resume();
      for (const text of texts) assert.ok((await client.next()).data === text, client.transport);
      await client.sendText(JSON.stringify({ event: 'pusher:ping', data: texts[0] }));
      await client.until('pusher:pong');
      client.close('fin');
    }
    await becomesIdle(crier);
  });

  test('TLS is 1.2 or later, offers both versions of HTTP, and turns plain or stalled clients away', async (t) => {
    const certificate = await makeCertificate(t);
    const crier = await startCrier(t, { ...tlsSettings(certificate), 'handshake-timeout': 1 }, { ca: certificate.pem });
    assert.equal((await handshake(crier, { maxVersion: 'TLSv1.2' })).version, 'TLSv1.2');
    assert.equal((await handshake(crier, { ALPNProtocols: ['http/1.1', 'h2'] })).alpn, 'h2');
    assert.equal((await handshake(crier, { ALPNProtocols: ['other', 'http/1.1'] })).alpn, 'http/1.1');
    assert.equal((await handshake(crier, { maxVersion: 'TLSv1.2' })).group, 'X25519');
    const old = { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT:@SECLEVEL=0' };
    await assert.rejects(handshake(crier, old), /alert|reset|disconnected/i);
    const sockets = await Promise.all(
      [httpHead('GET /healthz'), '\x16\x03\x01', ''].map(async (text) => (await rawSocket(t, crier)).write(text)),
    );
    for (const socket of sockets) await socket.closed();
    assert.match(sockets[0].received, / 400 .*this port speaks TLS/s);
  });

  test('a client may update its keys, after either kind of key share', async (t) => {
    const certificate = await makeCertificate(t);
    const crier = await startCrier(t, tlsSettings(certificate), { ca: certificate.pem });
    for (const group of ['X25519', 'P-256']) {
      const client = new Child(t, 'openssl', ['s_client', '-connect', `127.0.0.1:${crier.port}`, '-groups', group]);
      client.process.stdin.write('K\n');
      await client.printed(/KEYUPDATE/);
      client.process.stdin.write(httpHead('GET /healthz'));
      await client.printed(/HTTP\/1.1 200/);
    }
  });

  test('a session resumes on any worker', async (t) => {
    const certificate = await makeCertificate(t);
    const crier = await startCrierOn(t, 'redis', { ...tlsSettings(certificate), workers: 4 }, { ca: certificate.pem });
    for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
      const first = tls.connect({ host: '127.0.0.1', port: crier.port, ca: crier.ca, maxVersion });
      const [session] = await once(first.resume(), 'session');
      first.destroy();
      const resumed = await Promise.all(range(20).map(() => handshake(crier, { session, maxVersion })));
      assert.deepEqual(resumed.map(({ isResumed }) => isResumed), range(20).map(() => true));
    }
  });

  test('over TLS, a handshake may be large, be split anywhere, and have a frame behind it', async (t) => {
    const certificate = await makeCertificate(t);
    const crier = await startCrier(t, tlsSettings(certificate), { ca: certificate.pem });
    const head = upgradeHead('/app/crier').replace('Host', `Cookie: ${'c'.repeat(40000)}\r\nHost`);
    const bytes = Buffer.concat([Buffer.from(httpHead('GET /healthz') + head), command('pusher:ping')]);
    for (const cut of [3, 50, 20000, bytes.length - 30, bytes.length - 1]) {
      const socket = tls.connect({ host: '127.0.0.1', port: crier.port, ca: crier.ca });
      defer(t, () => socket.destroy());
      let received = '';
      socket.setEncoding('latin1').on('data', (text) => (received += text));
      socket.write(bytes.subarray(0, cut), () => socket.write(bytes.subarray(cut)));
      await waitFor(() => / 200 .* 101 .*pusher:pong/s.test(received), `a pong with a cut at ${cut}`);
    }
  });

  test('SIGHUP takes a new certificate on every worker, keeps it over a bad one, and drops no one', async (t) => {
    const [live, fresh, stray] = await Promise.all(['old', 'new', 'stray'].map((name) => makeCertificate(t, { name })));
    const crier = await startCrierOn(t, 'redis', { ...tlsSettings(live), workers: 2 }, { ca: [live.pem, fresh.pem] });
    const clients = await connectAll(t, crier);
    const allServe = async (wanted) =>
      (await Promise.all(range(12).map(() => handshake(crier)))).every(({ name }) => name === wanted);
    assert.ok(await allServe('old'));

    copyFileSync(fresh.cert, live.cert);
    copyFileSync(fresh.key, live.key);
    crier.signal('SIGHUP');
    await waitFor(() => allServe('new'));
    await assertAllHear(crier, clients, 'after-the-reload');

    copyFileSync(stray.key, live.key);
    crier.signal('SIGHUP');
    await crier.logged(/tls-key/);
    assert.ok(await allServe('new'));
    await assertAllHear(crier, clients, 'after-the-bad-reload');
  });

  test('base-path moves every URL, and is not part of a signature', async (t) => {
    const crier = await startCrier(t, { 'base-path': '/push' });
    await assertAllHear(crier, await connectAll(t, crier), 'under-the-prefix');
    await Promise.all(STOCK_TRANSPORTS.map((transport) => connectPusher(t, crier, { transport })));

    const query = `auth_key=crier&auth_timestamp=${Math.floor(Date.now() / 1000)}&auth_version=1.0`;
    const signature = crier.hmac(`GET\n/apps/crier/channels\n${query}`);
    assert.equal((await crier.request(`/apps/crier/channels?${query}&auth_signature=${signature}`)).status, 200);

    const root = crier.with({ url: crier.url.replace('/push', '') });
    for (const path of ['/app/crier/poll', '/pushy/app/crier/poll', '/pushapp/crier/poll']) {
      assert.equal((await root.request(path)).status, 404, path);
    }
  });

  test('X-Forwarded-For counts only as far as trusted proxies wrote it', async (t) => {
    const addresses = new Inbox();
    const hook = await serveHttp(t, async (request, response) => {
      addresses.push((await json(request)).ip);
      response.end('{"allow":true}');
    });
    const settings = { hook: `connect=${hook.url}/` };
    const wary = await startCrier(t, settings);
    const trusting = await startCrier(t, { ...settings, 'trusted-proxies': ['127.0.0.1', '192.0.2.0/24'] });

    const cases = [
      [wary, '203.0.113.9', '127.0.0.1'],
      [trusting, undefined, '127.0.0.1'],
      [trusting, '203.0.113.9', '203.0.113.9'],
      [trusting, '198.51.100.1, 203.0.113.9, 192.0.2.7', '203.0.113.9'],
      [trusting, ['198.51.100.1', '203.0.113.9'], '203.0.113.9'],
      [trusting, '2001:db8::1', '2001:db8::1'],
      [trusting, '203.0.113.9:50123, 192.0.2.7:443', '203.0.113.9'],
      [trusting, '[2001:db8::1]:50123', '2001:db8::1'],
      [trusting, '198.51.100.1, <not an address>', '127.0.0.1'],
    ];
    for (const [crier, forwarded, expected] of cases) {
      for (const transport of ['websocket', 'sse']) {
        await connect(t, crier, { transport, headers: forwarded && { 'x-forwarded-for': forwarded } });
        assert.equal(await addresses.next(), expected, String(forwarded));
      }
    }
  });
});
