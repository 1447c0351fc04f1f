/* channels/replay.h: walks one subscription through stored messages, a page at a time as its
 * backlog drains, until it stands where the channel does. Private to channels/. */
#ifndef CRIER_CHANNELS_REPLAY_H
#define CRIER_CHANNELS_REPLAY_H

#include "channels/channel.h"

/* Notes what the subscription asked for, if anything. */
void replay_prepare(struct subscription *subscription, uint64_t since, uint64_t last);

/* Acknowledges a subscription whose channel is ready, and replays what it asked for. */
void replay_start(struct subscription *subscription);

/* Goes on with those of the subscriber's replays that were waiting for room. */
void replay_continue(struct subscriber *subscriber);

/* The position before the next stored message that the subscription will be queued. */
uint64_t replay_position(const struct subscription *subscription);

/* Accepts a subscription that has none. */
void replay_free(struct subscription *subscription);

#endif
