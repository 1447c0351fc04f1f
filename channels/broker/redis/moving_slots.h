/* channels/broker/redis/moving_slots.h: the slots whose plain PUBLISH a recorder drops, because
 * they are on their way out of its shard or have just arrived. A gap follows: on the shard that the
 * slot ends up on. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_MOVING_SLOTS_H
#define CRIER_CHANNELS_BROKER_REDIS_MOVING_SLOTS_H

#include "base/timer.h"
#include "channels/broker/redis/app.h"

/* Embedded in its owner, who sets the first three, which are borrowed, and sets the list up. */
struct redis_moving_slots {
    struct redis_app *app;
    struct redis_shard *shard;
    /* These slots are the shard's, and move no more. */
    void (*settled)(struct redis_moving_slots *moving, unsigned first, unsigned last);

    struct list ranges;
    struct timer timer;
};

/* The cluster bus may yet bring a PUBLISH that the slot's former shard has stored, so it counts as
 * moving a little longer. `tick` is the recorder's. */
void redis_moving_arrived(struct redis_moving_slots *moving, unsigned slot, uint64_t tick);

/* Says whether `error`, from a call on the slot, means that it is leaving, and notes that. */
bool redis_moving_note_error(struct redis_moving_slots *moving, unsigned slot, const char *error);

bool redis_moving_has(const struct redis_moving_slots *moving, unsigned slot);

/* The tick of the earliest arrival that has not settled, or UINT64_MAX. */
uint64_t redis_moving_since(const struct redis_moving_slots *moving);

void redis_moving_clear(struct redis_moving_slots *moving);

#endif
