// One channel up close: its live tail and members, and a form to publish to it.
import { call, explain } from './api.js';
import { byId, clock, element, field, onSubmit, say } from './dom.js';

const MAX_LINES = 200;
const MAX_DATA_CHARACTERS = 2000;

/** @type {{channel: string, controller: AbortController} | undefined} */
let watched;

/** @param {string} line */
function showMessage(line) {
  const { event, data, channel } = JSON.parse(line);
  if (event === 'pusher_internal:subscription_succeeded') {
    say(byId('watch-state'), `Watching ${channel}.`, 'muted');
    return;
  }
  const shown = data.length > MAX_DATA_CHARACTERS ? `${data.slice(0, MAX_DATA_CHARACTERS)}…` : data;
  const name = element('b', event === 'crier:gap' ? 'bad' : '', event);
  const tail = byId('tail');
  tail.prepend(element('li', '', element('time', '', clock(Date.now())), ' ', name, ' ', shown));
  if (tail.childElementCount > MAX_LINES) tail.lastElementChild?.remove();
}

/** @param {Response} response */
async function follow(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unread = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unread + chunk.value).split('\n');
    unread = lines.pop() ?? '';
    lines.slice(-MAX_LINES).forEach(showMessage);
  }
}

export async function refreshMembers() {
  const current = watched;
  if (!current?.channel.startsWith('presence-')) return;
  /** @type {{count: number, members: {user_id: string, user_info: string}[]}} */
  const { count, members } = await (await call('members', current.channel)).json();
  const items = members.map((member) => Object.assign(element('li', '', member.user_id), { title: member.user_info }));
  if (count > members.length) items.push(element('li', 'muted', `and ${count - members.length} more`));
  if (current === watched) byId('members').replaceChildren(...items);
}

export function stopWatching() {
  watched?.controller.abort();
  watched = undefined;
  byId('tail').replaceChildren();
  byId('members').replaceChildren();
}

/** @param {string} channel */
export async function watch(channel) {
  stopWatching();
  const controller = new AbortController();
  watched = { channel, controller };
  field('watch-channel').value = field('publish-channel').value = channel;
  byId('watch').scrollIntoView({ block: 'nearest' });
  let reason = 'the server ended it';
  try {
    await follow(await call('tail', channel, { signal: controller.signal }));
  } catch (error) {
    reason = explain(error);
  }
  if (controller.signal.aborted) return;
  watched = undefined;
  say(byId('watch-state'), `Not watching: ${reason}.`, 'bad');
}

async function publish() {
  const body = JSON.stringify({ event: field('publish-event').value, data: field('publish-data').value });
  const result = byId('publish-result');
  try {
    const response = await call('publish', field('publish-channel').value.trim(), { method: 'POST', body });
    const { subscribers } = await response.json();
    if (subscribers === 0) say(result, 'Published, but no client subscribes to that channel.', 'bad');
    else say(result, `Published. Subscribers: ${subscribers ?? 'unknown'}.`, 'good');
  } catch (error) {
    say(result, `Not published: ${explain(error)}.`, 'bad');
  }
}

onSubmit('watch', () => watch(field('watch-channel').value.trim()));
onSubmit('publish', publish);
