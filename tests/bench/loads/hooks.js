// Hooks that block, and hooks that do not.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { sleep } from '../../integration/support/wait.js';
import { atLeast, atMost } from '../runner/figures.js';
import { load } from '../runner/load.js';
import { range } from '../runner/machine.js';
import { built } from '../runner/tools.js';
import { SUBSCRIBED, pusherMessage } from '../runner/wire.js';
import { greetClients } from './access.js';

const TOGETHER = 200;
const BLOCK_MS = 1000;
const BYSTANDERS = { rate: 200, seconds: 1.5 };

const unsignedSubscribes = (clients, channel) =>
  clients.map(({ to }) => ({ to, messages: [pusherMessage('subscribe', { channel })] }));

async function blockedSubscribes(rig) {
  await rig.subscribe();
  const generator = rig.addGenerator();
  const items = unsignedSubscribes(await greetClients(rig, TOGETHER, generator), 'private-c0');
  const before = await rig.publish(BYSTANDERS);
  const [during, subscribes] = await Promise.all([
    rig.publish(BYSTANDERS),
    sleep(100).then(() => generator.send({ items, reply: SUBSCRIBED, window: TOGETHER })),
  ]);
  return { seconds: subscribes.seconds, rise: during.latency.p99 - before.latency.p99 };
}

async function decisionRate(rig) {
  const clients = await greetClients(rig, TOGETHER);
  const items = range(200).flatMap((round) => unsignedSubscribes(clients, `private-c${round}`));
  const { seconds } = await rig.timed(() => rig.generator.send({ items, reply: SUBSCRIBED, window: TOGETHER }));
  return { rate: items.length / seconds };
}

const blockingHook = (kind, target) => ({
  part: kind,
  shape: { subscribers: 100, settings: { hook: `subscribe=${target}`, 'hook-threads': TOGETHER } },
  measure: blockedSubscribes,
  figures: [
    { key: 'seconds', title: `${kind}: all finish in`, unit: 's', targets: [atMost(1.3)] },
    { key: 'rise', title: `${kind}: rise in the p99 of 100 other subscribers`, unit: 'ms', targets: [atMost(5)] },
  ],
});

export const HOOK_LOADS = [
  {
    name: 'hooks',
    about: '200 subscribes at once, whose hook blocks for 1 s',
    async run(session) {
      const backend = createServer((request, response) => {
        request.resume();
        setTimeout(() => response.end('{"allow":true}'), BLOCK_MS);
      });
      await once(backend.listen(0, '127.0.0.1'), 'listening');
      const targets = {
        URL: `http://127.0.0.1:${backend.address().port}/`,
        exec: `exec:${built('bench-slow-exec')}`,
        plugin: `plugin:${built('bench-slow-plugin.so')}`,
      };
      const figures = [];
      for (const [kind, target] of Object.entries(targets))
        figures.push(...(await session.compare(blockingHook(kind, target))));
      backend.close();
      return { figures };
    },
  },
  load('plugin', '200 clients subscribe through a plugin that returns at once', {
    shape: { settings: { hook: `subscribe=plugin:${built('bench-quick-plugin.so')}` } },
    measure: decisionRate,
    figures: [{ key: 'rate', title: 'decisions', unit: '/s', targets: [atLeast(20000)] }],
  }),
];
