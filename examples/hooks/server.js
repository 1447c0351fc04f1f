// Connect, subscribe and client-event hooks as one HTTP endpoint.
//
//   CRIER_APP_SECRET=... node examples/hooks/server.js
//   CRIER_APP_SECRET=... crier --client-events --hook connect=http://127.0.0.1:8000/ \
//     --hook subscribe=http://127.0.0.1:8000/ --hook client-event=http://127.0.0.1:8000/
import { createHmac, timingSafeEqual } from 'node:crypto';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/**
 * @typedef {object} HookRequest
 * @property {'connect' | 'subscribe' | 'client-event'} hook
 * @property {string | null} user_id
 * @property {Record<string, string | undefined>} headers
 * @property {string} [channel]
 * @property {{text?: unknown} | null} [data]
 */

const secret = process.env.CRIER_APP_SECRET ?? '';
if (secret === '') throw new Error('set CRIER_APP_SECRET to the secret that crier runs with');

// Stand-ins for the application's session store and database.
const usersBySession = new Map([['example-session', 'u1']]);
const channelsByUser = new Map([['u1', ['presence-lobby']]]);

/** @param {HookRequest} request */
function decide({ hook, user_id: user, headers, channel = '', data }) {
  if (hook === 'connect') {
    const session = headers.cookie?.match(/(?:^|; *)session=([^;]*)/)?.[1];
    const id = usersBySession.get(session ?? '');
    return id ? { allow: true, user_id: id } : { allow: false, reason: 'sign in first' };
  }
  if (hook === 'subscribe') return { allow: channelsByUser.get(user ?? '')?.includes(channel) ?? false };
  if (typeof data?.text !== 'string') return { allow: false, reason: 'a message needs a text' };
  return { allow: true, data: { text: data.text.trim() } };
}

/**
 * @param {Buffer} body
 * @param {unknown} signature
 */
function isFromCrier(body, signature) {
  const expected = Buffer.from(createHmac('sha256', secret).update(body).digest('hex'));
  const given = Buffer.from(String(signature));
  return given.length === expected.length && timingSafeEqual(given, expected);
}

const server = createServer(async (request, response) => {
  try {
    const body = await buffer(request);
    if (isFromCrier(body, request.headers['x-pusher-signature'])) {
      response.end(JSON.stringify(decide(JSON.parse(body.toString()))));
    } else {
      response.writeHead(401).end();
    }
  } catch (error) {
    console.error(error);
    response.writeHead(500).end();
  }
});
const port = Number(process.env.PORT ?? 8000);
server.listen(port, '127.0.0.1', () => console.log(`hooks at http://127.0.0.1:${port}/`));
