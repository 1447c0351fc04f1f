// What is peculiar to each transport. What they share is in ../scenarios/.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import WebSocket from 'ws';
import { OPCODE, frame } from '../misbehaving/crowd.js';
import {
  connect, defer, httpHead, once, openClient, range, rawSocket, startCrier, SUBSCRIBED, suiteOwner, TRANSPORTS,
  uniqueName, upgradeHead, waitFor,
} from '../support/index.js';

const names = (messages) => messages.map(({ event }) => event);

describe('transports', { concurrency: 4 }, () => {
  const owner = suiteOwner();
  let crier;
  before(async () => (crier = await startCrier(owner)));

  function webSocket(t, path, protocols) {
    const ws = new WebSocket(crier.url.replace('http', 'ws') + path, protocols);
    defer(t, () => ws.terminate());
    return ws;
  }
  const event = async (ws, name) => (await once(ws, name))[0];
  const poll = async (query) => (await crier.request(`/app/crier/poll?${new URLSearchParams(query)}`)).json;

  test('WebSocket takes protocols 5 to 7 or none, and the subprotocol that Swift offers', async (t) => {
    for (const [query, protocols] of [
      ['?protocol=5'],
      ['?protocol=6'],
      [''],
      ['?protocol=7', 'pusher-channels-protocol-7'],
    ]) {
      assert.match(
        String(await event(webSocket(t, `/app/crier${query}`, protocols), 'message')),
        /connection_established/,
      );
    }
  });

  test("WebSocket refusals carry Pusher's close codes", async (t) => {
    for (const [path, code] of [
      ['/app/other', 4001],
      ['/app/crier?protocol=x', 4006],
      ['/app/crier?protocol=4', 4007],
    ]) {
      assert.equal(await event(webSocket(t, path), 'close'), code, path);
    }
  });

  test('WebSocket joins fragments, and answers ping and close frames', async (t) => {
    const client = await connect(t, crier);
    const { ws } = client.link;
    const text = Buffer.from(JSON.stringify({ event: 'pusher:ping', data: { pad: 'é'.repeat(3000) } }));
    ws.send(text.subarray(0, 1001), { fin: false, binary: false });
    ws.ping('between');
    ws.send(text.subarray(1001), { binary: false });
    assert.equal(String(await event(ws, 'pong')), 'between');
    await client.until('pusher:pong');
    ws.close(1000);
    assert.equal((await client.closed()).code, 1000);
  });

  test('WebSocket frames of every length class arrive whole', async (t) => {
    const channel = uniqueName();
    const client = await connect(t, crier, { channels: [channel] });
    const overhead = JSON.stringify({ event: 'e', channel, data: '' }).length;
    const lengths = [125, 126, 127, 65535, 65536, 65537, 262144].map((length) => length - overhead);
    for (const length of lengths) await crier.publish(channel, 'e', 'x'.repeat(length));
    for (const length of lengths) assert.equal((await client.next()).data.length, length);
  });

  test('a WebSocket that sends bad UTF-8 is closed with 1007', async (t) => {
    const client = await connect(t, crier);
    client.link.ws.send(Buffer.from([0x22, 0xff, 0x22]), { binary: false });
    assert.equal((await client.closed()).code, 1007);
  });

  test('a message is answered though a bad frame follows it at once', async (t) => {
    const ping = [frame(OPCODE.text, '{"event":', false), frame(OPCODE.more, '"pusher:ping"}')];
    for (const bad of [frame(OPCODE.more, 'of nothing'), frame(OPCODE.text, Buffer.from([0xff]))]) {
      const socket = await rawSocket(t, crier);
      await socket.write(upgradeHead('/app/crier')).until(/connection_established/);
      await socket.write(Buffer.concat([...ping, bad])).until(/pusher:pong.*\x88/s);
    }
  });

  test('a frame sent together with the upgrade request is not lost', async (t) => {
    const text = '{"event":"pusher:ping","data":{}}';
    const maskedFrame = Buffer.concat([Buffer.from([0x81, 0x80 | text.length, 0, 0, 0, 0]), Buffer.from(text)]);
    const socket = await rawSocket(t, crier);
    await socket.write(Buffer.concat([Buffer.from(upgradeHead('/app/crier')), maskedFrame])).until(/pusher:pong/);
  });

  for (const name of ['sse', 'poll']) {
    test(`${name} refuses with a status and a cause that a page can read`, async () => {
      const cases = [
        [`/app/other/${name}?channel=a`, 404, /key/],
        [`/app/crier/${name}?channel=no%20spaces`, 400, /channel name/],
        [`/app/crier/${name}?channel=%FF`, 400, /UTF-8/],
        [`/app/crier/${name}?channel=a&last=x`, 400, /last/],
        [`/app/crier/${name}?channel=a&cursor=%7B`, 400, /cursor/],
        [`/app/crier/${name}?channel=a&channel=private-a`, 401, /./],
        [`/app/crier/${name}?channel=a&token=x`, 401, /token/],
      ];
      for (const [path, status, cause] of cases) {
        const response = await crier.request(path, { headers: { origin: 'http://localhost:1' } });
        assert.equal(response.status, status, path);
        assert.match(response.json.error, cause);
        assert.ok(response.headers['access-control-allow-origin'], path);
      }
    });

    test(`${name} subscribes to 50 channels in its URL`, async (t) => {
      const channels = range(50).map(() => uniqueName());
      const client = await connect(t, crier, { transport: name, channels });
      await crier.api('/events', { channels, name: 'e', data: '' });
      await waitFor(() => client.all('e').length === 50);
    });
  }

  test('HTTP transports tell proxies and browsers to pass them on untouched', async (t) => {
    const requests = [
      'GET /app/crier/sse?channel=a',
      'GET /app/crier/poll?channel=a',
      'POST /pusher/app/crier/1/headers1/xhr_streaming?protocol=7',
      'POST /pusher/app/crier/1/headers2/xhr?protocol=7',
    ];
    for (const line of requests) {
      const socket = await rawSocket(t, crier);
      const [head] = await socket
        .write(httpHead(line, 'Origin: http://localhost:1', 'Content-Length: 0'))
        .until(/^.*?\r\n\r\n/s);
      for (const header of [
        / 200 /,
        /^access-control-allow-origin: /im,
        /^x-accel-buffering: no/im,
        /^cache-control: no-store, no-transform/im,
      ]) {
        assert.match(head, header);
      }
    }
  });

  test('a preflight allows the headers that clients send', async () => {
    for (const path of ['/app/crier/sse', '/app/crier/send', '/pusher/app/crier/1/abcdefgh/xhr_send']) {
      const { status, headers } = await crier.request(path, {
        method: 'OPTIONS',
        headers: {
          origin: 'http://localhost:1',
          'access-control-request-method': 'POST',
          'access-control-request-headers': 'authorization,content-type,last-event-id',
        },
      });
      assert.ok(status === 200 || status === 204);
      for (const name of [/authorization/i, /content-type/i, /last-event-id/i])
        assert.match(headers['access-control-allow-headers'], name);
    }
  });

  test('a poll times out empty, loses nothing in between, and can be repeated', async () => {
    const channel = uniqueName();
    const opened = await poll({ channel });
    assert.deepEqual(names(opened.messages), ['pusher:connection_established', SUBSCRIBED]);
    const quiet = await poll({ channel, cursor: opened.cursor, timeout: 0.1 });
    assert.deepEqual(quiet.messages, []);

    await crier.publish(channel, 'first');
    const first = await poll({ channel, cursor: quiet.cursor });
    assert.deepEqual(names(first.messages), ['first']);
    assert.deepEqual((await poll({ channel, cursor: quiet.cursor })).messages, first.messages);
    await crier.publish(channel, 'second');
    assert.deepEqual(names((await poll({ channel, cursor: first.cursor })).messages), ['second']);
  });

  test('a poll that names other channels starts a new connection on them', async () => {
    const { cursor } = await poll({ channel: uniqueName() });
    const channel = uniqueName();
    const [greeting, subscribed] = (await poll({ channel, cursor })).messages;
    assert.equal(greeting.event, 'pusher:connection_established');
    assert.deepEqual([subscribed.event, subscribed.channel], [SUBSCRIBED, channel]);
  });

  test('a newer poll ends a parked one', async () => {
    const channel = uniqueName();
    const { cursor } = await poll({ channel });
    const polls = range(2).map(() => poll({ channel, cursor }));
    assert.deepEqual((await Promise.race(polls)).messages, []);
    await crier.publish(channel, 'once');
    assert.deepEqual(
      (await Promise.all(polls)).flatMap(({ messages }) => names(messages)),
      ['once'],
    );
  });

  test("a poll's response stops after the message that crosses 256 KB", async () => {
    const channel = uniqueName();
    const { cursor } = await poll({ channel });
    await crier.api('/batch_events', {
      batch: range(5).map((n) => ({ channel, name: `e${n}`, data: 'x'.repeat(100000) })),
    });
    const first = await poll({ channel, cursor });
    assert.deepEqual(names(first.messages), ['e0', 'e1', 'e2']);
    assert.deepEqual(names((await poll({ channel, cursor: first.cursor })).messages), ['e3', 'e4']);
  });

  test('only the whole connection token sends for a connection', async (t) => {
    const client = await connect(t, crier, { transport: 'sse' });
    const altered = client.token.slice(0, -2) + (client.token.at(-2) === 'a' ? 'b' : 'a') + client.token.at(-1);
    for (const token of ['', client.socketId, altered]) {
      const response = await crier.request(`/app/crier/send?connection=${token}`, { body: { event: 'pusher:ping' } });
      assert.ok(response.status >= 400 && response.status < 500, response.text);
      assert.match(response.json.error, /connection/);
    }
    await client.subscribe(uniqueName());
    assert.deepEqual(client.all('pusher:pong'), []);
  });

  test("pusher-js's empty send gets a frame that does not provoke another", async (t) => {
    const base = '/pusher/app/crier/1/idleping';
    const stream = await rawSocket(t, crier);
    await stream
      .write(httpHead(`POST ${base}/xhr_streaming?protocol=7`, 'Content-Length: 0'))
      .until(/connection_established/);
    assert.equal((await crier.request(`${base}/xhr_send`, { body: '[]' })).status, 204);
    await stream.until(/\na\[\]\n/);
  });

  for (const transport of TRANSPORTS) {
    test(`an unknown app key gets no connection over ${transport}`, async (t) => {
      const client = openClient(t, crier.with({ app: { key: 'other' } }), { transport });
      const { code, status } = await client.closed();
      assert.ok(code === 4001 || status === 404, `${code} ${status}`);
      assert.deepEqual(client.all('pusher:connection_established'), []);
    });

    test(`client events are off by default, and the refusal over ${transport} names the setting`, async (t) => {
      const channel = uniqueName('private');
      const client = await connect(t, crier, { transport });
      await client.join(channel);
      await client.send('client-x', {}, channel);
      assert.match((await client.until('pusher:error')).data.message, /client-events/);
    });
  }
});
