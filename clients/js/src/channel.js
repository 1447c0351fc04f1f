// One holder's view of a channel: its listeners, its position, and the members or state.
import { Acks } from './acks.js';
import { Emitter } from './emitter.js';
import { matches } from './glob.js';
import { firstSince, leavesGap } from './position.js';
/** @import { Subscription } from './subscription.js' */
/** @import * as T from '../types.js' */

/**
 * @template [Payloads=Record<string, any>] The data of each event, by its name.
 * @template [Info=any] What a member of a presence channel has.
 * @extends {Emitter<T.ChannelEvents<Payloads, Info>>}
 */
export class Channel extends Emitter {
  /** @type {Map<string, Info>} */
  members = new Map();
  /** On a state channel, each key's latest data. @type {Map<string, Payloads[keyof Payloads]>} */
  state = new Map();
  /** Whether `state` is whole and follows the server's. */
  synced = false;
  /** The position on a history channel. @type {string | undefined} */
  id;
  /** The position that the user has acknowledged, on any device. @type {string | undefined} */
  acked;
  /** @internal @type {T.Status} */
  status = 'waiting';
  /** A snapshot that is not yet whole. @type {Map<string, any> | undefined} */
  #snapshot;
  #hasStarted = false;
  #acks = new Acks((id) => this.#send('crier:ack', { id }));
  #subscription;

  /** @internal @param {Subscription} subscription @param {T.ChannelOptions} options */
  constructor(subscription, options) {
    super();
    const since = firstSince(options);
    this.#subscription = subscription;
    this.name = subscription.name;
    /** @internal */
    this.options = { ...options, since };
    if (since !== 'start' && since !== 'acked') this.id = since;
  }

  get subscribed() {
    return this.status === 'live';
  }

  /**
   * Listens for one named event, whose data is parsed if it is JSON.
   * @template {keyof Payloads & string} Name
   * @param {Name} name
   * @param {(data: Payloads[Name], event: T.ChannelEvent<Payloads[Name]>) => unknown} listener
   */
  bind(name, listener) {
    return this.on('event', (/** @type {T.ChannelEvent} */ event) => event.event === name && listener(event.data, event));
  }

  /**
   * The same, with the data exactly as it was published.
   * @param {keyof Payloads & string} name @param {(text: string, event: T.ChannelEvent) => unknown} listener
   */
  bindText(name, listener) {
    return this.bind(name, (_, event) => listener(event.text, event));
  }

  /**
   * Sends a `client-` event, or returns false while not subscribed.
   * @template {keyof Payloads & string} Name
   * @param {Name} event @param {Payloads[Name]} [data]
   */
  trigger(event, data) {
    return this.#send(event, data);
  }

  /** Says that the user has every event up to `id`, by default the latest. @param {string} [id] */
  ack(id = this.id) {
    if (id) this.#acks.ack(id);
  }

  /** Lets go. The connection leaves the channel when its last holder has. */
  release() {
    if (this.status === 'released') return;
    this.stop('released');
    this.#subscription.remove(this);
  }

  /** Where a subscribe for this holder starts. @internal @returns {{since?: string, last?: number}} */
  get start() {
    const { since, last } = this.options;
    // Only this tells of what another device acknowledged while this one was away.
    if (since === 'acked' && !this.subscribed) return { since };
    if (this.id) return { since: this.id };
    return this.#hasStarted ? {} : since ? { since } : { last };
  }

  /** Whether it has yet to get the replay that its options ask for. @internal */
  get awaitsReplay() {
    return !this.#hasStarted && Boolean(this.options.since || this.options.last);
  }

  /**
   * Takes subscription_succeeded.
   * @internal @param {string | undefined} id @param {any} data @param {boolean} isAsked
   */
  begin(id, data, isAsked) {
    if (this.subscribed) return;
    const isAcked = isAsked && id && this.start.since === 'acked';
    const hadStarted = this.#hasStarted;
    const hasMissed = leavesGap(id, isAsked, hadStarted, hadStarted ? this.id : this.options.since);
    const members = new Map(Object.entries(data.presence?.hash ?? {}));
    this.id = (isAcked && this.id) || id;
    this.status = 'live';
    this.#hasStarted = true;
    // From here on, a listener may release the channel or close the client.
    if (hadStarted) {
      for (const user of this.members.keys()) if (!members.has(user)) this.#leave(user);
      members.forEach((info, user) => this.#join(user, info));
    } else this.members = members;
    if (isAcked) this.#confirm(id);
    this.#acks.repeat();
    if (this.subscribed) this.emit('subscribed');
    if (hasMissed && /** @type {T.Status} */ (this.status) !== 'released') this.emit('gap', { reason: isAsked ? 'reconnected' : 'resubscribed' });
  }

  /** @internal @param {T.Status} status */
  stop(status) {
    if (status !== 'removed') this.#acks.flush();
    this.status = status;
    this.synced = false;
    this.#snapshot = undefined;
  }

  /** @internal @param {T.Message} message @param {any} data */
  receive({ event, id, key, data: text, user_id: userId }, data) {
    if (event === 'crier:gap') this.emit('gap', data);
    else if (event === 'crier:acked') this.#confirm(data.id);
    else if (event === 'crier:snapshot') this.#startSnapshot();
    else if (event === 'crier:synced') this.#endSnapshot();
    else if (event === 'pusher_internal:member_added') this.#join(data.user_id, data.user_info);
    else if (event === 'pusher_internal:member_removed') this.#leave(data.user_id);
    else if (!/^pusher(_internal)?:/.test(event) && this.#wants(key)) {
      if (key !== undefined) this.#change(key, data, event === 'crier:deleted');
      const results = this.emit('event', { event, data, text, id, userId, key });
      if (id && this.options.autoAck) this.#acks.ackAfter(id, results);
    }
  }

  /** @param {string} event @param {unknown} data */
  #send(event, data) {
    if (this.subscribed) this.#subscription.send(event, data);
    return this.subscribed;
  }

  /** The server sends what any holder wants. @param {string | undefined} key */
  #wants(key) {
    return key === undefined || (this.options.keys?.some((glob) => matches(glob, key)) ?? true);
  }

  #startSnapshot() {
    this.#snapshot = new Map();
    this.synced = false;
  }

  #endSnapshot() {
    // One that began before this holder did is followed by another.
    if (!this.#snapshot) return;
    const keys = [...new Set([...this.state.keys(), ...this.#snapshot.keys()])];
    this.state = this.#snapshot;
    this.#snapshot = undefined;
    this.synced = true;
    this.emit('change', { keys });
  }

  /** @param {string} key @param {any} data @param {boolean} isDeleted */
  #change(key, data, isDeleted) {
    const map = this.synced ? this.state : this.#snapshot;
    if (isDeleted) map?.delete(key);
    else map?.set(key, data);
    if (this.synced) this.emit('change', { keys: [key] });
  }

  /** @param {string} id */
  #confirm(id) {
    if (this.#acks.confirm(id)) this.emit('acked', { id: (this.acked = id) });
  }

  /** @param {string} id @param {Info} info */
  #join(id, info) {
    const known = this.members.has(id);
    this.members.set(id, info);
    if (!known) this.emit('join', { id, info });
  }

  /** @param {string} id */
  #leave(id) {
    const info = this.members.get(id);
    if (this.members.delete(id)) this.emit('leave', { id, info });
  }
}
