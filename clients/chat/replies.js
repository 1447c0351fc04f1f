// What the server tells a guest: the same lines that an IRC client gets.
/** @import { Session } from './session.js' */

/** Refusals of a message, which is then confirmed without having been sent. */
const MESSAGE_REFUSALS = ['401', '404', '407', '412', '417'];

/** @param {string} line */
function parse(line) {
  const [, nick = '', middle = '', trailing] = line.match(/^:([^! ]+)\S* (.*?)(?: :(.*))?$/s) ?? [];
  const [command, ...params] = middle.split(' ');
  return { nick, command, params: trailing === undefined ? params : [...params, trailing] };
}

/** @type {(reason?: string) => string} */
const inBrackets = (reason) => (reason ? ` (${reason})` : '');

/** @type {(session: Session, name: string, text: string) => void} */
function noteIn(session, name, text) {
  const conversation = session.find(name);
  if (conversation) session.note(text, 'info', conversation);
}

/**
 * A QUIT or NICK names no room, and may come before or after the member lists change.
 * @type {(session: Session, nick: string, text: string) => void}
 */
function noteWherePresent(session, nick, text) {
  for (const each of session.conversations.values()) {
    if (each.acquaintances.has(nick) || each === session.find(nick)) session.note(text, 'info', each);
  }
}

/** @type {(session: Session, name: string, topic: string) => void} */
function setTopic(session, name, topic) {
  const room = session.find(name);
  if (room) room.topic = topic;
}

/** @type {Record<string, (session: Session, nick: string, params: string[]) => void>} */
const handlers = {
  JOIN(session, nick, [room]) {
    noteIn(session, room, `${nick} joined`);
  },
  PART(session, nick, [room, reason]) {
    if (nick !== session.nick) noteIn(session, room, `${nick} left${inBrackets(reason)}`);
    session.find(room)?.acquaintances.delete(nick);
  },
  QUIT(session, nick, [reason]) {
    noteWherePresent(session, nick, `${nick} left${inBrackets(reason)}`);
    for (const each of session.conversations.values()) each.acquaintances.delete(nick);
  },
  NICK(session, nick, [next]) {
    noteWherePresent(session, nick, `${nick} is now ${next}`);
    for (const each of session.conversations.values()) each.acquaintances.delete(nick);
    if (nick === session.nick) session.nick = next;
    // Or the next private message would go to whoever takes the old nick.
    const exchange = session.find(nick);
    if (exchange && (!session.find(next) || session.find(next) === exchange)) {
      session.conversations.delete(nick.toLowerCase());
      session.conversations.set(next.toLowerCase(), Object.assign(exchange, { name: next }));
    }
  },
  TOPIC(session, nick, [room, topic]) {
    setTopic(session, room, topic);
    noteIn(session, room, topic ? `${nick} set the topic: ${topic}` : `${nick} cleared the topic`);
  },
  MODE(session, nick, [room, ...change]) {
    noteIn(session, room, `${nick} set mode ${change.join(' ')}`);
  },
  NOTICE: (session, _, [, text]) => session.note(text, 'problem'),
  301: (session, _, [, nick, reason]) => session.note(`${nick} is away${inBrackets(reason)}`),
  305: (session) => session.note('You are back.'),
  306: (session) => session.note('You are marked as away.'),
  311: (session, _, [, nick, , host, , name]) => session.note(`${nick} is on ${host === 'irc' ? 'IRC' : 'the web'}: ${name}`),
  319: (session, _, [, nick, rooms]) => session.note(`${nick} is in ${rooms}`),
  321: (session) => (session.knownRooms = []),
  322: (session, _, [, name, users, topic]) => session.knownRooms.push({ name, users, topic }),
  323(session) {
    for (const { name, users, topic } of session.wantsListShown ? session.knownRooms : []) {
      session.note(`${name}: ${users} here${inBrackets(topic)}`);
    }
    session.wantsListShown = false;
  },
  324: (session, _, [, room, ...modes]) => noteIn(session, room, `Modes: ${modes.join(' ')}`),
  332: (session, _, [, room, topic]) => setTopic(session, room, topic),
};

/** @param {Session} session @param {string} line */
export function handleReply(session, line) {
  const { nick, command, params } = parse(line);
  if (Object.hasOwn(handlers, command)) return handlers[command](session, nick, params);
  if (!(Number(command) >= 400)) return;
  session.wasRefused = MESSAGE_REFUSALS.includes(command) && session.outbox.length > 0;
  const subject = params.slice(1, -1).join(' ');
  session.note(subject ? `${subject}: ${params.at(-1)}` : String(params.at(-1)), 'problem');
}
