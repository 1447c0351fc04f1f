// The client's types. No page loads this file, so its text costs users nothing.

/** @typedef {'websocket' | 'sse' | 'poll'} Transport */

/**
 * `failed` follows a refusal that retrying cannot cure, and `closed` follows `close()`.
 * Both last until `connect()`.
 * @typedef {'connecting' | 'connected' | 'reconnecting' | 'failed' | 'closed'} State
 */

/**
 * @typedef {object} Options
 * @property {string} [key] The app's key. Default `crier`.
 * @property {() => string | Promise<string>} [getToken] Gives a JWT. Called for each connection.
 * @property {string} [authEndpoint] A Pusher-style URL that signs private and presence channels.
 * @property {Record<string, string>} [authHeaders] Sent to `authEndpoint`.
 * @property {(request: {socketId: string, channel: string}) => Grant | Promise<Grant>} [authorize]
 *   Replaces `authEndpoint`. A failure is retried unless it has a `status` below 500.
 * @property {Transport | Transport[]} [transport] What to try, in order. Default all three.
 * @property {RequestCredentials} [credentials] `include` sends cookies to another origin.
 * @property {number} [timeout] Milliseconds to wait for a greeting, and twice as many for the
 *   answer to a ping. Default 5000.
 * @property {number} [pingAfter] Milliseconds of silence before a ping. Default 25000.
 * @property {number} [maxBackoff] The longest wait between attempts. Default 15000 ms.
 * @property {new (url: string) => any} [WebSocket] For a runtime that has none, such as Node 20.
 */

/** @typedef {{auth?: string, channel_data?: string}} Grant */

/**
 * Where a history channel starts.
 * @typedef {object} Start
 * @property {string} [since] Replay everything after this id.
 * @property {number} [last] Replay this many of the latest events.
 */

/**
 * @typedef {object} ChannelEvent
 * @property {string} event The event's name.
 * @property {any} data Parsed if it is JSON, or else the text.
 * @property {string} text The data exactly as published.
 * @property {string} [id] The position after this event, on a history channel.
 * @property {string} [userId] Who sent a client event on a presence channel.
 */

/** @typedef {{id: string, info: any}} Member */

/**
 * `code` is a Pusher error or close code, and `status` an HTTP status.
 * @typedef {Error & {code?: number, status?: number}} Failure
 */

/**
 * @typedef {object} ChannelEvents
 * @property {undefined} subscribed The subscription is live, at first and after each reconnect.
 * @property {ChannelEvent} event Any published or client event.
 * @property {{reason: string}} gap Events may have been missed: reload what they describe.
 * @property {Member} join
 * @property {Member} leave
 * @property {Failure} error The subscription was refused.
 */

/**
 * @typedef {object} ClientEvents
 * @property {State} state
 * @property {Failure} error
 */

/**
 * What the server sends.
 * @typedef {{event: string, data: any, channel?: string, id?: string, user_id?: string}} Message
 */

/**
 * One connection attempt, as a transport sees it.
 * @typedef {object} Link
 * @property {(route?: string, query?: Record<string, string>) => string} url
 * @property {RequestInit & {signal: AbortSignal}} init Aborted when the attempt is over.
 * @property {(message: Message) => void} receive
 * @property {(text: string) => void} send Posts, unless the transport replaces it.
 * @property {Options['WebSocket']} WebSocket
 */

export {};
