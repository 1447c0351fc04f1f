// The server's one subscription to a channel, shared by the channel's holders.
//
// A new holder makes it start over where that holder wants. The others then pass over what they
// have had, and if it has started beyond one of them, it is taken back. One subscribe is in flight
// at a time, so each answer is known to be for the holders that it was sent for.
import { failure } from './http.js';
import { advance, isAfter } from './position.js';
/** @import { Channel } from './channel.js' */
/** @import * as T from '../types.js' */

const MAX_KEYS = 100;

export class Subscription {
  /** @type {Set<Channel<any>>} */
  holders = new Set();
  /** The holder that `subscribe()` gives to all its callers. @type {Channel<any> | undefined} */
  shared;
  /** @type {{holders: Channel<any>[], isSent?: boolean, isCancelled?: boolean} | undefined} */
  #request;
  /** Those for whom it last started. @type {Channel<any>[]} */
  #latest = [];
  #isOpen = false;
  #isState = false;
  /** The backend made it, so a subscribe of the client's own might be refused. */
  #isUnasked = false;
  /** @type {string | undefined} */
  #position;
  /** @type {T.Grant | undefined} */
  #grant;
  #connection;

  /** @param {string} name @param {T.Connection} connection */
  constructor(name, connection) {
    this.name = name;
    this.#connection = connection;
  }

  /** Whether subscription_succeeded, if it came now, would have nobody to go to. */
  get isUnwanted() {
    return !this.holders.size && !this.#request;
  }

  /** Adds a holder, or asks again for one. @param {Channel<any>} holder */
  add(holder) {
    holder.status = 'waiting';
    this.holders.add(holder);
    // Holders that come together share a subscribe, and one that goes at once costs none.
    queueMicrotask(() => this.ask());
  }

