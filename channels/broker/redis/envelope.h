/* channels/broker/redis/envelope.h: the binary forms that workers and lua/ exchange. Numbers are
 * big-endian doubles, which Lua packs far faster than it writes decimals. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_ENVELOPE_H
#define CRIER_CHANNELS_BROKER_REDIS_ENVELOPE_H

#include "base/buffer.h"
#include "channels/broker/broker.h"

enum envelope_kind {
    ENVELOPE_MESSAGE,
    ENVELOPE_MEMBER_ADDED = 32,
    ENVELOPE_MEMBER_REMOVED,
    ENVELOPE_JOINED,
    ENVELOPE_COUNT
};

/* An entry of a history or a state, an event that is not stored, or a notice. It borrows from the
 * input. */
struct envelope {
    enum envelope_kind kind;
    struct broker_message message;
    /* The channel's first entry has no `previous`, but says since when there was none. */
    bool is_first;
    uint64_t quiet_since;
    /* It is the channel's first since this Redis began to serve `crier_publish`. */
    bool follows_start;

    struct broker_member member;
    uint64_t version; /* of the members, after this change */
    uint64_t number;  /* a count of subscribers, or the token of a join */
};

/* Anything else on a sharded channel is a backend's payload, as it is. */
static inline bool envelope_starts(struct slice bytes)
{
    return bytes.len && bytes.data[0] == '\xff';
}

/* Takes the first envelope off `bytes`. False if there is no whole one. */
bool envelope_take(struct slice *bytes, struct envelope *envelope);

/* Appends the envelope of a message that is not stored. */
void envelope_wrap(struct buffer *out, enum broker_origin origin, struct slice payload);

/* Appends what tells lua/events.lua how to store an event. `rule` is NULL if it is not to be
 * stored, and `key` is SLICE_NONE unless it changes a key of a state. */
void envelope_add_form(struct buffer *out, enum broker_origin origin,
                       const struct history_rule *rule, struct slice key);

/* The same for a publication, whose `payload` becomes what is to be stored. False if the channel is
 * a state, and the payload's key is not valid. */
bool envelope_add_event_form(struct buffer *out, enum broker_origin origin,
                             const struct history_rule *rule, size_t max_payload_bytes,
                             struct slice *payload);

void envelope_add_number(struct buffer *out, uint64_t number);

/* Keeps sums and products of limits exact in Lua. It is a terabyte, or 34 years. */
static inline uint64_t envelope_bounded(uint64_t limit)
{
    const uint64_t most = UINT64_C(1) << 40;
    return limit < most ? limit : most;
}

#endif
