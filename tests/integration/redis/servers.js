// Redis servers that need more than startRedis() offers, and a check that crier works on one.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child, connect, dataOf, defer, freePort, RespClient, runCrier, temporaryFolder } from '../support/index.js';

/** Runs `program` on a configuration file of `lines`, and logs in with `password` if given. */
export async function startServer(owner, lines, { program = 'redis-server', args = [], password } = {}) {
  const [port, folder] = [await freePort(), temporaryFolder(owner)];
  const file = join(folder, 'server.conf');
  writeFileSync(file, [`port ${port}`, 'bind 127.0.0.1', `dir ${folder}`, ...lines].join('\n'));
  const child = new Child(owner, program, [file, ...args]);
  await child.printed(/Ready to accept connections|\+monitor/);
  const client = await RespClient.connect(port);
  defer(owner, () => client.close());
  if (password) await client.command('AUTH', password);
  return { port, child, url: `redis://127.0.0.1:${port}`, command: (...words) => client.command(...words) };
}

/** `crier check` on a Redis URL. */
export const check = (owner, url, ...flags) => runCrier(owner, ['check', '--redis', url, ...flags]);

export const event = (name, data = '') => JSON.stringify({ event: name, data });

/** Uses both links and every script. `crier` must have the history glob `kept`. */
export async function assertWorks(owner, crier, redis, prefix = 'crier:') {
  const client = await connect(owner, crier, { channels: ['plain', 'kept'] });
  await redis.command('PUBLISH', `${prefix}plain`, event('plain'));
  await client.until('plain');

  const large = 'x'.repeat(200000);
  await redis.command('PUBLISH', `${prefix}kept`, event('recorded', large));
  const recorded = await client.until('recorded');
  assert.equal(recorded.data, large);
  const id = await redis.command('FCALL', 'crier_publish', 1, `${prefix}kept`, event('called'));
  assert.equal((await client.until('called')).id, id);
  const posted = await crier.api('/events', { channel: 'kept', name: 'posted', data: '' }, { 'idempotency-key': id });
  assert.equal(posted.status, 200, posted.text);
  const { messages } = (await crier.api('/channels/kept/history?last=2')).json;
  assert.deepEqual(messages.map((message) => message.event), ['called', 'posted']);

  const { presence } = dataOf(await client.join('presence-room', { user_id: 'u1' }));
  assert.deepEqual(presence.ids, ['u1']);
  assert.deepEqual((await crier.api('/channels/presence-room/users')).json.users, [{ id: 'u1' }]);
  assert.ok((await crier.api('/channels')).json.channels.plain);
  assert.deepEqual(client.all('crier:gap'), []);
  return client;
}
