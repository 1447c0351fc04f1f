// Crowds that come all at once are served, and close nobody. `scripts/soak crowds` runs the surges
// at full size, and measures what they cost.
import assert from 'node:assert/strict';
import http2 from 'node:http2';
import { json } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { neverRead } from '../misbehaving/kinds.js';
import {
  SUBSCRIBED, becomesIdle, connect, dataOf, defer, httpHead, range, upgradeHead, waitFor, within,
} from '../support/index.js';
import { READER_TRANSPORTS, allGetMarker, startReaders } from './readers.js';
import { OTHER_APP, SURGES, fillFeeds, memberToken, replaying, startTwoApps, subscriptionsReach } from './surges.js';

/** Less than the crowds would hold, were each client to have a copy. */
const SMALL_LIMIT = { 'max-worker-backlog-bytes': 6_000_000 };
const ROOM = 'presence-room';

describe('surges', { concurrency: 4 }, () => {
  for (const { name, broker, few, prepare } of SURGES) {
    test(name, async (t) => {
      const crier = await startTwoApps(t, broker, SMALL_LIMIT);
      await (await prepare(t, crier, few))();
      assert.equal(await crier.metric('crier_slow_closes_total'), 0);
    });
  }
});

/** Follows the member list from the client's messages, and insists that each change is news. */
function membersSeenBy(client) {
  const members = new Set(dataOf(client.all(SUBSCRIBED)[0]).presence.ids);
  for (const message of client.messages) {
    if (message.event === 'pusher_internal:member_removed') assert.ok(members.delete(dataOf(message).user_id));
    if (message.event !== 'pusher_internal:member_added') continue;
    assert.ok(!members.has(dataOf(message).user_id));
    members.add(dataOf(message).user_id);
  }
  return members;
}

/** Eight members, whose list is 400 KB. */
async function fillRoom(t, crier) {
  const clients = await Promise.all(range(8).map(() => connect(t, crier)));
  await Promise.all(clients.map((client, n) => client.join(ROOM, { user_id: `big${n}`, user_info: 'x'.repeat(50_000) })));
  return clients;
}

describe('a large room', { concurrency: 4 }, () => {
  const large = (n) => ({ user_id: `u${n}`, user_info: 'x'.repeat(5000) });

  for (const broker of ['memory', 'redis']) {
    test(`each joiner has a true list, and gets what is sent on seeing it join, on ${broker}`, async (t) => {
      const crier = await startTwoApps(t, broker, { 'client-event-rate': 0 }, { client_events: true });
      const [host, ...guests] = await Promise.all(range(31).map(() => connect(t, crier)));
      await host.join(ROOM, large('host'));
      host.onMessage = (message) => {
        if (message.event === 'pusher_internal:member_added') host.send('client-hello', dataOf(message).user_id, ROOM);
      };
      await Promise.all(guests.map((guest, n) => guest.join(ROOM, large(n))));
      await Promise.all(guests.map((guest, n) => guest.until(({ data }) => data === `u${n}`)));
      for (const guest of guests.splice(0, 10)) guest.close();
      await waitFor(() => guests.every((guest) => membersSeenBy(guest).size === 21));
    });
  }

  for (const transport of READER_TRANSPORTS) {
    test(`joiners who are slow to read it share their list, by ${transport}`, async (t) => {
      const crier = await startTwoApps(t, 'memory', SMALL_LIMIT);
      await fillRoom(t, crier);
      const head = (query) =>
        transport === 'websocket' ? upgradeHead(`/app/crier?${query}`) : httpHead(`GET /app/crier/${transport}?${query}`);
      neverRead(t, crier, 40, range(40).map((n) => head(`channel=${ROOM}&token=${memberToken(n)}`)));
      await subscriptionsReach(crier, 48);
      await becomesIdle(crier);
      assert.equal(await crier.metric('crier_slow_closes_total'), 0);
    });
  }

  test('a shared list reaches a poll over HTTP/2 whole, and again if it is asked for again', async (t) => {
    const crier = await startTwoApps(t, 'memory');
    const session = http2.connect(crier.url).on('error', () => {});
    defer(t, () => session.destroy());
    const poll = (query) => within(json(session.request({ ':path': `/app/crier/poll?${query}` })), 'a poll');
    await fillRoom(t, crier);
    const query = `channel=${ROOM}&token=${memberToken(1)}`;
    const { cursor, messages } = await poll(query);
    assert.equal(dataOf(messages.at(-1)).presence.count, 9);
    await crier.publish(ROOM, 'bulk', 'x'.repeat(200_000));
    const answers = [await poll(`${query}&cursor=${cursor}`), await poll(`${query}&cursor=${cursor}`)];
    assert.equal(answers[0].messages.at(-1).data.length, 200_000);
    assert.deepEqual(answers[1], answers[0]);
  });

  test('a member who never reads its list keeps nobody out', async (t) => {
    const crier = await startTwoApps(t, 'memory');
    const first = await connect(t, crier);
    await first.join(ROOM, large(0));
    await crier.request(`/app/crier/poll?channel=${ROOM}&token=${memberToken(1)}`);
    await (await connect(t, crier)).join(ROOM, large(2));
  });

  test('members who resume from many places each get their own id, and what followed it', async (t) => {
    const crier = await startTwoApps(t, 'memory', {}, { history: [ROOM] });
    const present = await fillRoom(t, crier);
    const ids = [];
    for (const n of range(25)) {
      await crier.publish(ROOM, 'n', String(n));
      ids.push((await present[0].until('n')).id);
    }
    await Promise.all(
      range(24).map(async (n) => {
        const client = await connect(t, crier);
        assert.equal((await client.join(ROOM, { user_id: 'same' }, { since: ids[n] })).id, ids[n]);
        assert.equal((await client.until('n')).data, String(n + 1));
      }),
    );
  });
});

