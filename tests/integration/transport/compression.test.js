// permessage-deflate, against the `ws` library's own zlib.
/* eslint-disable no-control-regex -- close codes are bytes */
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { constants, deflateRawSync } from 'node:zlib';
import WebSocket from 'ws';
import { OPCODE, frame } from '../misbehaving/crowd.js';
import {
  Inbox, defer, range, rawSocket, seededRandom, startCrier, suiteOwner, uniqueName, upgradeHead,
} from '../support/index.js';

const offering = (offer) => upgradeHead('/app/crier').replace('Host', `Sec-WebSocket-Extensions: ${offer}\r\nHost`);
const COMPRESSED = 0x40;
const PING = JSON.stringify({ event: 'pusher:ping', data: 'pusher:ping' });
const deflated = (bytes, options) =>
  deflateRawSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH, ...options }).subarray(0, -4);

describe('compression', { concurrency: 3, skip: Boolean(process.env.CRIER_LACKS_COMPRESSION) }, () => {
  const owner = suiteOwner();
  let crier;
  before(async () => (crier = await startCrier(owner, { compression: true, history: 'kept-*' })));

  async function subscriber(t, query, perMessageDeflate) {
    const ws = new WebSocket(`${crier.url.replace('http', 'ws')}/app/crier?${query}`, { perMessageDeflate });
    defer(t, () => ws.terminate());
    const inbox = new Inbox();
    ws.on('message', (bytes) => inbox.push(JSON.parse(bytes)));
    ws.on('error', (error) => inbox.push({ event: 'n', data: error.message }));
    const until = (name) => inbox.until(({ event }) => event === name, name);
    const { socket_id: id } = JSON.parse((await until('pusher:connection_established')).data);
    const heard = () => inbox.items.filter(({ event }) => event === 'n').map(({ data }) => data);
    return { ws, id, until, heard };
  }

  async function sendRaw(t, ...frames) {
    const socket = await rawSocket(t, crier);
    await socket.write(offering('permessage-deflate')).until(/connection_established/);
    return socket.write(Buffer.concat(frames));
  }

  test('each kind of client gets every event whole, whichever parts of a batch are for it', async (t) => {
    const random = seededRandom();
    const channels = [uniqueName('kept'), uniqueName('plain')];
    const query = channels.map((channel) => `channel=${channel}`).join('&');
    const offers = [true, true, true, { serverNoContextTakeover: true }, { serverMaxWindowBits: 9 }, false];
    const clients = await Promise.all(offers.map((offer) => subscriber(t, query, offer)));
    for (const client of [...clients, ...clients]) await client.until('pusher_internal:subscription_succeeded');
    const sent = [];
    for (const round of range(8)) {
      const channel = channels[round % 2];
      const batch = range(random.int(1, 100)).map((n) => ({
        channel,
        name: 'n',
        data: range(random.int(0, random.chance(0.03) ? 12000 : 200)).map((word) => `w${(word * n) % 97}`).join(' '),
        ...(random.chance(0.03) && { socket_id: clients[random.int(0, 1)].id }),
      }));
      assert.equal((await crier.api('/batch_events', { batch })).status, 200);
      await crier.publish(channel, 'round');
      for (const client of clients) await client.until('round');
      sent.push(...batch);
    }
    for (const { id, heard } of clients) {
      const wanted = sent.filter((event) => event.socket_id !== id).map(({ data }) => data);
      assert.ok(JSON.stringify(heard()) === JSON.stringify(wanted));
    }
    const [chained, alone, small, plain] = clients.slice(2).map(({ ws }) => ws._socket.bytesRead);
    assert.ok(chained < alone && alone < plain / 2 && small > plain * 0.99, `${chained} ${alone} ${small} ${plain}`);

    const late = await subscriber(t, `channel=${channels[0]}&last=7`, true);
    await late.until('round');
    const stored = sent.filter(({ channel }) => channel === channels[0]).map(({ data }) => data);
    assert.ok(late.heard().length > 0 && late.heard().every((data) => stored.includes(data)));
  });

  test('what a client compresses is read, up to the message limit', async (t) => {
    const { ws, until } = await subscriber(t, '', { threshold: 0 });
    const ping = (bytes) => JSON.stringify({ event: 'pusher:ping', data: 'é' }).padEnd(bytes - 1);
    for (const bytes of [50, 65536, 50]) {
      ws.send(ping(bytes));
      await until('pusher:pong');
    }
    const closure = new Inbox();
    ws.on('close', (code) => closure.push(code)).send(ping(65537));
    assert.equal(await closure.next(), 1009);
  });

  test('a bomb, noise and bytes that inflate to no text each close with their own code', async (t) => {
    const cases = [
      [deflated(Buffer.alloc(50_000_000, ' ')), /\x03\xf1.*65536 bytes/s],
      [Buffer.alloc(20, 0xff), /\x03\xef.*cannot be inflated/s],
      [deflated(PING).subarray(0, 12), /\x03\xef.*cannot be inflated/s],
      [deflated(Buffer.from([0xc3, 0x28])), /\x03\xef.*UTF-8/s],
    ];
    for (const [payload, closing] of cases) await (await sendRaw(t, frame(OPCODE.text | COMPRESSED, payload))).until(closing);
  });

  test('a message may come in frames with pings between, and go on after a final block', async (t) => {
    const [start, rest] = [PING.slice(0, 25), PING.slice(25)];
    const payloads = [
      Buffer.concat([deflateRawSync(start), deflated(rest, { dictionary: Buffer.from(start) })]),
      Buffer.concat([deflateRawSync(PING), Buffer.from([0])]),
      deflateRawSync(PING),
      deflated(PING.padEnd(1000), { level: 0 }),
    ];
    for (const payload of payloads) {
      const first = frame(OPCODE.text | COMPRESSED, payload.subarray(0, -5), false);
      const socket = await sendRaw(t, first, frame(OPCODE.ping), frame(OPCODE.more, payload.subarray(-5)));
      await socket.until(/pusher:pong/);
    }
  });

  test("a reserved bit closes with 1002, but for the first on a message's first frame", async (t) => {
    const payload = deflated(PING);
    const cases = [
      [frame(OPCODE.text | 0x20, PING)],
      [frame(OPCODE.text | COMPRESSED | 0x10, payload)],
      [frame(OPCODE.text | COMPRESSED, payload.subarray(0, 5), false), frame(OPCODE.more | COMPRESSED, payload.subarray(5))],
      [frame(OPCODE.text, '', false), frame(OPCODE.more | COMPRESSED, PING)],
      [frame(OPCODE.ping | COMPRESSED, 'a')],
      [frame(OPCODE.pong | COMPRESSED)],
      [frame(OPCODE.pong | COMPRESSED, 'a'), frame(OPCODE.text, PING)],
      [frame(OPCODE.close | COMPRESSED, Buffer.from([0x03, 0xe8]))],
    ];
    for (const frames of cases) {
      const socket = await sendRaw(t, ...frames);
      await socket.until(/\x88.\x03\xea/s);
      assert.doesNotMatch(socket.received, /pusher:pong/);
    }
  });

  test('the first offer that can be met is taken, and none unless the setting is on', async (t) => {
    const answer = async (server, offer) => {
      const [head] = await (await rawSocket(t, server)).write(offering(offer)).until(/^HTTP\/1.1 101.*?\r\n\r\n/s);
      return head.match(/Extensions: permessage-deflate; client_no_context_takeover(.*)\r/)?.[1];
    };
    const cases = [
      ['permessage-deflate; client_max_window_bits', ''],
      ['x-webkit-deflate-frame, permessage-deflate;server_max_window_bits="10"', '; server_max_window_bits=10'],
      ['permessage-deflate; odd, permessage-deflate; server_no_context_takeover', '; server_no_context_takeover'],
      ['permessage-deflate; server_max_window_bits=16', undefined],
      ['permessage-deflate; client_no_context_takeover; client_no_context_takeover', undefined],
    ];
    for (const [offer, expected] of cases) assert.equal(await answer(crier, offer), expected, offer);
    assert.equal(await answer(await startCrier(t), 'permessage-deflate'), undefined);
  });
});
