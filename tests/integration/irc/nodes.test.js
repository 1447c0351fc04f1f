// The chat across workers and nodes, and through their faults.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { channelOf, DEMO, guest, ircUser, namesIn, openIrc, startChat } from './client.js';
import { dataOf, range, startRedis, waitFor } from '../support/index.js';

async function twoNodes(t, settings = {}) {
  const redis = await startRedis(t);
  const [a, b] = await Promise.all(range(2).map(() => startChat(t, { redis: redis.url, ...settings }, DEMO)));
  return { redis, a, b };
}

describe('the chat on Redis', { concurrency: true }, () => {
  test('two nodes are one network', async (t) => {
    const { redis, a, b } = await twoNodes(t);
    const onA = await ircUser(t, a, { nick: 'on-a', rooms: ['#a'] });
    await onA.ask('TOPIC #a :shared', 'AWAY :out');
    const onB = await ircUser(t, b, { nick: 'on-b', rooms: ['#a'] });
    assert.ok(onB.items.includes(':irc.crier 332 on-b #a :shared'));
    assert.deepEqual(await namesIn(onB, '#a'), ['@on-a', 'on-b']);
    const visitor = await guest(t, b, { nick: 'visitor' });
    assert.equal(dataOf(await visitor.subscribe(channelOf('#a'))).presence.count, 3);

    assert.deepEqual((await onB.codes('NICK ON-A', 'PRIVMSG on-a :private', 'PRIVMSG #a :public')).filter(Number), ['433', '301']);
    await onA.hears(/^:on-b!user@irc PRIVMSG on-a :private$/);
    await onA.hears(/^:on-b!user@irc PRIVMSG #a :public$/);
    await redis.command('PUBLISH', 'crier:presence-irc-a', 'plain PUBLISH');
    await onB.hears(/^:backend\/bot!\S+ PRIVMSG #a :plain PUBLISH$/);
    await redis.command('PUBLISH', 'crier:presence-irc-a', '{"event":"pusher:reserved"}');
    for (const client of [onA, onB]) await client.hears(/^:irc.crier NOTICE #a :Some messages may be missing here: reserved_name$/);

    await onA.ask('CAP REQ echo-message');
    assert.deepEqual(await onA.codes('PRIVMSG #a :first', 'TOPIC #a :shared', 'PRIVMSG #a :last'), ['PRIVMSG', 'TOPIC', 'PRIVMSG']);

    onA.send('MODE #a +o on-b', 'NICK moved', 'PRIVMSG #a :last words', 'QUIT :bye');
    for (const line of [/ MODE #a \+o on-b$/, / NICK moved$/, / :last words$/, /^:moved!\S+ QUIT :Quit: bye$/]) await onB.hears(line);
    await visitor.hears(/ QUIT /);
    await a.stop();
    const late = await ircUser(t, b, { nick: 'moved', rooms: ['#a'] });
    assert.ok(late.items.includes(':irc.crier 332 moved #a :shared'), 'the topic outlives the node that set it');
  });

  test('of many who race for one nick on several workers, one wins', async (t) => {
    const redis = await startRedis(t);
    const crier = await startChat(t, { redis: redis.url, workers: 3 });
    const racers = await Promise.all(range(12).map(() => openIrc(t, crier)));
    const answers = await Promise.all(racers.map((racer) => racer.send('USER u 0 * :u', 'NICK prize').next()));
    assert.deepEqual(answers.map((line) => line.split(' ')[1]).sort(), ['001', ...range(11).map(() => '433')]);

    await Promise.all(racers.map((racer, at) => racer.send(`NICK racer-${at}`, 'JOIN #a').hears(/ 366 /)));
    racers.forEach((racer, at) => racer.send(`PRIVMSG #a :${at}`));
    for (const racer of racers) {
      await waitFor(() => racer.items.filter((line) => / PRIVMSG /.test(line)).length === 11);
      const names = await namesIn(racer, '#a');
      assert.equal(names.length, 12);
      assert.ok(names.some((name) => name.startsWith('@')));
    }
  });

  test("a killed node's users quit, and their nicks come free", async (t) => {
    const { a, b } = await twoNodes(t, { 'lease-time': 2 });
    await ircUser(t, a, { nick: 'doomed', rooms: ['#a', '#only-there'] });
    const survivor = await ircUser(t, b, { rooms: ['#a'] });
    await a.kill();
    await survivor.hears(/^:doomed!\S+ QUIT :Connection lost$/);
    await waitFor(async () => (await survivor.codes('NICK doomed')).includes('NICK'));
    assert.deepEqual(await survivor.codes('LIST'), ['321', '322', '323']);
  });

  test('clients outlast a Redis that loses everything, and are told', async (t) => {
    const { redis, a, b } = await twoNodes(t);
    const onA = await ircUser(t, a, { nick: 'on-a', rooms: ['#a'] });
    const onB = await ircUser(t, b, { nick: 'on-b', rooms: ['#a'] });
    await onA.ask('TOPIC #a :kept');
    await redis.stop();
    await waitFor(async () => (await a.api('/channels')).status === 503);
    await onA.ask('JOIN #later');
    await redis.start();
    for (const client of [onA, onB]) {
      for (const notice of [/ NOTICE #a :Some messages may be missing/, / NOTICE on-. :.*private messages/]) {
        await waitFor(() => client.items.some((line) => notice.test(line)), String(notice));
      }
      await waitFor(async () => (await namesIn(client, '#a')).join() === '@on-a,on-b');
    }
    assert.deepEqual(await namesIn(onA, '#later'), ['@on-a']);
    assert.match((await onB.ask('TOPIC #a', 'PRIVMSG #a :back'))[0], / 332 .* :kept$/);
    await onA.hears(/ :back$/);
  });
});
