// Keeps a connection's token fresh, for the client and the add-on.
/** @import * as T from '../types.js' */

/** A provider's cache, or a slow clock, may give an expired token for some seconds. */
const EXPIRED_RETRIES = 5;
const MAX_RETRY_MS = 4000;

export class Tokens {
  /** The latest that the server was shown. @type {string | undefined} */
  #shown;
  #expired = 0;
  /** @type {any} */
  #timer;
  /** Replaced with each connection, which drops a token that comes too late. */
  #connection = {};
  #isAsking = false;
  #isUp = false;
  /** A refresh was asked for after the next connection's token was. */
  #isOutdated = false;
  #getToken;
  #send;
  #report;

  /**
   * @param {T.Options['getToken']} getToken
   * @param {(event: string, data: object) => unknown} send
   * @param {(error: any) => unknown} report
   */
  constructor(getToken, send, report) {
    this.#getToken = getToken;
    this.#send = send;
    this.#report = report;
  }

  /** The token for a new connection, or ''. */
  async first() {
    this.#isOutdated = false;
    return (this.#shown = await this.#get());
  }

  /** Whether a refused connection deserves another try. @param {string | undefined} reason */
  mayCure(reason) {
    const mayCure = this.#getToken && reason?.includes('token has expired') && this.#expired++ < EXPIRED_RETRIES;
    if (!mayCure) this.#expired = 0;
    return mayCure;
  }

  async refresh() {
    this.#isOutdated = !this.#isUp;
    if (!this.#isUp) return;
    const connection = this.#connection;
    try {
      const token = await this.#get();
      if (!token || token === this.#shown || connection !== this.#connection) return;
      this.#send('crier:refresh', { token: (this.#shown = token) });
    } catch (error) {
      this.#report(error);
    }
  }

  /** Takes each message that has no channel. @param {string} event @param {any} data */
  receive(event, data) {
    if (event === 'crier:token_expiring') this.#refreshUntilConfirmed(500);
    else if (event === 'crier:refreshed') clearTimeout(this.#timer);
    else if (event === 'pusher:error' && data.message?.endsWith('try again')) this.#shown = undefined;
  }

  connected() {
    this.#expired = 0;
    this.#isUp = true;
    if (this.#isOutdated) this.refresh();
  }

  disconnected() {
    this.#isUp = false;
    clearTimeout(this.#timer);
    this.#connection = {};
    this.#isAsking = false;
  }

  async #get() {
    // Not at once: the caller may still be constructing the client that `getToken` uses.
    return (await Promise.resolve().then(this.#getToken)) ?? '';
  }

  /** `getToken` may fail, or go on giving the old token for a while. @param {number} delay */
  async #refreshUntilConfirmed(delay) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#refreshUntilConfirmed(Math.min(2 * delay, MAX_RETRY_MS)), delay);
    // A provider that rotates refresh tokens takes two calls at once for a theft.
    if (this.#isAsking) return;
    this.#isAsking = true;
    await this.refresh();
    this.#isAsking = false;
  }
}
