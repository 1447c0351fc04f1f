// The page's side of the chat: its connection and its conversations. It touches no element.
import { Crier } from '../js/crier.js';
import { Conversation, channelOf, nickOf, personOf } from './conversation.js';
import { handleReply } from './replies.js';
/** @import { Channel } from '../js/crier.js' */
/** @import { ChannelEvent, Transport } from '../js/types.js' */
/** @import { Line } from './conversation.js' */

/** Subscribing to it signs a guest in. It then carries commands, replies and private messages. */
const OWN_CHANNEL = 'private-crier-chat';
const SCROLL_BACK = 500;
export const TYPING_MS = 4000;

/**
 * A line that the server has not yet confirmed. It is sent again after a drop; `ref` keeps it single.
 * @typedef {{ref: string, to: Conversation, text: string, kind?: 'action', hasEchoed?: boolean}} Outgoing
 */

const randomText = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

export class Session {
  nick = '';
  password = '';
  /** Lets this tab take its nick back from its own broken connection. */
  secret = randomText();
  /** @type {Transport | undefined} */
  transport;
  /** By name in lower case. @type {Map<string, Conversation>} */
  conversations = new Map();
  /** @type {Conversation | undefined} */
  active;
  /** @type {Outgoing[]} */
  outbox = [];
  /** The latest answer to LIST. @type {{name: string, users: string, topic: string}[]} */
  knownRooms = [];
  wantsListShown = false;
  /** Set by a refusal, for the confirmation that follows it. */
  wasRefused = false;
  /** @type {Crier | undefined} */
  client;
  /** @type {Channel | undefined} */
  #own;
  #appKey;
  #listener;

  /**
   * @param {string} appKey
   * @param {{changed: () => void, signedIn: () => void, signedOut: (reason: string) => void}} listener
   */
  constructor(appKey, listener) {
    this.#appKey = appKey;
    this.#listener = listener;
  }

  get isSignedIn() {
    return Boolean(this.#own?.subscribed);
  }

  /** Starts a new connection. Each room goes on from its latest line. */
  connect() {
    this.client?.close();
    const { changed, signedIn } = this.#listener;
    const client = new Crier('.', {
      key: this.#appKey,
      transport: this.transport,
      maxBackoff: 4000,
      authorize: ({ channel }) => this.#credentials(channel),
    });
    this.client = client;
    client.on('state', changed);
    client.on('error', ({ message }) => {
      if (client.state !== 'failed') return this.note(message, 'problem');
      // A copy of this tab has the same secret, and the two would go on evicting each other.
      this.secret = randomText();
      this.#signOut(message);
    });

    const own = (this.#own = client.subscribe(OWN_CHANNEL));
    own.on('error', ({ message }) => this.#signOut(message));
    own.on('subscribed', () => {
      this.#resend((to) => !to.isRoom);
      signedIn();
    });
    own.on('gap', () => {
      for (const each of this.conversations.values()) {
        if (!each.isRoom) this.note('Private messages are not stored: any sent while you were away are lost.', 'info', each);
      }
    });
    own.on('event', (event) => {
      if (event.event === 'crier:line') handleReply(this, event.text);
      else if (event.event === 'crier:handled') this.#confirm(event.text);
      else this.#hearPrivately(event);
      changed();
    });
    for (const each of this.conversations.values()) if (each.isRoom) this.#subscribe(each);
    changed();
  }

  /** Finds or starts a conversation. @param {string} name @param {string} [key] */
  open(name, key) {
    const known = this.find(name);
    if (known) return known;
    const conversation = new Conversation(name.startsWith('#') ? name.toLowerCase() : name, key);
    this.conversations.set(name.toLowerCase(), conversation);
    if (conversation.isRoom) this.#subscribe(conversation);
    return conversation;
  }

  /** @param {string} name */
  find(name) {
    return this.conversations.get(name.toLowerCase());
  }

  /** @param {Conversation | undefined} conversation */
  show(conversation) {
    this.active = conversation;
    this.#listener.changed();
  }

  /** @param {Conversation} conversation */
  close(conversation) {
    if (conversation.channel) this.client?.unsubscribe(conversation.channel.name);
    this.conversations.delete(conversation.name.toLowerCase());
    this.outbox = this.outbox.filter(({ to }) => to !== conversation);
    this.show(this.active === conversation ? [...this.conversations.values()][0] : this.active);
  }

  /** @param {Conversation} to @param {string} text @param {'action'} [kind] */
  say(to, text, kind) {
    const line = { ref: randomText(), to, text, kind };
    this.outbox.push(line);
    this.#send(line);
    this.#listener.changed();
  }

  /** Sends an IRC command. @param {string} command @param {string[]} params */
  command(command, ...params) {
    const isSent = this.#own?.trigger('client-command', { command, params });
    if (!isSent) this.note('That needs a connection. Try again in a moment.', 'problem');
  }

  /** Adds a line of the page's own. @param {string} text @param {'info' | 'problem'} kind */
  note(text, kind = 'info', conversation = this.active) {
    conversation?.add({ kind, text, time: Date.now() });
    this.#listener.changed();
  }

  /** @param {string} channel @returns {object} */
  #credentials(channel) {
    if (channel === OWN_CHANNEL) return { nick: this.nick, secret: this.secret, password: this.password };
    return { key: [...this.conversations.values()].find((each) => each.channel?.name === channel)?.key };
  }

  /** @param {string} reason */
  #signOut(reason) {
    this.client?.close();
    this.#listener.signedOut(reason);
  }

  /** @param {Conversation} room */
  #subscribe(room) {
    if (!this.client) return;
    const { changed } = this.#listener;
    const since = room.channel?.id;
    const channel = this.client.subscribe(channelOf(room.name), since ? { since } : { last: SCROLL_BACK });
    room.channel = channel;
    channel.on('subscribed', () => {
      room.acquaintances = new Set([...channel.members.keys()].flatMap((id) => nickOf(id) ?? []));
      room.topic = ''; // The server sends it next, if there is one.
      this.#resend((to) => to === room);
      changed();
    });
    channel.on('event', (event) => this.#hearInRoom(room, event));
    channel.on('gap', ({ reason }) => this.note(`Some messages may be missing here (${reason}).`, 'problem', room));
    channel.on('error', () => {
      // The reply that says why has come already, and may have been shown in this very room.
      const why = room.lines.findLast(({ kind }) => kind === 'problem');
      this.close(room);
      if (why) this.note(why.text, 'problem');
    });
    for (const [change, verb] of /** @type {const} */ ([['join', 'joined'], ['leave', 'left']])) {
      channel.on(change, ({ id, info }) => {
        // The server's replies tell of chat users, with their reasons.
        const nick = nickOf(id);
        if (!nick) this.note(`${personOf(id, info).name} ${verb}`, 'info', room);
        else if (change === 'join') room.acquaintances.add(nick);
        changed();
      });
    }
  }

  /** @param {Outgoing} line */
  #send({ ref, to, text, kind }) {
    (to.channel ?? this.#own)?.trigger('client-message', { text, kind, ref, to: to.name });
  }

  /** @param {(to: Conversation) => boolean} isWanted */
  #resend(isWanted) {
    for (const line of this.outbox) if (isWanted(line.to)) this.#send(line);
  }

