/* channels/subscription_index.h: finds a subscriber's subscription to a channel. Its first few are
 * found in its own list, and only later ones cost an entry in a table. */
#ifndef CRIER_CHANNELS_SUBSCRIPTION_INDEX_H
#define CRIER_CHANNELS_SUBSCRIPTION_INDEX_H

#include "channels/channel.h"

/* Borrowed; NULL if there is none. `channel` may be NULL. */
struct subscription *subscription_find(const struct subscriber *subscriber,
                                       const struct channel *channel);

/* Each adds it to, or takes it from, its subscriber's subscriptions. */
void subscription_link(struct subscription *subscription);
void subscription_unlink(struct subscription *subscription);

#endif
