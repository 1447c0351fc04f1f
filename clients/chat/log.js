// Draws the active conversation's lines.
import { channelOf } from './conversation.js';
import { avatar, badge, byId, element, tinted } from './dom.js';
/** @import { Conversation, Line } from './conversation.js' */
/** @import { Session } from './session.js' */

/** @typedef {{key: string, ircPort: number, ircTls: boolean, needsPassword: boolean}} ServerFacts */

const GROUP_MS = 5 * 60 * 1000;
const NEAR_END_PX = 80;
const LINK = /(https?:\/\/[^\s<>"]*[^\s<>"'.,:;!?)\]])/;
// eslint-disable-next-line no-control-regex -- these are IRC's marks for colour, bold and so on
const IRC_STYLES = /\x03(\d\d?(,\d\d?)?)?|[\x00-\x08\x0b-\x1f]/g;

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
/** @type {Conversation | undefined} */
let shown;
/** The lines that have elements, in order. @type {Line[]} */
let drawn = [];

/** @param {string} text */
export const plainText = (text) => text.replace(IRC_STYLES, '');

/** @param {string} text */
const withLinks = (text) =>
  plainText(text)
    .split(LINK)
    .map((part, at) => (at % 2 ? element('a', { href: part, target: '_blank', rel: 'noopener noreferrer' }, part) : part));

/** @param {Line} line @param {Line} [previous] */
function draw({ kind, text, time, from, isMention }, previous) {
  const node = element('div', { className: `line ${kind}${isMention ? ' mention' : ''}` });
  const continues = previous?.from?.name === from?.name && previous?.from?.via === from?.via && time - Number(previous?.time) < GROUP_MS;
  if (from && !continues) {
    const when = element('time', { dateTime: new Date(time).toISOString() }, clock.format(time));
    node.append(element('header', {}, avatar(from.name), tinted('nick', from.name), badge(from.via), when));
  }
  node.append(element('p', { className: 'text' }, kind === 'action' && `${from?.name} `, ...withLinks(text)));
  return node;
}

/** @param {Conversation | undefined} conversation @param {ServerFacts} server */
function drawIntro(conversation, { ircPort, ircTls }) {
  const { name = '', isRoom = false } = conversation ?? {};
  byId('intro-title').textContent = isRoom ? `Welcome to ${name}` : name || 'No room is open';
  byId('intro-text').textContent = isRoom
    ? 'Open this page in a second tab, or talk here from somewhere else.'
    : name && 'Only the two of you see this, and the server keeps none of it.';

  const code = (/** @type {string} */ text) => element('code', {}, text);
  /** @type {(title: string, ...steps: (Node | string)[]) => HTMLElement} */
  const recipe = (title, ...steps) => element('div', {}, element('dt', {}, title), element('dd', {}, ...steps));
  const { hostname } = location;
  const connect = ircTls ? `/connect -tls ${hostname} ${ircPort}` : `irssi -c ${hostname} -p ${ircPort}`;
  const recipes = [
    ...(ircPort ? [recipe('From IRC', code(connect), ' then ', code(`/join ${name}`))] : []),
    recipe('From a backend', code(`crier pub ${channelOf(name)} message 'Deploy finished'`)),
  ];
  byId('recipes').replaceChildren(...(isRoom ? recipes : []));
}

/** Adds what is new, so that a selection and the reader's place survive. @param {Line[]} lines */
function drawLines(lines) {
  const log = byId('log');
  while (drawn.length > 0 && drawn[0] !== lines[0]) {
    drawn.shift();
    log.firstChild?.remove();
  }
  for (const line of lines.slice(drawn.length)) {
    log.append(draw(line, drawn.at(-1)));
    drawn.push(line);
  }
}

/** @param {Session} session @param {ServerFacts} server */
export function renderLog({ active, outbox, nick }, server) {
  const scroller = byId('scroller');
  const isNew = active !== shown;
  const follows = isNew || scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
  if (isNew) {
    shown = active;
    drawn = [];
    byId('log').replaceChildren();
    drawIntro(active, server);
  }
  drawLines(active?.lines ?? []);

  let previous = drawn.at(-1);
  const waiting = outbox.filter(({ to, hasEchoed }) => to === active && !hasEchoed).map(({ text, kind }) => {
    /** @type {Line} */
    const line = { kind: kind ?? 'speech', text, time: Date.now(), from: { name: nick, via: 'web' } };
    const node = draw(line, previous);
    node.classList.add('pending');
    previous = line;
    return node;
  });
  byId('outbox').replaceChildren(...waiting);
  if (follows) scroller.scrollTo(0, scroller.scrollHeight);
}