  /** @param {Channel<any>} holder */
  remove(holder) {
    this.holders.delete(holder);
    if (holder === this.shared) this.shared = undefined;
    if (this.holders.size) return;
    const request = this.#request;
    if (this.#isOpen || (request?.isSent && !request.isCancelled)) this.leave();
    this.#close();
    if (request?.isSent) this.#request = { ...request, isCancelled: true };
    else this.#connection.forget(this);
  }

  leave() {
    this.#connection.send('pusher:unsubscribe', { channel: this.name });
  }

  /** @param {string} event @param {unknown} data */
  send(event, data) {
    this.#connection.send(event, data, this.name);
  }

  disconnected() {
    for (const holder of this.#with('live', 'refused')) holder.stop('waiting');
    this.#close();
    if (this.isUnwanted) this.#connection.forget(this);
  }

  /** @param {Channel<any>[]} holders */
  retry(holders = [...this.holders]) {
    for (const holder of holders) if (holder.status === 'refused') this.add(holder);
  }

  /** Sends the next subscribe that is needed, if any. */
  async ask() {
    if (this.#request || !this.#connection.isUp()) return;
    if (this.isUnwanted) return this.#connection.forget(this);
    let needy = this.#with('waiting');
    if (!needy.length) needy = this.#with('live').filter(({ id }) => isAfter(this.#position, id));
    if (!needy.length) return;
    const { start } = needy[0];
    const holders = needy.filter((holder) => JSON.stringify(holder.start) === JSON.stringify(start));
    if (this.#isOpen && this.#isUnasked && !this.#isState && !start.since && !start.last) return this.#admit(holders);
    const request = { holders, isSent: false };
    this.#request = request;
    try {
      const needsGrant = (!this.#isOpen || this.#isUnasked) && /^(private|presence)-/.test(this.name);
      const grant = needsGrant ? await this.#connection.authorize(this.name) : this.#grant;
      if (request !== this.#request) return;
      request.isSent = true;
      this.#grant = grant;
      // Even a first subscribe may find that the backend has made one.
      this.#connection.send('pusher:subscribe', { ...grant, channel: this.name, ...start, ...this.#choice(), restart: true });
    } catch (error) {
      if (request === this.#request) this.#refuse(error);
    }
  }

  /** @param {T.Message} message @param {any} data @param {boolean} isUnasked It is the backend's subscribe. */
  receive(message, data, isUnasked) {
    const { event, id } = message;
    const isSuccess = event === 'pusher_internal:subscription_succeeded';
    const isRefusal = event === 'pusher:subscription_error';
    const isRemoval = event === 'crier:unsubscribed';
    if (this.#request?.isCancelled) {
      if ((isSuccess && !isUnasked) || isRefusal || isRemoval) this.#finishRequest();
    } else if (isSuccess) this.#open(id, data, !isUnasked && Boolean(this.#request?.isSent));
    else if (isRefusal && this.#isOpen && !this.#request?.isSent) this.#tellOfLateAnswer();
    else if (isRefusal) this.#refuse(failure(data.error, { status: data.status }));
    else if (isRemoval) this.#end(data);
    else if (this.#isOpen) this.#deliver(message, data);
  }

  /** @param {T.Status[]} statuses */
  #with(...statuses) {
    return [...this.holders].filter(({ status }) => statuses.includes(status));
  }

  /** The keys that any holder wants, as often as any wants them. */
  #choice() {
    const wishes = this.#with('waiting', 'live').map(({ options }) => options);
    const keys = [...new Set(wishes.flatMap(({ keys }) => keys ?? '*'))];
    const isWide = keys.includes('*') || (keys.length > MAX_KEYS && wishes.length > 1);
    const interval = Math.min(...wishes.map(({ interval }) => interval ?? 0));
    return { keys: isWide || !wishes.length ? undefined : keys, interval: interval || undefined };
  }

  /** Starts holders where the subscription stands, without asking. @param {Channel<any>[]} holders */
  #admit(holders) {
    const hash = Object.fromEntries(this.#with('live')[0]?.members ?? []);
    queueMicrotask(() => this.ask());
    this.#begin(holders, { presence: { hash } }, true);
  }

  /** @param {Channel<any>[]} holders @param {any} data @param {boolean} isAsked */
  #begin(holders, data, isAsked) {
    this.#latest = holders;
    // A listener may release another holder, or close the client.
    for (const holder of holders) if (this.#isOpen && this.holders.has(holder)) holder.begin(this.#position, data, isAsked);
  }

  /** Returns the holders that it was for. */
  #finishRequest() {
    const holders = this.#request?.holders ?? [];
    this.#request = undefined;
    queueMicrotask(() => this.ask());
    return holders.filter(({ status }) => status !== 'released');
  }

  #close() {
    this.#isOpen = false;
    this.#request = undefined;
  }

  /** @param {string | undefined} id @param {any} data @param {boolean} isAsked */
  #open(id, data, isAsked) {
    const wasOpen = this.#isOpen;
    if (!isAsked && wasOpen && isAfter(this.#position, id)) this.#tellOfLateAnswer();
    if (!wasOpen) this.#isUnasked = !isAsked;
    this.#isOpen = true;
    this.#position = id;
    for (const holder of this.#with('live')) if (this.#isState || !id || !holder.id) holder.id = id;
    if (isAsked) return this.#begin(this.#finishRequest(), data, true);
    // Those who wait take the backend's subscription, since one of their own might be refused.
    if (!wasOpen && !this.#request?.isSent) this.#finishRequest();
    const takers = wasOpen ? [] : this.#with('waiting').filter((holder) => !holder.awaitsReplay);
    this.#begin([...this.#with('refused', 'removed'), ...takers], data, false);
  }

  /** The answer to a subscribe from before a removal was taken for a newer one's, whose holders so had no replay. */
  #tellOfLateAnswer() {
    for (const holder of this.#latest) if (holder.subscribed) holder.emit('gap', { reason: 'resubscribed' });
  }

  /** @param {any} error */
  #refuse(error) {
    // Some may have taken the backend's subscription since.
    const holders = this.#finishRequest().filter(({ subscribed, id }) => !subscribed || isAfter(this.#position, id));
    for (const holder of holders) holder.stop('refused');
    if (!(error?.status < 500)) this.#connection.later(() => this.retry(holders));
    for (const holder of holders) holder.emit('error', error);
  }

  /** @param {{reason: string}} data */
  #end(data) {
    this.#close();
    const holders = this.#with('waiting', 'live', 'refused');
    for (const holder of holders) holder.stop('removed');
    for (const holder of holders) holder.emit('unsubscribed', data);
  }

  /** @param {T.Message} message @param {any} data */
  #deliver(message, data) {
    const { event, id, key } = message;
    if (event === 'crier:snapshot') this.#isState = true;
    else if (id && key === undefined && !event.startsWith('crier:')) this.#isState = false;
    const reason = event === 'crier:gap' && data.reason;
    const before = this.#position;
    this.#position = advance(before, message);
    for (const holder of reason === 'no_history' ? this.#latest : this.holders) {
      if (!holder.subscribed) continue;
      const isNext = this.#isState || holder.id === before || (isAfter(holder.id, before) && isAfter(id, holder.id));
      if (isNext) holder.id = this.#position;
      // That gap is about events that are not stored, which go to all.
      if (isNext || !id || reason === 'broker_lost') holder.receive(message, data);
    }
  }
}
