// The application's side of hooks, webhooks and key sets: an HTTP server on loopback.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { defer, Inbox } from '../support/index.js';

/**
 * Its `answer(json, response)`, which a test may replace, gives a status, a text, or a value to send
 * as JSON. `requests` is an Inbox of `{headers, rawBody, json, port}`.
 */
export async function startBackend(owner, answer = () => 200, { certificate } = {}) {
  const backend = { answer, requests: new Inbox() };
  const handle = async (request, response) => {
    const rawBody = await text(request).catch(() => '');
    const json = rawBody ? JSON.parse(rawBody) : undefined;
    backend.requests.push({ headers: request.headers, rawBody, json, port: request.socket.remotePort });
    const reply = await backend.answer(json, response);
    if (typeof reply === 'number') response.writeHead(reply).end();
    else response.end(typeof reply === 'string' ? reply : JSON.stringify(reply));
  };
  const server = certificate
    ? https.createServer({ cert: certificate.pem, key: readFileSync(certificate.key) }, handle)
    : http.createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(owner, () => server.close().closeAllConnections());
  return Object.assign(backend, { url: `${certificate ? 'https' : 'http'}://127.0.0.1:${server.address().port}/` });
}

export const never = () => new Promise(() => {});

/** An answer that is held back until the result's `give(value)`. */
export function heldAnswer() {
  let give;
  const given = new Promise((resolve) => (give = resolve));
  return Object.assign(() => given, { give });
}
