#include "channels/broker/redis/envelope.h"

#include <endian.h>

#include "channels/broker/state_key.h"

/* The mark, the kind, three numbers, and the length of the rest. */
enum {
    NUMBERS_AT = 2,
    LENGTH_AT = NUMBERS_AT + 3 * 8,
    HEADER_BYTES = LENGTH_AT + 4,
    KEYED = 16 /* added to the origin of an entry that starts with a key */
};

enum storage {
    NOT_STORED,
    IN_HISTORY,
    IN_STATE,
    IN_STATE_WITH_KEY
};

static double number_at(const char *bytes)
{
    uint64_t bits;
    memcpy(&bits, bytes, sizeof bits);
    bits = be64toh(bits);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static uint64_t whole(double number)
{
    return number > 0 && number < 0x1p63 ? (uint64_t)number : 0;
}

static bool has_fraction(double number)
{
    double size = number < 0 ? -number : number;
    return size != (double)whole(size);
}

void envelope_add_number(struct buffer *out, uint64_t number)
{
    double value = (double)number;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htobe64(bits);
    buffer_add(out, (struct slice){(const char *)&bits, sizeof bits});
}

bool envelope_take(struct slice *bytes, struct envelope *envelope)
{
    if (bytes->len < HEADER_BYTES || !envelope_starts(*bytes))
        return false;
    uint32_t length;
    memcpy(&length, bytes->data + LENGTH_AT, sizeof length);
    struct slice rest = {bytes->data + HEADER_BYTES, be32toh(length)};
    unsigned kind = (unsigned char)bytes->data[1];
    uint64_t first = whole(number_at(bytes->data + NUMBERS_AT));
    double second = number_at(bytes->data + NUMBERS_AT + 8);
    uint64_t key_len = kind < KEYED ? 0 : whole(number_at(bytes->data + NUMBERS_AT + 16));
    if (rest.len > bytes->len - HEADER_BYTES || key_len > rest.len || kind > ENVELOPE_COUNT ||
        (kind < ENVELOPE_MEMBER_ADDED && kind % KEYED > BROKER_ACKED))
        return false;
    *bytes = slice_skip(*bytes, HEADER_BYTES + rest.len);

    struct slice key = {rest.data, key_len};
    if (kind >= ENVELOPE_MEMBER_ADDED)
        *envelope = (struct envelope){.kind = (enum envelope_kind)kind,
                                      .member = {key, slice_skip(rest, key_len)},
                                      .version = first,
                                      .number = whole(second)};
    else
        *envelope = (struct envelope){.message = {.origin = (enum broker_origin)(kind % KEYED),
                                                  .payload = slice_skip(rest, key_len),
                                                  .position = first,
                                                  .previous = whole(second),
                                                  .key = kind < KEYED ? SLICE_NONE : key},
                                      .is_first = second < 0,
                                      .quiet_since = whole(-second),
                                      .follows_start = has_fraction(second)};
    return true;
}

void envelope_wrap(struct buffer *out, enum broker_origin origin, struct slice payload)
{
    char header[HEADER_BYTES] = {'\xff', (char)origin};
    uint32_t length = htobe32((uint32_t)payload.len);
    memcpy(header + LENGTH_AT, &length, sizeof length);
    buffer_add(out, (struct slice){header, sizeof header});
    buffer_add(out, payload);
}

void envelope_add_form(struct buffer *out, enum broker_origin origin,
                       const struct history_rule *rule, struct slice key)
{
    enum storage storage = !rule                      ? NOT_STORED
                           : rule->kind != RULE_STATE ? IN_HISTORY
                           : key.data                 ? IN_STATE_WITH_KEY
                                                      : IN_STATE;
    buffer_add_char(out, (char)origin);
    buffer_add_char(out, (char)storage);
    envelope_add_number(out, rule ? envelope_bounded(rule->max_events) : 0);
    envelope_add_number(out, rule ? envelope_bounded(rule->max_age_ms) : 0);
    envelope_add_number(out, rule ? envelope_bounded(rule->max_bytes) : 0);
    envelope_add_number(out, rule ? rule->ack_wait_ms : 0);
    if (key.data)
        buffer_add(out, key);
}

bool envelope_add_event_form(struct buffer *out, enum broker_origin origin,
                             const struct history_rule *rule, size_t max_payload_bytes,
                             struct slice *payload)
{
    struct broker_message message = {.origin = origin, .payload = *payload};
    struct buffer key_storage = {0};
    bool is_valid = !rule || rule->kind != RULE_STATE || state_key_read(&message, &key_storage);
    if (message.payload.len > max_payload_bytes) {
        message.origin = BROKER_OVERSIZED;
        message.payload = SLICE_NONE;
    }
    if (is_valid)
        envelope_add_form(out, message.origin, rule, message.key);
    *payload = message.payload;
    buffer_free(&key_storage);
    return is_valid;
}
