// Clients who misbehave are refused or timed out, and leave nothing behind.
// `scripts/soak crowds` runs the same at full size, and measures what they cost.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { OPCODE, command, frame, openCrowd, send } from './misbehaving/crowd.js';
import { KINDS, SETTINGS, stallReaders } from './misbehaving/kinds.js';
import { becomesEmpty, connect, httpHead, range, rawSocket, startCrier, upgradeHead } from './support/index.js';

describe('misbehaving clients', { concurrency: 7 }, () => {
  for (const { name, few, run } of KINDS) {
    test(name, async (t) => {
      const crier = await startCrier(t, SETTINGS, { admin: true });
      const bystander = await connect(t, crier, { channels: ['news'] });
      await run(t, crier, few);
      await crier.publish('news', 'served');
      await bystander.until('served');
      bystander.close();
      await becomesEmpty(crier);
    });
  }

  test('polls that hold no socket still count against the limit of open files', async (t) => {
    const files = 100;
    const crier = await startCrier(t, {}, { wrapper: ['prlimit', `--nofile=${files}`] });
    const statuses = [];
    for (const n of range(files)) statuses.push((await crier.request(`/app/crier/poll?channel=c${n}`)).status);
    assert.deepEqual([statuses[0], statuses.at(-1)], [200, 503]);
    await crier.publish('news', 'served');
  });

  test('of too many half-sent requests the oldest is closed, and a quiet socket is not', async (t) => {
    const crier = await startCrier(t, { 'handshake-timeout': 600 });
    const [quiet, oldest] = [await rawSocket(t, crier), await rawSocket(t, crier)];
    oldest.write('GET /');
    await crier.request('/healthz');
    await openCrowd(t, crier, 2048, (socket) => send(socket, 'GET /'));
    await oldest.closed();
    await quiet.write(httpHead('GET /healthz')).until(/HTTP\/1.1 200/);
  });

  test('the longest ping, between fragments, gets one pong and before the answer', async (t) => {
    const raw = await rawSocket(t, await startCrier(t));
    await raw.write(upgradeHead('/app/crier')).until(/connection_established.*}/);
    raw.received = '';
    const ping = 'p'.repeat(125);
    const [start, end] = [frame(OPCODE.text, '{"event":', false), frame(OPCODE.more, '"pusher:ping"}')];
    await raw.write(Buffer.concat([start, frame(OPCODE.ping, ping), end])).until(/pusher:pong/);
    await raw.write(command('pusher:subscribe', { channel: 'news' })).until(/subscription_succeeded/);
    assert.deepEqual(raw.received.split('\x81')[0], `\x8a\x7d${ping}`);
    assert.equal(raw.received.split('\x8a').length, 2);
  });

  test("stalled readers make way once copies for them pass the worker's cap, and others lose nothing", async (t) => {
    const crier = await startCrier(t, { 'max-worker-backlog-bytes': 2_000_000 }, { admin: true });
    await stallReaders(t, crier, 12);
    const reader = await connect(t, crier, { transport: 'sse', channels: ['stalled'] });
    for (const n of range(3)) {
      await crier.publish('stalled', 'bulk', String(n).padEnd(250_000));
      assert.equal(Number((await reader.until('bulk')).data), n);
    }
    await crier.logged(/max-worker-backlog-bytes is reached/);
    assert.equal(reader.closure, null);
  });
});
