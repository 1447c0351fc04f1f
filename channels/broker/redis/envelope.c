#include "channels/broker/redis/envelope.h"

#include "base/alloc.h"

static const char *const origin_names[] = {[BROKER_FROM_BACKEND] = "backend",
                                           [BROKER_FROM_CLIENT] = "client",
                                           [BROKER_OVERSIZED] = "oversized",
                                           [BROKER_BREAK] = "break"};

struct slice envelope_origin_name(enum broker_origin origin)
{
    return slice_of(origin_names[origin]);
}

void envelope_wrap(struct buffer *out, enum broker_origin origin, struct slice payload)
{
    const struct slice fields[] = {envelope_origin_name(origin), SLICE("0"), SLICE("0"), payload};
    buffer_add(out, ENVELOPE_MAGIC);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        buffer_add_u64(out, fields[i].len);
        buffer_add_char(out, ':');
        buffer_add(out, fields[i]);
    }
}

struct slice envelope_take(struct slice *fields)
{
    uint64_t len;
    if (!fields->len || !slice_to_u64(slice_split(fields, ':'), &len) || !fields->data ||
        len > fields->len) {
        *fields = SLICE_NONE;
        return SLICE_NONE;
    }
    struct slice field = {fields->data, len};
    *fields = slice_skip(*fields, len);
    return field;
}

uint64_t envelope_take_u64(struct slice *fields)
{
    uint64_t value;
    if (slice_to_u64(envelope_take(fields), &value))
        return value;
    *fields = SLICE_NONE;
    return 0;
}

struct broker_message envelope_take_message(struct slice *fields)
{
    struct slice name = envelope_take(fields);
    size_t origin = 0;
    while (origin < ARRAY_LEN(origin_names) && !slice_is(name, origin_names[origin]))
        origin++;
    if (origin == ARRAY_LEN(origin_names)) {
        *fields = SLICE_NONE;
        return (struct broker_message){0};
    }
    struct broker_message message = {.origin = (enum broker_origin)origin};
    message.position = envelope_take_u64(fields);
    message.previous = envelope_take_u64(fields);
    message.payload = envelope_take(fields);
    return message;
}

struct broker_member *envelope_take_members(struct slice *fields, size_t *count)
{
    uint64_t stated = envelope_take_u64(fields);
    *count = 0;
    if (stated > fields->len)
        *fields = SLICE_NONE;
    if (!stated || !fields->data)
        return NULL;
    struct broker_member *members = xcalloc(stated, sizeof *members);
    for (size_t i = 0; i < stated; i++) {
        members[i].user_id = envelope_take(fields);
        members[i].user_info = envelope_take(fields);
    }
    *count = fields->data ? stated : 0;
    return members;
}
