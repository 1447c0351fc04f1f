/* channels/broker/memory/reservations.h: names that are held for a time, such as idempotency keys
 * and claims. Zeroed, the set is empty. It copies the names and holders that it is given. */
#ifndef CRIER_CHANNELS_BROKER_MEMORY_RESERVATIONS_H
#define CRIER_CHANNELS_BROKER_MEMORY_RESERVATIONS_H

#include "base/table.h"

struct reservations {
    struct table names;
    size_t bytes; /* of memory in use, for the owner to bound */
};

/* Who holds `name`, borrowed until the set changes; SLICE_NONE if nobody does. */
struct slice reservations_holder(const struct reservations *set, struct slice name);

/* Replaces any reservation of `name`; a `ttl_ms` of 0 only removes it. */
void reservations_set(struct reservations *set, struct slice name, struct slice holder,
                      uint64_t ttl_ms);

/* Drops the oldest reservations until at most `max_bytes` are in use. */
void reservations_shrink(struct reservations *set, size_t max_bytes);

#endif