  /** @param {string} ref */
  #confirm(ref) {
    const line = this.outbox.find((each) => each.ref === ref);
    if (line && this.wasRefused) this.note(`Not sent: ${line.text}`, 'problem', line.to);
    this.wasRefused = false;
    this.outbox = this.outbox.filter((each) => each !== line);
  }

  /** @param {Conversation} room @param {ChannelEvent} event */
  #hearInRoom(room, event) {
    const { userId } = event;
    if (userId && event.event === 'client-typing') {
      room.typing.set(userId, Date.now() + TYPING_MS);
      setTimeout(this.#listener.changed, TYPING_MS + 50);
    } else if (!userId || event.event === 'client-message') {
      room.typing.delete(userId ?? '');
      this.#hear(room, event);
    }
    this.#listener.changed();
  }

  /** @param {ChannelEvent} event */
  #hearPrivately(event) {
    const sender = nickOf(event.userId) ?? '';
    if (!event.data.kind?.startsWith('ctcp')) this.#hear(this.open(sender === this.nick ? event.data.to : sender), event);
  }

  /** @param {Conversation} conversation @param {ChannelEvent} event */
  #hear(conversation, { data, text: raw, id, userId }) {
    const text = typeof data?.text === 'string' ? data.text : userId ? '' : raw;
    if (!text || (nickOf(userId) && data.kind?.startsWith('ctcp'))) return;
    const from = userId
      ? personOf(userId, conversation.channel?.members.get(userId))
      : { name: typeof data?.nick === 'string' && data.nick ? data.nick : 'backend', via: 'bot' };
    const isOwn = nickOf(userId) === this.nick;
    const words = text.toLowerCase().split(/[^\w\-[\]{}\\`^|]+/);
    /** @type {Line} */
    const line = {
      kind: data?.kind === 'action' ? 'action' : 'speech',
      text,
      from,
      // An id is the time of its event, in microseconds.
      time: id ? Number(id) / 1000 : Date.now(),
      isMention: !isOwn && words.includes(this.nick.toLowerCase()),
    };
    conversation.add(line);

    if (isOwn) {
      const sent = this.outbox.find((each) => each.to === conversation && each.text === text && !each.hasEchoed);
      if (sent) sent.hasEchoed = true;
    } else if (!id || Number(id) > conversation.seen) {
      conversation.unread++;
      conversation.isUrgent ||= line.isMention || !conversation.isRoom;
    }
  }
}
