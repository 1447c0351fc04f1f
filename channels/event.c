#include "channels/event.h"

#include "base/rawjson.h"
#include "base/utf8.h"

static const struct {
    const char *data;
    const char *cause;
    enum metric metric;
} gaps[] = {
#define GAP(reason, metric, cause)                                                                 \
    {                                                                                              \
        "{\"reason\":\"" reason "\"}", cause, metric                                               \
    }
    [GAP_INVALID_UTF8] =
        GAP("invalid_utf8", METRIC_SKIPS_INVALID_UTF8, "the payload is not valid UTF-8"),
    [GAP_TOO_LARGE] =
        GAP("too_large", METRIC_SKIPS_TOO_LARGE, "the event is larger than max-event-bytes"),
    [GAP_RESERVED_NAME] =
        GAP("reserved_name", METRIC_SKIPS_BAD_NAME,
            "event names that start with pusher:, pusher_internal: or crier: are reserved"),
    [GAP_NAME_TOO_LONG] =
        GAP("name_too_long", METRIC_SKIPS_BAD_NAME, "the event name is longer than 200 characters"),
    [GAP_REFUSED] = GAP("refused", METRIC_REFUSED_PUBLISHES,
                        "the state is full, or the key is not a string of 1 to 200 bytes"),
    [GAP_BROKER_LOST] = GAP("broker_lost", METRIC_GAPS_BROKER_LOST, "the link to Redis was lost"),
    [GAP_HISTORY_LOST] = GAP("history_lost", METRIC_GAPS_HISTORY_LOST,
                             "the history no longer holds the events that were missed"),
    [GAP_NOT_RECORDED] = GAP("not_recorded", METRIC_GAPS_NOT_RECORDED,
                             "for a time, no worker could record a plain PUBLISH"),
    [GAP_NO_HISTORY] =
        GAP("no_history", METRIC_GAPS_NO_HISTORY, "a client resumed where there is no history"),
#undef GAP
};

void gap_report(enum gap gap, enum incident_scope scope, const char *app, struct slice channel)
{
    if (gaps[gap].metric < METRIC_GAPS_SKIPPED_EVENT && scope != INCIDENT_OVERHEARD)
        metric_add(METRIC_GAPS_SKIPPED_EVENT, 1);
    incident_add(&(struct incident){gaps[gap].metric, scope, app, channel, gaps[gap].cause});
}

const char *gap_cause(enum gap gap)
{
    return gaps[gap].cause;
}

enum gap event_check_name(struct slice name)
{
    if (slice_starts(name, SLICE("pusher:")) || slice_starts(name, SLICE("pusher_internal:")) ||
        slice_starts(name, SLICE("crier:")))
        return GAP_RESERVED_NAME;
    if (name.len > MAX_EVENT_NAME_CHARACTERS && utf8_count(name) > MAX_EVENT_NAME_CHARACTERS)
        return GAP_NAME_TOO_LONG;
    return GAP_NONE;
}

static enum gap check_event(const struct event *event, size_t max_event_bytes)
{
    struct buffer storage = {0};
    enum gap gap = event_check_name(rawjson_text(event->name, &storage));
    if (!gap && event->data.len > max_event_bytes &&
        (!event->data_is_quoted || rawjson_text(event->data, &storage).len > max_event_bytes))
        gap = GAP_TOO_LARGE;
    buffer_free(&storage);
    return gap;
}

static uint64_t socket_to_skip(struct slice value)
{
    if (!rawjson_is_string(value))
        return 0;
    return socket_id_parse((struct slice){value.data + 1, value.len - 2});
}

