// What a history keeps, which is the same on both brokers.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { currentId, publishNumbers, span, storedNumbers, story, storyUpTo, subscriberOf } from '../faults/numbers.js';
import { reload } from '../settings/reload.js';
import { BROKERS, appsNamed, startCrierOn, waitFor } from '../support/index.js';

describe('what a history keeps', { concurrency: 4 }, () => {
  for (const broker of BROKERS) {
    test(`${broker}: an event larger than its rule's bytes stays until the next one`, async (t) => {
      const apps = appsNamed(['crier'], { history: [{ glob: 'small', bytes: 1000 }] });
      const crier = await startCrierOn(t, broker, {}, { config: { apps } });
      await publishNumbers(crier, 'small', [1]);
      await publishNumbers(crier, 'small', [2], 2000);
      assert.deepEqual(await storedNumbers(crier, 'small'), [2]);
      await publishNumbers(crier, 'small', [3]);
      assert.deepEqual(await storedNumbers(crier, 'small'), [3]);
    });

    test(`${broker}: only a rule that names cache channels shortens the life of their events`, async (t) => {
      const crier = await startCrierOn(t, broker, { history: ['cache-brief=1/0.2', '*e-few=2/0.2', '*=100/0.2'] });
      for (const channel of ['cache-all', 'private-cache-all', 'cache-few', 'cache-brief', 'news']) {
        await publishNumbers(crier, channel, span(1, 3));
      }
      for (const channel of ['cache-brief', 'news']) {
        await waitFor(async () => (await storedNumbers(crier, channel)).length === 0, "the rule's age to pass");
      }
      assert.deepEqual(await storedNumbers(crier, 'private-cache-all'), [1, 2, 3]);
      assert.deepEqual(await storedNumbers(crier, 'cache-few'), [2, 3]);
      const client = await subscriberOf(t, crier, 'websocket', 'cache-all');
      assert.deepEqual(story([await client.next()]), [3]);
    });

    test(`${broker}: a reload that shortens the age applies to the events that are there`, async (t) => {
      const crier = await startCrierOn(t, broker, {}, { config: { history: ['news=10/3600'] } });
      await publishNumbers(crier, 'news', [1]);
      await reload(crier, { history: ['news=10/0.2'] });
      await waitFor(async () => (await storedNumbers(crier, 'news')).length === 0, 'the new age to pass');
    });

    test(`${broker}: resuming on a cache channel gives its latest event, and no gap`, async (t) => {
      const crier = await startCrierOn(t, broker);
      await publishNumbers(crier, 'cache-prices', [1]);
      const since = await currentId(t, crier, 'cache-prices');
      await publishNumbers(crier, 'cache-prices', span(2, 4));
      const client = await subscriberOf(t, crier, 'websocket', 'cache-prices', { since });
      assert.deepEqual(await storyUpTo(client, 4), [4]);
    });
  }

  test("redis: a time without a recorder takes no event's place", async (t) => {
    const crier = await startCrierOn(t, 'redis', { history: 'k=3' });
    await publishNumbers(crier, 'k', span(1, 3));
    await crier.stop();
    await crier.start();
    await publishNumbers(crier, 'k', [4]);
    const client = await subscriberOf(t, crier, 'websocket', 'k', { last: 3 });
    assert.deepEqual((await storyUpTo(client, 4)).filter(Number.isInteger), [2, 3, 4]);
  });
});
