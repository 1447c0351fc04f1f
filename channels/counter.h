/* channels/counter.h: tells a channel's subscribers how many they are. Private to channels/. */
#ifndef CRIER_CHANNELS_COUNTER_H
#define CRIER_CHANNELS_COUNTER_H

#include "channels/channel.h"

void counter_update(struct channel *channel, uint64_t subscribers);
void counter_free(struct channel *channel);

#endif
