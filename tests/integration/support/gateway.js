// An HTTP proxy of the corporate kind: it passes plain requests and never a WebSocket.
import { createServer, request as forward } from 'node:http';
import { pipeline } from 'node:stream';
import { serve } from './site.js';

/**
 * Returns the Endpoint of `crier` behind it. `upgrades` is 'refuse' or 'swallow', and `holds`
 * picks the requests whose answers it keeps to itself.
 */
export async function startGateway(owner, crier, { upgrades, holds = () => false }) {
  const server = createServer((request, response) => {
    const { method, headers } = request;
    const onward = forward(crier.url + request.url, { method, headers, agent: false }, (answer) => {
      if (holds(request)) return;
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(onward).on('error', () => response.destroy());
    response.on('close', () => onward.destroy());
  });
  server.on('upgrade', (request, socket) => {
    if (upgrades === 'refuse') socket.end('HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n');
  });
  return crier.with({ url: await serve(owner, server) });
}
