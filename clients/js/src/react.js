// React hooks. Each holds its channel for as long as its component is mounted.
import { createContext, createElement, useCallback, useContext, useEffect, useMemo, useRef, useState, useSyncExternalStore } from 'react';
/** @import { Channel, Crier } from './index.js' */
/** @import * as T from '../types.js' */

/**
 * A name that is not there yet subscribes to nothing.
 * @typedef {string | null | undefined | false} Name
 * @typedef {T.ChannelOptions & {onGap?: (gap: {reason: string}) => void}} HookOptions
 */

const Context = createContext(/** @type {Crier | undefined} */ (undefined));

/**
 * `client` may be missing, as on a server or before a sign-in.
 * @param {{client?: Crier, children?: import('react').ReactNode}} props
 */
export const CrierProvider = ({ client, children }) => createElement(Context.Provider, { value: client }, children);

export const useCrier = () => useContext(Context);

/** @returns {T.State} */
export function useConnectionState() {
  const client = useCrier();
  const watch = useCallback((/** @type {() => void} */ changed) => client?.on('state', changed) ?? (() => {}), [client]);
  return useSyncExternalStore(watch, () => client?.state ?? 'connecting', () => 'connecting');
}

/** @template Value @param {Value} value */
function useLatest(value) {
  const latest = useRef(value);
  useEffect(() => void (latest.current = value));
  return latest;
}

/**
 * Holds a channel, and returns a value that `listen` keeps. The value belongs to that channel and those
 * options, so another's is never shown.
 * @template Value
 * @param {Name} name
 * @param {HookOptions | undefined} hookOptions
 * @param {Value} initial
 * @param {(channel: Channel<any>, update: (change: (value: Value) => Value) => void) => void} listen
 * @param {string} [event] What else the value belongs to.
 */
function useHolder(name, { onGap, ...options } = {}, initial, listen, event) {
  const client = useCrier();
  const optionsText = JSON.stringify(options);
  const identity = useMemo(
    () => ({ hasStarted: false, id: /** @type {string | undefined} */ (undefined), initial }),
    [client, name, optionsText, event],
  );
  const [kept, keep] = useState({ identity, value: identity.initial });
  const latestOnGap = useLatest(onGap);

  useEffect(() => {
    if (!client || !name) return;
    // React may stop and start an effect and keep the component's state, so it goes on from where it was.
    const { hasStarted, id } = identity;
    const channel = client.hold(name, hasStarted ? { ...options, since: id, last: undefined } : options);
    channel.on('gap', (gap) => latestOnGap.current?.(gap));
    const stop = channel.on('subscribed', () => {
      stop();
      identity.hasStarted = true;
      if (hasStarted && !id) latestOnGap.current?.({ reason: 'resubscribed' });
    });
    listen(channel, (change) =>
      keep((old) => ({ identity, value: change(old.identity === identity ? old.value : identity.initial) })),
    );
    return () => {
      identity.id = channel.id;
      channel.release();
    };
  }, [identity]);
  return kept.identity === identity ? kept.value : identity.initial;
}

/**
 * For `trigger` and `ack`, and to show whether the channel is live.
 * @template [Payloads=Record<string, any>]
 * @param {Name} name @param {HookOptions} [options]
 * @returns {{channel?: Channel<Payloads>, subscribed: boolean, error?: T.Failure}}
 */
export function useChannel(name, options) {
  const isConnected = useConnectionState() === 'connected';
  /** @type {{channel?: Channel<any>, error?: T.Failure}} */
  const initial = {};
  const { channel, error } = useHolder(name, options, initial, (channel, update) => {
    update(() => ({ channel }));
    channel.on('subscribed', () => update(() => ({ channel })));
    channel.on('error', (error) => update(() => ({ channel, error })));
    channel.on('unsubscribed', ({ reason }) => update(() => ({ channel, error: new Error(`unsubscribed: ${reason}`) })));
  });
  return { channel, error, subscribed: isConnected && Boolean(channel?.subscribed) };
}

/**
 * Calls the latest `listener` for each event of that name.
 * @template [Data=any]
 * @param {Name} name @param {string} event
 * @param {(data: Data, event: T.ChannelEvent<Data>) => unknown} listener @param {HookOptions} [options]
 */
export function useEvent(name, event, listener, options) {
  const latest = useLatest(listener);
  useHolder(name, options, null, (channel) => channel.bind(event, (...args) => latest.current(...args)), event);
}

/**
 * The text of every event of that name so far, joined. By default it starts with the channel's first.
 * @param {Name} name @param {string} event @param {HookOptions} [options]
 */
export function useText(name, event, options) {
  const start = options?.last ? options : { ...options, since: options?.since ?? 'start' };
  return useHolder(name, start, '', (channel, update) => channel.bindText(event, (piece) => update((text) => text + piece)), event);
}

/**
 * A copy of one of the channel's maps, made once for each render however many changes led to it.
 * @param {Name} name @param {HookOptions | undefined} options
 * @param {'members' | 'state'} field @param {(keyof T.ChannelEvents)[]} events
 */
function useMap(name, options, field, events) {
  /** @type {{map?: Map<string, any>}} */
  const initial = {};
  const changed = useHolder(name, options, initial, (channel, update) => {
    for (const event of events) channel.on(event, () => update(() => ({ map: channel[field] })));
  });
  return useMemo(() => changed.map && new Map(changed.map), [changed]);
}

/**
 * A presence channel's members, or undefined until they are known.
 * @template [Info=any]
 * @param {Name} name @returns {Map<string, Info> | undefined}
 */
export const useMembers = (name) => useMap(name, undefined, 'members', ['subscribed', 'join', 'leave']);

/**
 * A state channel's keys, or undefined until the first snapshot is whole.
 * @template [Data=any]
 * @param {Name} name @param {HookOptions} [options] @returns {Map<string, Data> | undefined}
 */
export const useChannelState = (name, options) => useMap(name, options, 'state', ['change']);
