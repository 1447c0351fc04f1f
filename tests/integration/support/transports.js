// The client side of each transport, with no reconnecting and no protocol above the framing.
// Each takes the client, whose `receive(text)` and `end({code, reason, status})` it calls, and
// returns `{send(text), close(), socket()}`.
import { randomBytes } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import WebSocket from 'ws';
import { readResponse, request, startRequest } from './http.js';

const ABNORMAL_CLOSE = 1006;

const withQuery = (path, ...queries) =>
  `${path}?${new URLSearchParams(queries.flatMap((query) => [...new URLSearchParams(query)]))}`;

async function refusal(response) {
  const { status, text } = await readResponse(response);
  return { status, reason: text };
}

async function* lines(response) {
  let rest = '';
  for await (const text of response.setEncoding('utf8')) {
    const parts = text.split('\n');
    parts[0] = rest + parts[0];
    rest = parts.pop();
    yield* parts;
  }
}

function websocket(client) {
  const { server, query, headers } = client;
  const url = server.url.replace(/^http/, 'ws') + withQuery(`/app/${server.app.key}`, { protocol: 7 }, query);
  const ws = new WebSocket(url, { headers, ca: server.ca });
  let socket;
  ws.on('upgrade', (response) => (socket = response.socket));
  ws.on('unexpected-response', async (outgoing, response) => {
    client.end(await refusal(response));
    ws.terminate();
  });
  ws.on('message', (bytes) => client.receive(bytes.toString()));
  ws.on('error', (error) => client.end({ code: ABNORMAL_CLOSE, reason: error.message }));
  ws.on('close', (code, reason) => client.end({ code, reason: reason.toString() }));
  return { ws, send: (text) => ws.send(text), close: () => ws.close(1000), socket: () => socket };
}

/** Repeats a request for as long as `read(response)` gives true. */
function requestLoop(client, method, nextPath, read) {
  const agent = new (client.server.url.startsWith('https') ? https : http).Agent({ keepAlive: true });
  let current;
  const loop = async () => {
    while (!client.closure) {
      current = startRequest(client.server, nextPath(), { method, agent, headers: client.headers });
      const response = await current.response;
      if (response.statusCode !== 200) return refusal(response);
      if (!(await read(response))) break;
    }
    return { code: ABNORMAL_CLOSE, reason: 'the stream ended' };
  };
  loop()
    .catch((error) => ({ code: ABNORMAL_CLOSE, reason: error.message }))
    .then((closure) => client.end(closure))
    .finally(() => agent.destroy());
  return { close: () => current.outgoing.destroy(), socket: () => current.outgoing.socket };
}

const sendUpstream = (client) => (text) =>
  request(client.server, withQuery(`/app/${client.server.app.key}/send`, { connection: client.token }), {
    body: text,
    headers: client.headers,
  });

const cursorPath = (client, name) => () =>
  withQuery(`/app/${client.server.app.key}/${name}`, client.query, client.cursor ? { cursor: client.cursor } : {});

/** SSE and long-poll have no close frame: an error with one of Pusher's close codes stands for it. */
function receiveOrClose(client, text) {
  client.receive(text);
  const { event, data } = client.messages.at(-1) ?? {};
  if (event === 'pusher:error' && data.code >= 4000 && data.code < 4300)
    client.end({ code: data.code, reason: data.message });
}

function sse(client) {
  const read = async (response) => {
    let data = [];
    let id = client.cursor;
    for await (const line of lines(response)) {
      const [, field, value] = line.match(/^([^:]*):? ?(.*)$/s);
      if (field === 'data') data.push(value);
      if (field === 'id') id = value;
      if (line !== '' || client.closure) continue;
      client.cursor = id;
      if (data.length > 0) receiveOrClose(client, data.join('\n'));
      data = [];
    }
    return false;
  };
  return { ...requestLoop(client, 'GET', cursorPath(client, 'sse'), read), send: sendUpstream(client) };
}

function poll(client) {
  const read = async (response) => {
    const { cursor, messages } = JSON.parse((await readResponse(response)).text);
    if (client.closure) return false;
    client.cursor = cursor;
    for (const message of messages) receiveOrClose(client, JSON.stringify(message));
    return true;
  };
  return { ...requestLoop(client, 'GET', cursorPath(client, 'poll'), read), send: sendUpstream(client) };
}

/** pusher-js's fallbacks. Like it, a stream is requested again after this many characters. */
const ROLLOVER = 262144;

const xhr = (name) => (client) => {
  const base = `/pusher/app/${client.server.app.key}/${process.pid % 1000}/${randomBytes(4).toString('hex')}`;
  let requests = 0;
  const path = (last, query = {}) => withQuery(`${base}/${last}`, query, { t: Date.now(), n: ++requests });
  const read = async (response) => {
    let length = 0;
    for await (const line of lines(response)) {
      if (line[0] === 'a') JSON.parse(line.slice(1)).forEach((text) => client.receive(text));
      if (line[0] === 'm') client.receive(JSON.parse(line.slice(1)));
      if (line[0] === 'c') {
        const [code, reason] = JSON.parse(line.slice(1));
        client.end({ code, reason });
      }
      length += line.length + 1;
      if (name === 'xhr_streaming' && length > ROLLOVER) return true;
    }
    return name === 'xhr';
  };
  return {
    ...requestLoop(client, 'POST', () => path(name, [['protocol', '7'], ...client.query]), read),
    send: (text) => request(client.server, path('xhr_send'), { body: [text], headers: client.headers }),
  };
};

export const transports = { websocket, sse, poll, xhr_streaming: xhr('xhr_streaming'), xhr_polling: xhr('xhr') };

export const TRANSPORTS = Object.keys(transports);
