/* channels/replay.h: walks one subscription through stored messages, a page at a time as its
 * backlog drains, until it stands where the channel does. On a state channel it starts the
 * subscription on a snapshot instead. Private to channels/. */
#ifndef CRIER_CHANNELS_REPLAY_H
#define CRIER_CHANNELS_REPLAY_H

#include "channels/channel.h"

/* Once for the worker. */
void replays_open(void);

/* Notes what the subscription asked for, if anything. */
void replay_prepare(struct subscription *subscription, const struct hub_request *request);

/* Notes only its choice of keys and interval, on a channel that has no state. */
void replay_choose(struct subscription *subscription, const struct hub_request *request);

/* Reads what a held subscription, whose channel is ready, will need for its start. */
void replay_read_ahead(struct subscription *subscription);

/* Acknowledges a subscription whose channel is ready, and replays what it asked for. */
void replay_start(struct subscription *subscription);

/* Those whose backlogs have no room for `bytes` more leave the live flow, and replay what follows.
 */
void replays_detach_full(struct channel *channel, size_t bytes);

/* Each moves every subscription of a channel that is about to lose its state, or has gained one. */
void replays_leave_state(struct channel *channel);
void replays_enter_state(struct channel *channel);

/* Goes on with those of the subscriber's replays that were waiting for room. */
void replay_continue(struct subscriber *subscriber);

/* The position before the next stored message that the subscription will be queued. */
uint64_t replay_position(const struct subscription *subscription);

/* Accepts a subscription that has none. */
void replay_free(struct subscription *subscription);

#endif
