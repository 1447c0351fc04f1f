import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SUBSCRIBED, startCrier } from './support/index.js';

test("a poll's channels may be reordered or left out, and a change of them is never ignored", async (t) => {
  const crier = await startCrier(t);
  let cursor = '';
  const poll = async (query) => {
    const { json } = await crier.request(`/app/crier/poll?${query}&timeout=0&cursor=${cursor}`);
    cursor = json.cursor;
    return json.messages.map(({ event, channel = '' }) => `${event} ${channel}`.trim());
  };
  await poll('channel=a&channel=b');
  assert.deepEqual(await poll('channel=b&channel=a'), []);
  assert.deepEqual(await poll(''), []);
  assert.deepEqual(await poll('channel=c'), ['pusher:connection_established', `${SUBSCRIBED} c`, 'crier:gap c']);
  await crier.publish('c', 'update');
  assert.deepEqual(await poll('channel=c'), ['update c']);
});

test('abandoned long-polls hold no socket, but still count against the limit of open files', async (t) => {
  const crier = await startCrier(t, {}, { wrapper: ['prlimit', '--nofile=128:128'] });
  let response;
  for (let opened = 0; opened <= 128 && response?.status !== 503; opened++) {
    response = await crier.request('/app/crier/poll?channel=news');
  }
  assert.match(response.json.error, /the server is full/);
  await crier.publish('news', 'the API still answers');
});