enum gap event_parse(struct event *event, const struct broker_message *message,
                     size_t max_event_bytes)
{
    struct slice payload = message->payload;
    if (message->origin == BROKER_BREAK)
        return message->is_rollback ? GAP_HISTORY_LOST : GAP_NOT_RECORDED;
    if (message->origin == BROKER_REFUSED)
        return GAP_REFUSED;
    if (message->origin == BROKER_DELETED) {
        *event = (struct event){
            .name = SLICE("\"crier:deleted\""), .data = SLICE("{}"), .key = message->key};
        return GAP_NONE;
    }
    if (message->origin == BROKER_OVERSIZED || payload.len > event_max_payload(max_event_bytes))
        return GAP_TOO_LARGE;
    if (!utf8_valid(payload))
        return GAP_INVALID_UTF8;

    struct slice name, data, socket, socket_id, user_id;
    rawjson_pick(payload, (struct rawjson_field[]){{"event", &name},
                                                   {"data", &data},
                                                   {"socket", &socket},
                                                   {"socket_id", &socket_id},
                                                   {"user_id", &user_id},
                                                   {0}});
    *event = (struct event){.name = SLICE("\"message\""), .data = payload, .key = message->key};
    if (rawjson_is_string(name)) {
        event->name = name;
        event->data = data.len ? data : payload;
        event->data_is_quoted = rawjson_is_string(data);
        event->skip = socket_to_skip(rawjson_is_string(socket_id) ? socket_id : socket);
        if (message->origin == BROKER_FROM_CLIENT && rawjson_is_string(user_id))
            event->user_id = user_id;
    }
    return check_event(event, max_event_bytes);
}

/* Appends what follows the event's name. */
static void add_members(struct buffer *out, const struct event *event, struct slice channel,
                        uint64_t position)
{
    if (channel.data) {
        buffer_add(out, SLICE(",\"channel\":"));
        rawjson_quote(out, channel);
    }
    buffer_add(out, SLICE(",\"data\":"));
    if (event->data_is_quoted)
        buffer_add(out, event->data);
    else
        rawjson_quote(out, event->data);
    if (event->user_id.len) {
        buffer_add(out, SLICE(",\"user_id\":"));
        buffer_add(out, event->user_id);
    }
    if (event->key.data) {
        buffer_add(out, SLICE(",\"key\":"));
        rawjson_quote(out, event->key);
    }
    if (position) {
        buffer_add(out, SLICE(",\"id\":\""));
        buffer_add_u64(out, position);
        buffer_add_char(out, '"');
    }
    buffer_add_char(out, '}');
}

void message_add_event(struct buffer *out, const struct event *event, struct slice channel,
                       uint64_t position)
{
    enum {
        ROOM_FOR_SYNTAX = 80
    };
    buffer_reserve(out, event->name.len + channel.len + event->data.len + ROOM_FOR_SYNTAX);
    buffer_add(out, SLICE("{\"event\":"));
    buffer_add(out, event->name);
    add_members(out, event, channel, position);
}

void message_add(struct buffer *out, const char *name, struct slice data, struct slice channel,
                 uint64_t position)
{
    buffer_add(out, SLICE("{\"event\":\""));
    buffer_add_text(out, name);
    buffer_add_char(out, '"');
    add_members(out, &(struct event){.data = data}, channel, position);
}

void message_add_gap(struct buffer *out, enum gap gap, struct slice channel, uint64_t position)
{
    message_add(out, "crier:gap", slice_of(gaps[gap].data), channel, position);
}

uint64_t socket_id_parse(struct slice text)
{
    uint64_t high, low;
    if (!slice_to_u64(slice_split(&text, '.'), &high) || !slice_to_u64(text, &low) ||
        (high | low) > UINT32_MAX)
        return 0;
    return high << 32 | low;
}

struct slice socket_id_format(uint64_t id, char storage[SOCKET_ID_BYTES])
{
    char digits[SOCKET_ID_BYTES] = "";
    char *end = digits + SOCKET_ID_BYTES - 1, *start = u64_format_before(end, (uint32_t)id);
    *--start = '.';
    start = u64_format_before(start, id >> 32);
    size_t len = (size_t)(end - start);
    return (struct slice){memcpy(storage, start, len + 1), len};
}

bool position_parse(struct slice id, uint64_t *position)
{
    /* Redis's Lua holds a position in a double. */
    return slice_to_u64(id, position) && *position > 0 && *position < (uint64_t)1 << 53;
}

bool since_parse(struct slice text, uint64_t *since)
{
    *since = BROKER_START;
    return slice_is(text, "start") || position_parse(text, since);
}
