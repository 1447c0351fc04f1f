// Positions, for the client and the add-on. Within a channel, ids are rising numbers.
/** @import * as T from '../types.js' */

/** @type {(id?: string, other?: string) => boolean} */
export const isAfter = (id, other) => Number(id) > Number(other);

/** A state channel's events come in no order. @type {(position: string | undefined, message: T.Message) => string | undefined} */
export const advance = (position, { id, key }) => (key !== undefined && isAfter(position, id) ? position : (id ?? position));

/** Where a channel's first subscribe starts. @type {(options: T.ChannelOptions) => string | undefined} */
export const firstSince = ({ since, last, autoAck }) => since || (autoAck && !last ? 'acked' : undefined);

/**
 * Whether a subscription that begins at `id` leaves a gap. One that the backend made replays nothing.
 * @param {string | undefined} id @param {boolean} isAsked @param {boolean | undefined} hasStarted
 * @param {string | undefined} since Where the client stands, or wants to start.
 */
export const leavesGap = (id, isAsked, hasStarted, since) => (since ? !isAsked && id !== since : hasStarted);