describe("a worker's memory", { concurrency: 2 }, () => {
  test("pages that replays left behind go before another app's client who is 1 MB behind", async (t) => {
    const crier = await startTwoApps(t, 'memory', { 'max-worker-backlog-bytes': 4_000_000 });
    const other = crier.with({ app: OTHER_APP });
    const poll = `/app/${OTHER_APP.key}/poll?channel=news`;
    let { cursor } = (await other.request(poll)).json;
    for (const n of range(4)) await other.publish('news', 'bulk', String(n).padEnd(250_000));
    const channels = range(20).map((n) => `feed-${n}`);
    await fillFeeds(t, crier, channels);
    await allGetMarker(await startReaders(t, crier, 'websocket', channels.map(replaying)));

    const heard = [];
    while (heard.length < 4) {
      const { json } = await other.request(`${poll}&cursor=${cursor}`);
      heard.push(...json.messages.map(({ data }) => Number(data)));
      ({ cursor } = json);
    }
    assert.deepEqual(heard, range(4));
  });

  test('choices of keys count towards the limit, even where there is no state', async (t) => {
    const crier = await startTwoApps(t, 'memory', { 'max-worker-backlog-bytes': 2_000_000 });
    const [modest, greedy] = await Promise.all(range(2).map(() => connect(t, crier)));
    await modest.send('pusher:subscribe', { channel: 'news', keys: ['a'] });
    const keys = range(100).map((n) => String(n).padEnd(150, 'x'));
    for (const n of range(150)) greedy.send('pusher:subscribe', { channel: `plain-${n}`, keys }).catch(() => {});
    assert.equal(dataOf(await greedy.until('pusher:error')).code, 4100);
    await crier.publish('news', 'marker');
    await modest.until('marker');
  });

  test("replays that are never read do not stop another's", async (t) => {
    const crier = await startTwoApps(t, 'memory', { 'max-worker-backlog-bytes': 4_000_000 });
    const channels = range(21).map((n) => `feed-${n}`);
    await fillFeeds(t, crier, channels);
    neverRead(t, crier, 20, channels.slice(1).map((channel) => httpHead(`GET /app/crier/sse?${replaying(channel)}`)));
    await waitFor(async () => (await crier.metric('crier_backlog_bytes')) > 1_500_000, 'the replays to stall');
    await allGetMarker(await startReaders(t, crier, 'websocket', [replaying(channels[0])]));
  });
});

test('when Redis fails, each sender of a client event is told, and nobody else', async (t) => {
  const crier = await startTwoApps(t, 'redis', {}, { client_events: true });
  const [quiet, ...senders] = await Promise.all(range(30).map(() => connect(t, crier)));
  await Promise.all([quiet, ...senders].map((client) => client.join('private-room')));
  crier.redis.freeze();
  await Promise.all(senders.map((sender) => sender.send('client-note', {}, 'private-room').then(() => sender.ping())));
  senders.pop().close();
  await crier.redis.stop();
  for (const sender of senders) assert.match(dataOf(await sender.until('pusher:error')).message, /Redis failed/);
  await quiet.ping();
  assert.deepEqual(quiet.all('pusher:error'), []);
});
