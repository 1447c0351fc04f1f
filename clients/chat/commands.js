// What can be typed: a message, or a command that starts with a slash.
/** @import { Conversation } from './conversation.js' */
/** @import { Session } from './session.js' */

/**
 * `first` is the first word of `all`, and `rest` is what follows it.
 * @typedef {{session: Session, here: Conversation, all: string, first: string, rest: string}} Call
 * @typedef {{usage: string, does: string, run: (call: Call) => void}} Command
 */

/** @type {(session: Session, name: string, key?: string) => void} */
export function joinRoom(session, name, key) {
  const room = `#${name.replace(/^#/, '')}`;
  if (/^#[\w.=@-]{1,63}$/.test(room)) session.show(session.open(room, key));
  else session.note("A room's name has up to 63 ASCII letters, digits and -_.=@", 'problem');
}

/** @type {(run: Command['run']) => Command['run']} */
const inRoom = (run) => (call) => (call.here.isRoom ? run(call) : call.session.note('That works only in a room.', 'problem'));

/** A word in capitals is required. @type {Command[]} */
export const COMMANDS = [
  { usage: '/join ROOM [key]', does: 'Join or start a room', run: ({ session, first, rest }) => joinRoom(session, first, rest || undefined) },
  { usage: '/part', does: 'Leave this conversation', run: ({ session, here }) => session.close(here) },
  { usage: '/nick NICK', does: 'Change your nick', run: ({ session, first }) => session.command('NICK', first) },
  { usage: '/me TEXT', does: 'Say what you are doing', run: ({ session, here, all }) => session.say(here, all, 'action') },
  {
    usage: '/msg NICK [text]',
    does: 'Talk in private',
    run({ session, first, rest }) {
      if (first.startsWith('#')) return session.note('Use /join for a room.', 'problem');
      const exchange = session.open(first);
      session.show(exchange);
      if (rest) session.say(exchange, rest);
    },
  },
  {
    usage: '/topic [text]',
    does: 'Show or set the topic',
    run: inRoom(({ session, here, all }) =>
      all ? session.command('TOPIC', here.name, all) : session.note(here.topic || 'No topic is set.'),
    ),
  },
  {
    usage: '/list',
    does: 'List the rooms',
    run({ session }) {
      session.wantsListShown = true;
      session.command('LIST');
    },
  },
  { usage: '/whois NICK', does: 'Ask about someone', run: ({ session, first }) => session.command('WHOIS', first) },
  { usage: '/away [reason]', does: 'Go away, or come back', run: ({ session, all }) => session.command('AWAY', all) },
  {
    usage: '/mode [change]',
    does: "Show or set the room's modes",
    run: inRoom(({ session, here, all }) => session.command('MODE', here.name, ...all.split(/\s+/).filter(Boolean))),
  },
  { usage: '/help', does: 'List the commands', run: ({ session }) => COMMANDS.forEach(({ usage, does }) => session.note(`${usage}: ${does}`)) },
];

/** @param {Command} command */
export const nameOf = ({ usage }) => usage.split(' ')[0];

/** False if it was not understood, and should be left for the user to mend. @type {(session: Session, text: string) => boolean} */
export function submit(session, text) {
  const here = session.active;
  if (!here) return false;
  const [, name, all] = text.match(/^(\/\w+)(?:\s+|$)(.*)$/s) ?? [];
  if (!name) {
    session.say(here, text.replace(/^\/\//, '/'));
    return true;
  }
  const [, first, rest] = all.match(/^(\S*)\s*(.*)$/s) ?? [];
  const command = COMMANDS.find((each) => nameOf(each) === name.toLowerCase());
  if (command && (first || !/ [A-Z]/.test(command.usage))) {
    command.run({ session, here, all, first, rest });
    return true;
  }
  session.note(command ? `Usage: ${command.usage}` : `There is no ${name}. Try /help, or start with // to send it as text.`, 'problem');
  return false;
}
