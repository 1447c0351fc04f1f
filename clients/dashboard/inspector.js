// One channel up close: its live tail, members, keys and receipts, and a form to publish to it.
import { backend, call, explain, get, Refusal } from './api.js';
import { button, byId, clock, element, field, fillTable, onSubmit, say, singly } from './dom.js';

const MAX_LINES = 200;
const MAX_DATA_CHARACTERS = 2000;
const RETRY_MS = 1000;

/** @type {{channel: string, controller: AbortController, wasLive: boolean, isState: boolean} | undefined} */
let watched;

/** @param {string} data */
const shorten = (data) => (data.length > MAX_DATA_CHARACTERS ? `${data.slice(0, MAX_DATA_CHARACTERS)}…` : data);

/** @param {...(Node | string)} parts */
function addLine(...parts) {
  const tail = byId('tail');
  tail.prepend(element('li', '', element('time', '', clock(Date.now())), ' ', ...parts));
  if (tail.childElementCount > MAX_LINES) tail.lastElementChild?.remove();
}

/** @param {string} line */
function showMessage(line) {
  const { event, data = '', key } = JSON.parse(line);
  if (!watched) return;
  watched.isState ||= event === 'crier:snapshot';
  if (event !== 'pusher_internal:subscription_succeeded') {
    addLine(element('b', event === 'crier:gap' ? 'bad' : '', event), key ? ` [${key}] ` : ' ', shorten(data));
    return;
  }
  if (watched.wasLive) addLine(element('i', 'bad', 'The watch is back. It has missed what came in between.'));
  watched.wasLive = true;
  say(byId('watch-state'), `Watching ${watched.channel}.`, 'muted');
}

/** @param {Response} response */
async function follow(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unread = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unread + chunk.value).split('\n');
    unread = lines.pop() ?? '';
    // The first two say what kind of channel it is.
    lines.filter((_, i) => i < 2 || i >= lines.length - MAX_LINES).forEach(showMessage);
  }
}

/** @param {string} channel */
async function readMembers(channel) {
  /** @type {{count: number, members: {user_id: string, user_info: string}[]}} */
  const { count, members } = await get('members', channel);
  const items = members.map((member) => Object.assign(element('li', 'chip', member.user_id), { title: member.user_info }));
  return count > members.length ? [...items, element('li', 'muted', `and ${count - members.length} more`)] : items;
}

/** @param {string} channel */
async function readKeys(channel) {
  /** @type {{messages: {key?: string, event: string, data: string}[], more: boolean}} */
  const { messages, more } = await backend('channels/-/state', { name: channel, limit: String(MAX_LINES) });
  const rows = messages.map(({ key, event, data }) => [key ?? event, event, shorten(data)]).sort(([a], [b]) => a.localeCompare(b));
  return more ? [...rows, ['…', '', `only ${messages.length} keys are shown`]] : rows;
}

export const refreshChannel = singly(async () => {
  const current = watched;
  if (!current) return;
  let [members, keys] = /** @type {[HTMLElement[], string[][] | undefined]} */ ([[], undefined]);
  try {
    if (current.channel.startsWith('presence-')) members = await readMembers(current.channel);
    if (current.isState) keys = await readKeys(current.channel);
  } catch (error) {
    members = [element('li', 'bad', `Its ${current.isState ? 'keys' : 'members'} are not known: ${explain(error)}.`)];
  }
  if (current !== watched) return;
  byId('members').replaceChildren(...members);
  byId('keys').hidden = !keys;
  fillTable('keys', keys ?? []);
});

/** @param {string} channel */
async function watch(channel) {
  watched?.controller.abort();
  const controller = new AbortController();
  watched = { channel, controller, wasLive: false, isState: false };
  for (const id of ['tail', 'members', 'publish-result', 'receipt-result']) byId(id).replaceChildren();
  byId('keys').hidden = true;
  say(byId('watch-state'), `Waiting for ${channel}…`, 'muted');
  for (const id of ['watch', 'publish', 'receipt']) field(`${id}-channel`).value = channel;
  byId('watch').scrollIntoView({ block: 'nearest' });
  while (!controller.signal.aborted) {
    const failure = await call('tail', channel, { signal: controller.signal }).then(follow).catch((error) => error);
    if (controller.signal.aborted) return;
    const isFinal = failure instanceof Refusal && failure.status < 500;
    const reason = failure ? explain(failure) : 'the server ended it';
    say(byId('watch-state'), `Not watching: ${reason}.${isFinal ? '' : ' Trying again…'}`, 'bad');
    if (isFinal) {
      watched = undefined;
      return;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** @param {string} name */
export const channelButton = (name) => button(name, () => void watch(name));

async function showReceipt() {
  const [name, user] = [field('receipt-channel').value.trim(), field('receipt-user').value];
  try {
    const { id, unacked } = await backend('channels/-/acks', { name, user });
    const position = id ? `up to ${id}` : 'nothing';
    say(byId('receipt-result'), `At ${clock(Date.now())}, ${user} had acknowledged ${position}. Not acknowledged: ${unacked}.`, '');
  } catch (error) {
    say(byId('receipt-result'), `Not known: ${explain(error)}.`, 'bad');
  }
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

onSubmit('receipt', showReceipt);
onSubmit('watch', () => void watch(field('watch-channel').value.trim()));
onSubmit('publish', publish);
