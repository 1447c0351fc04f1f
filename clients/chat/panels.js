// Draws what surrounds the log: the header, the conversations, the members and the connection.
import { avatar, badge, byId, element, fieldById } from './dom.js';
import { plainText } from './log.js';
/** @import { Conversation, Person } from './conversation.js' */
/** @import { Session } from './session.js' */

const TRANSPORT_NAMES = { websocket: 'WebSocket', sse: 'SSE', poll: 'Long-poll' };
const STATE_NAMES = { connecting: 'Connecting…', reconnecting: 'Reconnecting…', offline: 'Offline', failed: 'Not connected', closed: 'Not connected' };
const DRAWERS = [['show-sidebar', 'sidebar'], ['show-members', 'members-panel']];

/** @type {Map<string, string>} */
const drawnFrom = new Map();

/**
 * Refills an element only if `facts` have changed, and keeps the keyboard's place in it.
 * @param {string} id @param {unknown} facts @param {() => (Node | string)[]} build
 */
function fill(id, facts, build) {
  const summary = JSON.stringify(facts);
  if (drawnFrom.get(id) === summary) return;
  drawnFrom.set(id, summary);
  const buttons = () => [...byId(id).querySelectorAll('button')];
  const focused = buttons().findIndex((button) => button === document.activeElement);
  byId(id).replaceChildren(...build());
  buttons()[focused]?.focus();
}

/** Opens the panel with this id on a narrow screen, and closes any other. @param {string} [id] */
function openDrawer(id) {
  for (const [button, panel] of DRAWERS) {
    byId(button).ariaExpanded = String(byId(panel).classList.toggle('open', panel === id));
  }
  if (id) byId(id).querySelector('button')?.focus();
}

/** @param {Session} session @param {Conversation} conversation */
function choose(session, conversation) {
  session.show(conversation);
  openDrawer();
  // On a phone that would raise the keyboard over what there is to read.
  if (matchMedia('(pointer: fine)').matches) byId('text').focus();
}

/** @param {Session} session @param {Conversation} conversation */
function conversationItem(session, conversation) {
  const { name, isRoom, unread, isUrgent } = conversation;
  const choice = element(
    'button',
    { className: 'choice', ariaCurrent: conversation === session.active ? 'page' : null, onclick: () => choose(session, conversation) },
    !isRoom && avatar(name),
    element('span', { className: 'name' }, name),
    unread > 0 && element('span', { className: `unread${isUrgent ? ' urgent' : ''}`, title: 'Unread' }, String(unread)),
  );
  const leave = element('button', { className: 'leave', ariaLabel: `Leave ${name}`, onclick: () => session.close(conversation) }, '×');
  return element('li', {}, choice, leave);
}

/** @param {Session} session @param {Person} person */
function memberItem(session, { name, via }) {
  const isReachable = via !== 'app' && name !== session.nick;
  const parts = [avatar(name), element('span', { className: 'name' }, name), badge(name === session.nick && via === 'web' ? 'you' : via)];
  const talk = { title: `Message ${name}`, onclick: () => choose(session, session.open(name)) };
  return element('li', {}, element(isReachable ? 'button' : 'span', { className: 'choice', ...(isReachable && talk) }, ...parts));
}

/** @param {Session} session */
function renderStatus({ client, isSignedIn }) {
  const reported = navigator.onLine ? (client?.state ?? 'closed') : 'offline';
  const state = isSignedIn ? 'connected' : reported === 'connected' ? 'connecting' : reported;
  byId('status').dataset.state = state;
  fill('status', [state, client?.transport], () =>
    state === 'connected'
      ? [element('span', {}, element('span', { className: 'wide' }, 'Connected · '), TRANSPORT_NAMES[client?.transport ?? 'websocket'])]
      : [STATE_NAMES[state]],
  );
}

/** @param {string[]} names */
function describeTyping(names) {
  if (names.length > 3) return 'Several people are typing…';
  return names.length > 0 ? `${names.join(', ')} ${names.length > 1 ? 'are' : 'is'} typing…` : '';
}

/** @param {Session} session */
export function renderPanels(session) {
  const { active, nick, knownRooms } = session;
  const all = [...session.conversations.values()];
  for (const [id, isRoom] of /** @type {const} */ ([['rooms', true], ['people', false]])) {
    const some = all.filter((each) => each.isRoom === isRoom);
    const facts = some.map((each) => [each.name, each.unread, each.isUrgent, each === active]);
    fill(id, facts, () => some.map((each) => conversationItem(session, each)));
  }
  byId('people-title').hidden = all.every(({ isRoom }) => isRoom);
  fill('known-rooms', knownRooms, () => knownRooms.map(({ name, users }) => element('option', { value: name }, `${users} here`)));
  fill('me', nick, () => (nick ? [avatar(nick), element('span', { className: 'name' }, nick)] : []));
  fieldById('transport').value = session.transport ?? '';

  const members = active?.members ?? [];
  byId('members-panel').hidden = byId('show-members').hidden = !active?.isRoom;
  byId('members-title').textContent = `Members · ${members.length}`;
  fill('members', [members, nick], () => members.map((each) => memberItem(session, each)));

  const topic = plainText(active?.topic ?? '');
  byId('title').textContent = active?.name ?? 'crier';
  fill('topic', [topic, active?.isRoom], () => [topic || (active?.isRoom ? 'Set a topic with /topic' : '')]);
  byId('topic').title = topic;
  byId('typing').textContent = describeTyping(active?.typists ?? []);
  renderStatus(session);

  const unread = all.reduce((sum, each) => sum + each.unread, 0);
  byId('show-sidebar').classList.toggle('has-unread', unread > 0);
  document.title = `${unread ? `(${unread}) ` : ''}${active ? `${active.name} · ` : ''}crier chat`;
}

export function setUpDrawers() {
  for (const [button, panel] of DRAWERS) byId(button).onclick = () => openDrawer(panel);
  byId('shade').onclick = () => openDrawer();
  byId('join').addEventListener('submit', () => openDrawer());
  addEventListener('keydown', ({ key }) => {
    const opener = DRAWERS.find(([, panel]) => byId(panel).classList.contains('open'))?.[0];
    if (key !== 'Escape' || !opener) return;
    openDrawer();
    byId(opener).focus();
  });
}
