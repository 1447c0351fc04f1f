// State channels, and whole streams, on every transport and both brokers.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { describeOnBrokers, publishNumbers, span, storyUpTo, subscriberOf } from '../faults/numbers.js';
import {
  BROKERS,
  SUBSCRIBED,
  TRANSPORTS,
  becomesEmpty,
  connect,
  dataOf,
  range,
  seededRandom,
  startCrierOn,
  uniqueName,
  waitFor,
} from '../support/index.js';
import { reload } from '../settings/reload.js';
import { CHANGE, change, copyOf } from './state.js';

const SETTINGS = {
  state: ['few-*=3', 'brief-*=10/0.5', '*state-*'],
  history: ['short-*=5', 'log-*', 'state-*'],
  'client-events': true,
};

const outline = (client) =>
  client.messages.filter(({ channel }) => channel).map(({ event, key, data }) => (key ? [event, key, data] : event));
const clear = (crier, channel) =>
  crier.request(`/apps/crier/channels/${channel}/history`, {
    method: 'DELETE',
    headers: { authorization: `Bearer ${crier.app.secret}` },
  });
const numbered = (count, value) => range(count).map((n) => [`key-${n}`, value]);

describeOnBrokers('state', SETTINGS, (shared) => {
  for (const transport of TRANSPORTS) {
    test(`${transport}: a subscriber gets each key's latest, and then the changes`, async (t) => {
      const channel = uniqueName('state');
      await change(shared.crier, channel, [['a', '1'], ['gone', '1'], ['b', '2'], ['a', '3'], ['gone']]);
      const client = await subscriberOf(t, shared.crier, transport, channel);
      const copy = copyOf(client);
      await copy.becomes([['a', '3'], ['b', '2']]);
      await shared.crier.publish(channel, 'named', '4');
      await client.until('named');
      await change(shared.crier, channel, [['b']]);
      await client.until('crier:deleted');
      const [first, second, third, fourth, ...rest] = outline(client);
      assert.deepEqual([first, second], [SUBSCRIBED, 'crier:snapshot']);
      assert.deepEqual([third, fourth].sort(), [[CHANGE, 'a', '3'], [CHANGE, 'b', '2']]);
      assert.deepEqual(rest, ['crier:synced', ['named', 'named', '4'], ['crier:deleted', 'b', '{}']]);
    });

    test(`${transport}: a snapshot of many pages and large values is whole`, async (t) => {
      const channel = uniqueName('state');
      const keys = [...numbered(1200, 'x'), ...range(8).map((n) => [`large-${n}`, 'y'.repeat(200000)])];
      await change(shared.crier, channel, keys);
      const copy = copyOf(await subscriberOf(t, shared.crier, transport, channel));
      await copy.becomes(keys);
      assert.deepEqual([...copy.values.values()].filter((values) => values.length !== 1), []);
    });

    test(`${transport}: since "start" gives every event, or a gap first`, async (t) => {
      const [whole, trimmed] = [uniqueName('log'), uniqueName('short')];
      const early = await subscriberOf(t, shared.crier, transport, whole, { since: 'start' });
      await publishNumbers(shared.crier, whole, span(1, 7));
      await publishNumbers(shared.crier, trimmed, span(1, 7));
      assert.deepEqual(await storyUpTo(early, 7), span(1, 7));
      for (const [channel, expected] of [[whole, span(1, 7)], [trimmed, ['history_lost', ...span(3, 7)]]]) {
        const late = await subscriberOf(t, shared.crier, transport, channel, { since: 'start' });
        assert.deepEqual(await storyUpTo(late, 7), expected);
      }
    });
  }

  for (const transport of ['websocket', 'sse', 'poll']) {
    test(`${transport}: keys in a URL narrow the snapshot and the changes`, async (t) => {
      const channel = uniqueName('state');
      await change(shared.crier, channel, [['eur.usd', '1'], ['gbp.usd', '1'], ['a&b', '1']]);
      const query = [['keys', 'eur.*'], ['keys', 'a&b']];
      const copy = copyOf(await connect(t, shared.crier, { transport, channels: [channel], query }));
      await change(shared.crier, channel, [['gbp.usd', '2'], ['gbp.jpy', '2'], ['eur.jpy', '2']]);
      await copy.becomes([['eur.usd', '1'], ['a&b', '1'], ['eur.jpy', '2']]);
    });
  }

  for (const transport of ['sse', 'poll']) {
    test(`${transport}: a cursor overrides since=start, and resumes a state with no gap`, async (t) => {
      const [log, state] = [uniqueName('log'), uniqueName('state')];
      const options = { transport, channels: [log, state], query: { since: 'start' } };
      await publishNumbers(shared.crier, log, [1, 2]);
      const first = await connect(t, shared.crier, options);
      await waitFor(() => first.all('crier:synced').length === 1 && first.messages.some(({ data }) => data === '2'));
      first.close();
      await publishNumbers(shared.crier, log, [3]);
      await change(shared.crier, state, [['a', '1']]);
      const cursor = first.cursor.replace(/^[^.]*/, 'gone');
      const second = await connect(t, shared.crier, { ...options, cursor });
      const copy = copyOf(second);
      await copy.becomes([['a', '1']]);
      await waitFor(() => second.messages.some(({ data }) => data === '3'));
      assert.deepEqual(copy.gaps, []);
      assert.ok(!second.messages.some(({ data }) => data === '2'));
    });
  }

  test('an interval spaces the changes of each key, and the last one always comes', async (t) => {
    const channel = uniqueName('state');
    const [slow, fast] = await Promise.all(
      [{ interval: 0.3 }, {}].map(async (choice) => copyOf(await subscriberOf(t, shared.crier, 'websocket', channel, choice))),
    );
    const began = performance.now();
    for (const n of span(1, 30)) await change(shared.crier, channel, [['a', String(n)], [`only-${n}`, 'x']]);
    await waitFor(() => slow.map.get('a') === '30' && fast.map.get('a') === '30');
    assert.deepEqual(slow.map, fast.map);
    assert.deepEqual(fast.values.get('a'), span(1, 30).map(String));
    assert.ok(slow.values.get('a').length <= 1 + (performance.now() - began) / 300);
  });

  test('a snapshot has the latest values, even those that wait for an interval', async (t) => {
    for (const padding of ['', 'x'.repeat(20000)]) {
      const channel = uniqueName('state');
      const follow = async () => copyOf(await subscriberOf(t, shared.crier, 'websocket', channel, { interval: 3600, keys: ['***'] }));
      const first = await follow();
      await change(shared.crier, channel, [['a', `1${padding}`], ['b', '1']]);
      await first.becomes([['a', `1${padding}`], ['b', '1']]);
      await (await follow()).becomes([['a', `1${padding}`], ['b', '1']]);
      await change(shared.crier, channel, [['a', `2${padding}`], ['b']]);
      await (await follow()).becomes([['a', `2${padding}`]]);
    }
  });

  test('a key past the limit is refused, and the rest go on', async (t) => {
    const channel = uniqueName('few');
    await change(shared.crier, channel, numbered(3, '1'));
    const refused = await shared.crier.api('/events', { channel, name: CHANGE, key: 'more', data: '1' });
    assert.equal(refused.status, 429);
    assert.match(refused.text, /no room.*setting state/);
    await change(shared.crier, channel, [['key-0', '2'], ['key-1'], ['more', '3']]);
    const copy = copyOf(await subscriberOf(t, shared.crier, 'websocket', channel));
    await copy.becomes([['key-0', '2'], ['key-2', '1'], ['more', '3']]);
    assert.deepEqual(copy.gaps, []);
  });

  test('bad input names its cause', async (t) => {
    const channel = uniqueName('state');
    for (const [extra, cause] of [[{ key: 7 }, /key must be/], [{ key: 'é'.repeat(101) }, /200 bytes/], [{ deleted: 1 }, /deleted must/]]) {
      const response = await shared.crier.api('/events', { channel, name: CHANGE, data: '', ...extra });
      assert.deepEqual([response.status, cause.test(response.text)], [400, true], response.text);
      await shared.crier.publish('plain', CHANGE, '', extra);
    }
    const client = await connect(t, shared.crier);
    const choices = [{ keys: 'a' }, { keys: [] }, { keys: [1] }, { keys: range(101).map(String) }, { interval: -1 }, { interval: 'soon' }];
    for (const choice of choices) {
      assert.match(dataOf(await client.trySubscribe(channel, choice)).error, new RegExp(Object.keys(choice)[0]));
    }
    assert.match((await shared.crier.api(`/channels/${channel}/history`)).text, /no history/);
    assert.match((await shared.crier.api('/channels/log-1/state')).text, /no state/);
    assert.equal((await clear(shared.crier, 'plain')).status, 400);
  });

  test('a key expires for those who subscribe and for those who come later', async (t) => {
    const channel = uniqueName('brief');
    const client = await subscriberOf(t, shared.crier, 'websocket', channel);
    await change(shared.crier, channel, [['a', '1']]);
    assert.equal((await client.until('crier:deleted')).key, 'a');
    await waitFor(async () => (await shared.crier.api(`/channels/${channel}/state`)).json.messages.length === 0);
  });

  test('a backend reads a state in pages', async () => {
    const channel = uniqueName('state');
    await change(shared.crier, channel, [...numbered(5, '1'), ['key-0', '2'], ['key-4']]);
    const first = (await shared.crier.api(`/channels/${channel}/state?limit=3`)).json;
    const second = (await shared.crier.api(`/channels/${channel}/state?since=${first.next}`)).json;
    assert.deepEqual([first.more, second.more], [true, false]);
    assert.deepEqual(
      [...first.messages, ...second.messages].map(({ key, data }) => `${key}=${data}`),
      ['key-1=1', 'key-2=1', 'key-3=1', 'key-0=2'],
    );
  });

  test('one idempotency key serves different keys of a state', async () => {
    const channel = uniqueName('state');
    const ids = [];
    for (const key of ['a', 'b', 'a']) {
      const body = { channel, name: CHANGE, key, data: '', info: 'id' };
      ids.push((await shared.crier.api('/events', body, { 'idempotency-key': 'tick' })).json.channels[channel].id);
    }
    const { messages } = (await shared.crier.api(`/channels/${channel}/state`)).json;
    assert.deepEqual(ids, [messages[0].id, messages[1].id, messages[0].id]);
  });

  test('clearing a state sends an empty snapshot, and no gap', async (t) => {
    const channel = uniqueName('state');
    await change(shared.crier, channel, numbered(2, '1'));
    const copy = copyOf(await subscriberOf(t, shared.crier, 'sse', channel));
    await copy.becomes(numbered(2, '1'));
    assert.equal((await clear(shared.crier, channel)).status, 200);
    await change(shared.crier, channel, [['new', '2']]);
    await copy.becomes([['new', '2']]);
    assert.deepEqual([copy.snapshots, copy.gaps], [2, []]);
  });

  test('after a history is cleared, only those who missed its events get a gap', async (t) => {
    const channel = uniqueName('log');
    await publishNumbers(shared.crier, channel, [1, 2]);
    const present = await subscriberOf(t, shared.crier, 'websocket', channel, { since: 'start' });
    await storyUpTo(present, 2);
    const [one, two] = present.messages.slice(-2).map(({ id }) => id);
    assert.equal((await clear(shared.crier, channel)).status, 200);
    const cases = [[one, ['history_lost', 3]], ['start', ['history_lost', 3]], [two, [3]]];
    const clients = await Promise.all(cases.map(([since]) => subscriberOf(t, shared.crier, 'websocket', channel, { since })));
    await publishNumbers(shared.crier, channel, [3]);
    for (const [index, [, expected]] of cases.entries()) assert.deepEqual(await storyUpTo(clients[index], 3), expected);
    assert.deepEqual(await storyUpTo(present, 3), [1, 2, 3]);
  });

  test('a presence channel with a state keeps its members and its client events', async (t) => {
    const channel = uniqueName('presence-state');
    await change(shared.crier, channel, [['a', '1']]);
    const [ann, bob] = await Promise.all([connect(t, shared.crier), connect(t, shared.crier)]);
    await ann.join(channel, { user_id: 'ann' });
    await bob.join(channel, { user_id: 'bob' });
    await bob.send('client-wave', {}, channel);
    await ann.until('pusher_internal:member_added');
    assert.equal((await ann.until('client-wave')).key, undefined);
    await shared.crier.publish(channel, CHANGE, '2', { key: 'a', socket_id: bob.socketId });
    await change(shared.crier, channel, [['b', '3']]);
    await copyOf(ann).becomes([['a', '2'], ['b', '3']]);
    await copyOf(bob).becomes([['a', '1'], ['b', '3']]);
  });
});

