// Redis sends a PUBLISH once for each pattern that matches, and a read may end between the copies.
import assert from 'node:assert/strict';
import { connect as dial, createServer } from 'node:net';
import { test } from 'node:test';
import { span, storyUpTo } from '../faults/numbers.js';
import { EVENT } from '../faults/publisher.js';
import { reload } from '../settings/reload.js';
import { connect, sleep, startCrier, startRedis, waitFor } from '../support/index.js';
import { serve } from '../support/site.js';

const COPY = '*4\r\n$8\r\npmessage\r\n';

/** A proxy whose every write ends just before the last copy that it has, which goes with the next. */
function splittingProxy(port) {
  return createServer({ noDelay: true }, (near) => {
    const far = dial({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    let waiting = Buffer.alloc(0);
    const timer = setInterval(() => {
      const end = waiting.lastIndexOf(COPY) > 0 ? waiting.lastIndexOf(COPY) : waiting.length;
      if (end > 0) near.write(waiting.subarray(0, end));
      waiting = waiting.subarray(end);
    }, 20);
    far.on('data', (bytes) => (waiting = Buffer.concat([waiting, bytes])));
    near.on('close', () => clearInterval(timer) ?? far.destroy()).pipe(far);
  });
}

test('a rule that gives way to an overlapping one loses no plain PUBLISH, and repeats none', async (t) => {
  const redis = await startRedis(t, {});
  const url = (await serve(t, splittingProxy(redis.port))).replace('http', 'redis');
  const crier = await startCrier(t, { redis: url }, { config: { history: ['n*'] } });
  const client = await connect(t, crier, { channels: ['news'] });
  const patternsIn = () => redis.command('PUBSUB', 'NUMPAT');
  const usual = await patternsIn();
  let published = 0;
  const publishNext = () => redis.publish('news', EVENT, ++published);
  const changeRules = async (history, patterns) => {
    let isDone = false;
    const changed = Promise.all([reload(crier, { history }), waitFor(async () => (await patternsIn()) === patterns)]);
    changed.catch(() => {}).then(() => (isDone = true));
    while (!isDone) await Promise.all([publishNext(), sleep(1)]);
    await changed;
  };
  await changeRules(['n*', 'news*'], usual + 1);
  await changeRules(['news*'], usual);
  await publishNext();
  assert.deepEqual(await storyUpTo(client, published), span(1, published));
});
