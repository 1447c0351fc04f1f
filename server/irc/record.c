#include "server/irc/record.h"

#include "base/clock.h"
#include "base/rawjson.h"

struct field {
    const char *name;
    size_t offset;
    size_t text_size; /* 0 for a number */
};

/* clang-format off */
#define NUMBER(type, name) {#name, offsetof(struct type, name), 0}
#define TEXT(type, name) {#name, offsetof(struct type, name), sizeof((struct type *)0)->name}
/* clang-format on */

static const struct field profile_fields[] = {
    NUMBER(irc_profile, version), NUMBER(irc_profile, named_at_us),
    TEXT(irc_profile, session),   TEXT(irc_profile, nick),
    TEXT(irc_profile, username),  TEXT(irc_profile, host),
    TEXT(irc_profile, realname),  TEXT(irc_profile, away),
    TEXT(irc_profile, modes),     {0},
};

static const struct field room_fields[] = {
    NUMBER(irc_room_state, version),    NUMBER(irc_room_state, previous),
    NUMBER(irc_room_state, created_s),  NUMBER(irc_room_state, topic_set_s),
    TEXT(irc_room_state, name),         TEXT(irc_room_state, topic),
    TEXT(irc_room_state, topic_setter), TEXT(irc_room_state, modes),
    TEXT(irc_room_state, key),          TEXT(irc_room_state, ranks),
    TEXT(irc_room_state, change),       {0},
};

static void encode(const void *record, const struct field *fields, struct buffer *out)
{
    for (const struct field *field = fields; field->name; field++) {
        const void *value = (const char *)record + field->offset;
        buffer_printf(out, "%c\"%s\":", field == fields ? '{' : ',', field->name);
        if (field->text_size)
            rawjson_quote(out, slice_of(value));
        else
            buffer_add_u64(out, *(const uint64_t *)value);
    }
}

static void decode(void *record, const struct field *fields, struct slice json)
{
    struct buffer storage = {0};
    for (const struct field *field = fields; field->name; field++) {
        void *value = (char *)record + field->offset;
        struct slice member = rawjson_member(json, field->name);
        if (field->text_size)
            irc_store(value, field->text_size, rawjson_string(member, &storage));
        else if (!slice_to_u64(member, value))
            *(uint64_t *)value = 0;
    }
    buffer_free(&storage);
}

void irc_profile_encode(const struct irc_profile *profile, struct buffer *out)
{
    encode(profile, profile_fields, out);
}

void irc_room_state_encode(const struct irc_room_state *state, struct buffer *out)
{
    encode(state, room_fields, out);
}

void irc_profile_decode(struct irc_profile *profile, struct slice json)
{
    decode(profile, profile_fields, json);
}

void irc_room_state_decode(struct irc_room_state *state, struct slice json)
{
    decode(state, room_fields, json);
}

uint64_t irc_next_version(uint64_t version)
{
    uint64_t now_us = clock_wall_us();
    return now_us > version ? now_us : version + 1;
}
