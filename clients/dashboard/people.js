// Finds connections, and acts on them or on their user.
import { backend, call, explain, get } from './api.js';
import { button, byId, compact, element, field, fillTable, onSubmit, say, singly } from './dom.js';
import { channelButton } from './inspector.js';

/**
 * @typedef {{socket_id: string, transport: string, address: string, user_id: string, is_chat: boolean,
 *   subscriptions: number, channels: string[]}} Connection
 */

/** @type {string | undefined} */
let query;

/**
 * A button that asks first.
 * @param {string} label
 * @param {string} question
 * @param {() => Promise<string>} act resolves to what happened
 */
function actionButton(label, question, act) {
  async function askAndAct() {
    if (!confirm(`${question}?`)) return;
    try {
      say(byId('people-result'), await act(), 'good');
    } catch (error) {
      say(byId('people-result'), `That may not have worked: ${explain(error)}.`, 'bad');
    }
    refreshPeople();
  }
  return button(label, askAndAct, question);
}

/** @param {string} subject a socket id or a user's */
async function close(subject) {
  const { matches } = await (await call('kick', subject, { method: 'POST' })).json();
  return `Connections closed: ${matches}.`;
}

/** @param {string} user */
async function revoke(user) {
  const { connections } = await backend('users/-/revoke', { name: user }, {});
  return `Tokens revoked. Connections closed: ${connections}.`;
}

/**
 * @param {string} user
 * @param {string} channel
 */
async function unsubscribe(user, channel) {
  const { subscriptions } = await backend('users/-/unsubscribe', { name: user }, { channels: [channel] });
  return `Subscriptions ended: ${subscriptions}.`;
}

/** @param {Connection} connection */
function rowOf({ socket_id: socketId, transport, address, user_id: user, is_chat: isChat, subscriptions, channels }) {
  const takesOrders = user && !isChat;
  const chips = channels.map((channel) => {
    const leave = takesOrders ? actionButton('×', `Unsubscribe ${user} from ${channel}`, () => unsubscribe(user, channel)) : '';
    return element('span', 'chip', channelButton(channel), leave);
  });
  const more = subscriptions > channels.length ? `and ${compact(subscriptions - channels.length)} more` : '';
  const actions = [
    actionButton('Close', `Close connection ${socketId}`, () => close(socketId)),
    user ? actionButton('Close all', `Close all connections of ${user}`, () => close(user)) : '',
    takesOrders ? actionButton('Revoke', `Revoke the tokens of ${user}`, () => revoke(user)) : '',
  ];
  return [
    user,
    address,
    element('span', '', socketId, element('small', '', transport)),
    element('div', 'names', ...chips, more),
    element('div', 'names', ...actions),
  ];
}

export const refreshPeople = singly(async () => {
  const asked = query;
  if (asked === undefined) return;
  try {
    /** @type {{connections: Connection[], matches: number, partial?: string}} */
    const { connections, matches, partial } = await get('connections', asked);
    if (asked !== query) return;
    byId('people').hidden = false;
    fillTable('people', connections.sort((a, b) => a.socket_id.localeCompare(b.socket_id)).map(rowOf));
    const found = `Found: ${compact(matches)}${matches > connections.length ? `, of which ${connections.length} are listed` : ''}.`;
    say(byId('people-state'), partial ? `${found} This is partial: ${partial}.` : found, partial ? 'bad' : 'muted');
  } catch (error) {
    say(byId('people-state'), `This list is stale: ${explain(error)}.`, 'bad');
  }
});

onSubmit('find', () => {
  query = field('find-query').value.trim();
  say(byId('people-result'), '', '');
  refreshPeople();
});
