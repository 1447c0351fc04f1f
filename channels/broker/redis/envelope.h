/* channels/broker/redis/envelope.h: what the scripts say to workers. It is a run of fields, each
 * LENGTH:BYTES. On a Redis channel a magic that is not UTF-8 comes first, and so no valid event
 * looks like it; then the first field names the kind. Every slice borrows from the input. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_ENVELOPE_H
#define CRIER_CHANNELS_BROKER_REDIS_ENVELOPE_H

#include "base/buffer.h"
#include "channels/broker/broker.h"

#define ENVELOPE_MAGIC SLICE("\377\376cr")

/* Removes the magic from `payload` if it is there, and says whether it was. */
static inline bool envelope_open(struct slice *payload)
{
    return slice_take(payload, ENVELOPE_MAGIC);
}

/* Appends the envelope of a message that is not stored. */
void envelope_wrap(struct buffer *out, enum broker_origin origin, struct slice payload);

/* Each takes from the start of `fields`. If that is missing or malformed, `fields` becomes
 * SLICE_NONE, so that one check of its `data` covers a series of calls. */
struct slice envelope_take(struct slice *fields);
uint64_t envelope_take_u64(struct slice *fields);
struct broker_message envelope_take_message(struct slice *fields);

/* Takes a count and that many members. The caller frees the result, which may be NULL. */
struct broker_member *envelope_take_members(struct slice *fields, size_t *count);

struct slice envelope_origin_name(enum broker_origin origin);

#endif
