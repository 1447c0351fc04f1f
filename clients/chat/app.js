// Starts the chat page, and keeps a tab's state across a reload.
import { joinRoom } from './commands.js';
import { renderComposer, setUpComposer } from './composer.js';
import { byId, fieldById } from './dom.js';
import { renderLog } from './log.js';
import { renderPanels, setUpDrawers } from './panels.js';
import { Session } from './session.js';
/** @import { Transport } from '../js/types.js' */

const STORAGE_KEY = `crier-chat ${location.pathname}`;

/** @type {import('./log.js').ServerFacts} */
const server = await (await fetch('chat.json')).json();
const dialog = /** @type {HTMLDialogElement} */ (byId('sign-in'));
const session = new Session(server.key, { changed, signedIn, signedOut });
let isRenderDue = false;

function save() {
  const { nick, secret, transport, active } = session;
  const rooms = [...session.conversations.values()].filter(({ isRoom }) => isRoom).map(({ name, key, seen }) => ({ name, key, seen }));
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ nick, secret, transport, rooms, active: active?.name }));
}

function restore() {
  const { nick = '', secret = session.secret, transport, rooms = [], active = '' } = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{}');
  Object.assign(session, { nick, secret });
  fieldById('transport').value = new URLSearchParams(location.search).get('transport') ?? transport ?? '';
  readTransport();
  for (const { name, key, seen } of rooms) session.open(name, key).seen = seen;
  session.show(session.find(active) ?? session.open(rooms[0]?.name ?? '#lobby'));
}

function readTransport() {
  session.transport = /** @type {Transport} */ (fieldById('transport').value) || undefined;
}

function render() {
  isRenderDue = false;
  const { active } = session;
  if (active && !document.hidden) {
    const seen = Math.max(active.seen, Number(active.channel?.id ?? 0));
    Object.assign(active, { unread: 0, isUrgent: false, seen });
  }
  renderComposer(active);
  renderPanels(session);
  renderLog(session, server);
}

/** A burst of events is drawn once. A hidden tab gets no frames, but its title must still change. */
function changed() {
  if (!isRenderDue) setTimeout(render);
  isRenderDue = true;
}

function signedIn() {
  if (dialog.open) {
    dialog.close();
    byId('text').focus();
  }
  changed();
}

/** @param {string} reason */
function signedOut(reason) {
  byId('sign-in-problem').textContent = reason.replace(/^./, (letter) => letter.toUpperCase());
  fieldById('nick').value = session.nick;
  if (!dialog.open) dialog.showModal();
  fieldById('nick').select();
  changed();
}

/** @param {string} id @param {() => void} action */
function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit('sign-in-form', () => {
  session.nick = fieldById('nick').value.trim();
  session.password = fieldById('password').value;
  session.connect();
});
// Escape closes a dialog, but there is nothing to do without a nick.
dialog.onclose = () => session.isSignedIn || dialog.showModal();

onSubmit('join', () => {
  const field = fieldById('join-name');
  const [name, key] = field.value.trim().split(/\s+/);
  field.value = '';
  if (name) joinRoom(session, name, key);
  render();
  byId('text').focus();
});
byId('join-name').onfocus = () => session.isSignedIn && session.command('LIST');

byId('transport').onchange = () => {
  readTransport();
  session.connect();
};

addEventListener('keydown', (event) => {
  const step = event.altKey && { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const all = [...session.conversations.values()].sort((a, b) => Number(b.isRoom) - Number(a.isRoom));
  session.show(all.at((all.findIndex((each) => each === session.active) + step) % all.length));
});
for (const event of ['online', 'offline', 'resize', 'visibilitychange']) addEventListener(event, changed);
document.addEventListener('visibilitychange', save);
addEventListener('pagehide', save);

byId('password-field').hidden = !server.needsPassword;
setUpComposer(session);
setUpDrawers();
restore();
if (session.nick && !server.needsPassword) session.connect();
else signedOut('');
