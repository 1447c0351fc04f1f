// No app or address can take a worker's hooks from the others, nor crier overwhelm a backend.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { heldAnswer, never, startBackend } from '../auth/backend.js';
import { openCrowd, send } from '../misbehaving/crowd.js';
import { TEST_APP, connect, openClient, range, startCrier, upgradeHead, waitFor } from '../support/index.js';
import { OTHER_APP, asSettings } from './surges.js';

const AT_ONCE = 256;
const ALLOW = { allow: true };

const knock = (t, crier, count) => openCrowd(t, crier, count, (socket) => send(socket, upgradeHead('/app/crier')));
const pendingReach = (crier, count) => waitFor(async () => (await crier.metric('crier_hooks_pending')) === count);

async function start(t, answer, settings) {
  const backend = await startBackend(t, answer);
  const crier = await startCrier(t, { hook: `connect=${backend.url}`, 'hook-timeout': 600, ...settings }, { admin: true });
  return { backend, crier, calls: backend.requests.items };
}

describe('hooks under load', { concurrency: 4 }, () => {
  test('the channels in URLs count among the messages that wait', async (t) => {
    const held = heldAnswer();
    const { crier } = await start(t, held);
    const channels = Array(5000).fill('a');
    const padded = openClient(t, crier, { channels, query: { last: '1'.padStart(1000, '0') } });
    assert.equal((await padded.closed()).code, 4005);

    // Each has 770 KB waiting, so 87 of them fill the worker's 64 MB.
    const crowd = range(100).map(() => openClient(t, crier, { channels }));
    const refused = () => crowd.filter(({ closure }) => closure?.code === 4100).length;
    await waitFor(async () => refused() + (await crier.metric('crier_hooks_pending')) === crowd.length);
    assert.ok(refused() >= 10 && refused() <= 20, `${refused()} were refused`);
    for (const client of crowd) client.close('rst');
    held.give(ALLOW);
    await connect(t, crier, { channels: ['a'] });
  });

  test("an app whose hook hangs does not hold up another's", async (t) => {
    const backend = await startBackend(t, ({ app }) => (app === OTHER_APP.id ? ALLOW : never()));
    const apps = [TEST_APP, OTHER_APP].map((app) => ({ ...asSettings(app), hook: [`connect=${backend.url}`] }));
    const crier = await startCrier(t, { 'hook-timeout': 600 }, { admin: true, config: { apps } });
    await knock(t, crier, 300);
    await pendingReach(crier, 300);
    await waitFor(() => backend.requests.items.length === (AT_ONCE * 3) / 4);
    await Promise.all(range(20).map(() => connect(t, crier.with({ app: OTHER_APP }))));
  });

  test("an address with many calls waiting does not put another's behind them", async (t) => {
    const held = [];
    const answer = ({ ip }) => (ip === '127.0.0.1' ? new Promise((resolve) => held.push(resolve)) : ALLOW);
    const { crier } = await start(t, answer, { 'trusted-proxies': '127.0.0.1' });
    await knock(t, crier, AT_ONCE + 50);
    await waitFor(() => held.length === AT_ONCE);
    await pendingReach(crier, AT_ONCE + 50);
    const other = connect(t, crier, { headers: { 'x-forwarded-for': '192.0.2.1' } });
    await pendingReach(crier, AT_ONCE + 51);
    for (const give of held.slice(0, 2)) give(ALLOW);
    await other;
  });

  test('calls whose clients have left keep their places until the backend has answered', async (t) => {
    const answer = heldAnswer();
    const { crier, calls } = await start(t, answer);
    const gone = await knock(t, crier, AT_ONCE);
    await waitFor(() => calls.length === AT_ONCE);
    for (const socket of gone) socket.destroy();
    await pendingReach(crier, 0);
    const later = connect(t, crier);
    await pendingReach(crier, 1);
    await crier.request('/healthz');
    assert.equal(calls.length, AT_ONCE);
    answer.give(ALLOW);
    await later;
  });
});
