// State channels where Redis's own routes and slots make a difference.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { CHANGE, change, copyOf } from '../channels/state.js';
import { subscriberOf } from '../faults/numbers.js';
import { startCrier, startCrierOn, startRedisCluster } from '../support/index.js';

const fcall = (redis, channel, payload) => redis.command('FCALL', 'crier_publish', 1, `crier:${channel}`, payload);

describe('state in Redis', { concurrency: true }, () => {
  test('Cluster: a state that began before anyone used its slot resumes with no gap', async (t) => {
    const redis = await startRedisCluster(t, { replicas: 0, nodeTimeout: 15000 });
    const crier = await startCrier(t, { redis: redis.url, state: 'by-*' });
    await change(crier, 'by-http', [['a', '1']]);
    await fcall(redis, 'by-fcall', JSON.stringify({ event: CHANGE, key: 'a', data: '1' }));
    for (const channel of ['by-http', 'by-fcall']) {
      const first = await subscriberOf(t, crier, 'websocket', channel);
      const { id } = await first.until('crier:synced');
      await first.unsubscribe(channel);
      await first.ping();
      await change(crier, channel, [['a', '2']]);
      const copy = copyOf(await subscriberOf(t, crier, 'websocket', channel, { since: id }));
      await copy.becomes([['a', '2']]);
      assert.deepEqual(copy.gaps, [], channel);
    }
  });

  test('FCALL finds the same key in a payload as a plain PUBLISH does', async (t) => {
    const crier = await startCrierOn(t, 'redis', { state: 'by-*' });
    const payloads = [
      String.raw`{"event":"e","key":"cut","data":"half an emoji \ud83d"}`,
      String.raw`{"event":"e","key":"\ud83d\ude00 \\ud83d \ude00\uD83D","data":"\ude00\ud83d\ud83d\ude00"}`,
      '{"event":"e","key":"twice","key":"again","data":1}',
      '{"event":"last","data":1}',
    ];
    const keysBy = async (channel, publish) => {
      const client = await subscriberOf(t, crier, 'websocket', channel);
      await client.until('crier:synced');
      for (const payload of payloads) await publish(payload);
      await client.until('last');
      return client.messages.map(({ key }) => key);
    };
    assert.deepEqual(
      await keysBy('by-fcall', (payload) => fcall(crier.redis, 'by-fcall', payload)),
      await keysBy('by-publish', (payload) => crier.redis.command('PUBLISH', 'crier:by-publish', payload)),
    );
  });

  test('FCALL refuses a key that is not UTF-8, or that it cannot read', async (t) => {
    const crier = await startCrierOn(t, 'redis', { state: 'prices' });
    const withKey = (hex) => Buffer.concat([Buffer.from('{"event":"e","key":"'), Buffer.from(hex, 'hex'), Buffer.from('"}')]);
    for (const hex of ['ff', '80', 'c3', 'c080', 'e08080', 'eda080', 'f08f8080', 'f4908080', 'c3a9a9', 'e2c3a982ac']) {
      await assert.rejects(fcall(crier.redis, 'prices', withKey(hex)), /key must be/, hex);
    }
    const deep = `{"event":"e","key":"deep","data":${'['.repeat(1100)}${']'.repeat(1100)}}`;
    await assert.rejects(fcall(crier.redis, 'prices', deep), /nested too deeply/);
    assert.match(await fcall(crier.redis, 'prices', withKey(Buffer.from('aé€\ud7ff😀\u{10ffff}').toString('hex'))), /^\d+$/);
  });
});