describe('a reader that falls behind', { concurrency: true }, () => {
  const value = (round) => String(round).padEnd(2000);

  for (const broker of BROKERS) {
    test(`${broker}: it is not closed, and skips to the latest`, async (t) => {
      const crier = await startCrierOn(t, broker, { state: 'prices', 'max-backlog-bytes': 300000 }, { admin: true });
      const client = await subscriberOf(t, crier, 'websocket', 'prices');
      const copy = copyOf(client);
      client.link.ws.pause();
      for (const round of span(1, 60)) await change(crier, 'prices', numbered(50, value(round)));
      await change(crier, 'prices', [['key-49']]);
      assert.ok((await crier.metric('crier_backlog_bytes')) < 1000000);
      client.link.ws.resume();
      await copy.becomes(numbered(49, value(60)));
      for (const values of copy.values.values()) {
        const rounds = values.map(Number);
        assert.deepEqual(rounds, [...new Set(rounds)].sort((a, b) => a - b));
        assert.ok(rounds.length < 60);
      }
      assert.deepEqual([copy.snapshots, copy.gaps], [1, []]);
      client.close();
      await becomesEmpty(crier);
    });

    test(`${broker}: whatever comes and goes meanwhile, it ends with the backend's map`, async (t) => {
      const crier = await startCrierOn(t, broker, { state: 'prices' });
      const random = seededRandom();
      const choices = [{}, {}, { keys: ['*1', '*2*'] }, { interval: 0.05 }];
      const clients = await Promise.all(choices.map((choice) => subscriberOf(t, crier, 'websocket', 'prices', choice)));
      const copies = clients.map(copyOf);
      const truth = new Map();
      let serial = 0;
      for (const round of range(60)) {
        for (const { link } of clients) if (random.chance(0.1)) link.ws[link.ws.isPaused ? 'resume' : 'pause']();
        const changes = range(random.int(1, 150)).map(() => {
          const key = truth.size > 0 && random.chance(0.6) ? random.pick([...truth.keys()]) : `key-${random.int(0, 40 * round)}`;
          const data = truth.has(key) && random.chance(0.7) ? undefined : String(++serial).padEnd(random.int(0, 3000));
          if (data === undefined) truth.delete(key);
          else truth.set(key, data);
          return [key, data];
        });
        await change(crier, 'prices', changes);
      }
      for (const { link } of clients) link.ws.resume();
      for (const [index, copy] of copies.entries()) {
        await copy.becomes([...truth].filter(([key]) => !choices[index].keys || /1$|2/.test(key)));
        for (const values of copy.values.values()) assert.deepEqual(values, [...values].sort((a, b) => a - b));
        assert.deepEqual(copy.gaps, []);
      }
    });

    test(`${broker}: a reload that shortens a key's age applies to the keys that are there`, async (t) => {
      const crier = await startCrierOn(t, broker, {}, { config: { state: ['prices=10/3600'] } });
      const client = await subscriberOf(t, crier, 'websocket', 'prices');
      await change(crier, 'prices', [['a', '1']]);
      await client.until(CHANGE);
      await reload(crier, { state: ['prices=10/0.5'] });
      assert.equal((await client.until('crier:deleted')).key, 'a');
    });

    test(`${broker}: a choice of keys holds whenever a reload gives the channel a state`, async (t) => {
      const plain = { history: ['log'] };
      const crier = await startCrierOn(t, broker, {}, { config: plain });
      await crier.publish('log', 'earlier', '0');
      const client = await connect(t, crier);
      const requests = [{ channel: 'plain' }, { channel: 'log', last: 1 }, { channel: 'again', keys: ['b'] }, { channel: 'again' }];
      for (const request of requests) await client.send('pusher:subscribe', { keys: ['a'], ...request });
      await waitFor(() => client.all(SUBSCRIBED).length === requests.length);
      await client.until('earlier');
      const channels = ['plain', 'log', 'again'];
      const keysWith = (value) => client.all(CHANGE).filter(({ data }) => data === value).map(({ key }) => key);
      for (const round of [1, 2]) {
        await reload(crier, { state: channels });
        await waitFor(() => client.all('crier:synced').length >= round * channels.length);
        for (const channel of channels) await change(crier, channel, [['b', `${round}`], ['a', `${round}`]]);
        await waitFor(() => keysWith(`${round}`).filter((key) => key === 'a').length >= channels.length);
        assert.ok(!keysWith(`${round}`).includes('b'));
        await reload(crier, plain);
        // Only a channel with no state takes a key that is not a string.
        for (const channel of channels) await waitFor(() => crier.publish(channel, 'plain', '', { key: 1 }).then(() => true, () => false));
      }
    });

    test(`${broker}: costly choices wait their turn, and each gets its keys`, async (t) => {
      const crier = await startCrierOn(t, broker, { state: 'prices' });
      await change(crier, 'prices', numbered(2000, '1'));
      const misses = range(99).map((n) => `*-*x${n}`);
      const choose = async (n) => {
        const query = [...misses, `key-${n}`].map((glob) => ['keys', glob]);
        const client = await connect(t, crier, { channels: ['prices'], query });
        await client.until('crier:synced');
        return client.messages.filter(({ key }) => key).map(({ key }) => key);
      };
      assert.deepEqual(
        await Promise.all(range(12).map(choose)),
        range(12).map((n) => [`key-${n}`]),
      );
    });

    test(`${broker}: a crowd that joins shares the reads of one load`, async (t) => {
      const crier = await startCrierOn(t, broker, { state: 'prices' }, { admin: true });
      await change(crier, 'prices', numbered(100, '1'));
      const reads = await crier.metric('crier_history_reads_total');
      const clients = await Promise.all(range(50).map(() => subscriberOf(t, crier, 'websocket', 'prices')));
      await Promise.all(clients.map((client) => client.until('crier:synced')));
      assert.equal((await crier.metric('crier_history_reads_total')) - reads, 1);
    });
  }
});
