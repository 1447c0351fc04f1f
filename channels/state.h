/* channels/state.h: a worker's copy of a state channel, from which it serves all its subscribers.
 * Private to channels/. */
#ifndef CRIER_CHANNELS_STATE_H
#define CRIER_CHANNELS_STATE_H

#include "channels/channel.h"

/* Once for the worker. */
void states_open(void);

/* Each of these passes on what the broker reports. The first makes the channel's `state`. */
void state_on_ready(struct channel *channel, uint64_t head);
void state_on_interrupted(struct channel *channel);
void state_on_limits_changed(struct channel *channel);
void state_on_message(struct channel *channel, const struct broker_message *message);

/* `message` marks a change that the store missed, at the channel's position or before it. Those who
 * resume from earlier will be told. Returns the gap that it stands for. */
enum gap state_note_missed(struct channel *channel, const struct broker_message *message);

/* Every reader must have been freed. Accepts a channel that has no state. */
void state_free(struct channel *channel);

/* Queues what was published for those who keep up. Returns whether any has other channels too. */
bool state_seal(struct channel *channel);

/* Sends a snapshot and then changes; before that, unless `is_acknowledged`, it acknowledges the
 * subscription. `since` is what a resuming client had, or 0. `choice` is from
 * view_choice_encode(), and is borrowed until the caller frees the result. */
struct state_reader *state_follow(struct subscription *subscription, struct slice choice,
                                  uint64_t since, bool is_acknowledged);

/* Accepts NULL. */
void state_reader_free(struct state_reader *reader);

#endif
