#include "tests/unit/support/hub_model.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/loop.h"
#include "base/memory.h"
#include "base/rawjson.h"
#include "channels/broker/memory/memory_broker.h"
#include "channels/hub.h"

#define CHECK(condition) ((condition) ? (void)0 : broken(#condition, __LINE__))

enum {
    READERS = 6,
    USERS = 4,
    CHANNELS = 4,
    PRESENCE = 3,
    SHORT = 2,
    SETTLING_TURNS = 40
};

static const char *const names[CHANNELS] = {"plain", "kept", "kept-short", "presence-kept"};

struct view {
    bool is_subscribed;
    uint64_t promised; /* it must be sent every event after this one */
    uint64_t seen;     /* the last event's number, or 0 */
    bool was_told;     /* of a gap since then */
    uint64_t position;
};

struct reader {
    struct subscriber subscriber;
    struct view views[CHANNELS];
    unsigned members; /* a bit for each user */
    bool is_stalled;
};

static struct {
    struct broker *broker;
    struct hub *hub;
    struct reader readers[READERS];
    uint64_t published[CHANNELS];
    struct hub_model_totals *totals;
} model;

static void broken(const char *condition, int line)
{
    fprintf(stderr, "hub model, line %d: %s\n", line, condition);
    abort();
}

static uint64_t number_in(struct slice value)
{
    struct buffer storage = {0};
    struct slice text = rawjson_text(value, &storage);
    uint64_t number = 0;
    slice_to_u64(slice_split(&text, ' '), &number);
    buffer_free(&storage);
    return number;
}

static void follow_members(struct reader *reader, struct slice event, struct slice data)
{
    unsigned user = 1U << number_in(rawjson_member(data, "user_id"));
    if (slice_is(event, "\"pusher_internal:member_added\"")) {
        CHECK(!(reader->members & user));
        reader->members |= user;
    } else if (slice_is(event, "\"pusher_internal:member_removed\"")) {
        CHECK(reader->members & user);
        reader->members &= ~user;
    } else {
        struct slice ids = rawjson_member(rawjson_member(data, "presence"), "ids"), id;
        for (reader->members = 0; rawjson_next_item(&ids, &id);)
            reader->members |= 1U << number_in(id);
    }
}

static void follow_event(struct view *view, uint64_t number)
{
    CHECK(number > view->seen);
    CHECK(view->was_told || number == view->seen + 1 ||
          (!view->seen && number <= view->promised + 1));
    view->seen = number;
    view->was_told = false;
    model.totals->events++;
}

static void follow(struct reader *reader, struct slice message)
{
    struct slice event, channel, data, id;
    CHECK(rawjson_pick(
        message, (struct rawjson_field[]){
                     {"event", &event}, {"channel", &channel}, {"data", &data}, {"id", &id}, {0}}));
    struct buffer storage = {0};
    size_t index = 0;
    while (!slice_is(rawjson_text(channel, &storage), names[index]))
        CHECK(++index < CHANNELS);
    struct view *view = &reader->views[index];
    if (id.len)
        view->position = number_in(id);
    if (slice_is(event, "\"e\"")) {
        follow_event(view, number_in(data));
    } else if (slice_is(event, "\"crier:gap\"")) {
        CHECK(index == 0 || index == SHORT);
        view->was_told = true;
        model.totals->gaps++;
    } else if (index == PRESENCE) {
        follow_members(reader, event, rawjson_text(data, &storage));
    }
    buffer_free(&storage);
}

static void frame_line(struct buffer *out, struct slice message)
{
    buffer_add(out, message);
    buffer_add_char(out, '\n');
}

static bool flush(struct subscriber *subscriber)
{
    struct reader *reader = container_of(subscriber, struct reader, subscriber);
    if (reader->is_stalled)
        return false;
    struct slice lines;
    size_t count = backlog_gather(
        &subscriber->backlog, &(struct gather){.framing = frame_line, .max_bytes = 3000}, &lines);
    while (lines.len)
        follow(reader, slice_split(&lines, '\n'));
    backlog_consume(&subscriber->backlog, count);
    return true;
}

static void on_subscribed(struct subscriber *subscriber, struct slice channel, uint64_t position)
{
    (void)position;
    struct reader *reader = container_of(subscriber, struct reader, subscriber);
    for (size_t i = 0; i < CHANNELS; i++)
        if (slice_is(channel, names[i]) && !reader->views[i].position)
            reader->views[i].promised = model.published[i];
}

/* What it had not read is lost with the connection, but it keeps its positions. */
static void drop(struct reader *reader)
{
    hub_leave_all(&reader->subscriber, false);
    subscriber_release(&reader->subscriber);
    subscriber_init(&reader->subscriber, reader->subscriber.ops, reader->subscriber.socket_id);
    for (size_t i = 0; i < CHANNELS; i++)
        reader->views[i].is_subscribed = false;
}

static void on_evicted(struct subscriber *subscriber)
{
    model.totals->evictions++;
    drop(container_of(subscriber, struct reader, subscriber));
}

static unsigned user_of(const struct reader *reader)
{
    return (unsigned)(reader - model.readers) % USERS;
}

static void subscribe(struct reader *reader, size_t index, uint8_t last)
{
    struct view *view = &reader->views[index];
    char user_id = (char)('0' + user_of(reader));
    uint64_t since = view->is_subscribed ? 0 : view->position;
    model.totals->resumes += since != 0;
    view->is_subscribed = true;
    hub_subscribe(
        model.hub, &reader->subscriber,
        &(struct hub_request){
            .channel = slice_of(names[index]),
            .member = index == PRESENCE ? &(struct broker_member){.user_id = {&user_id, 1}} : NULL,
            .since = since,
            .last = last,
            .resumed = view->seen != 0,
        });
}

static void publish(size_t index, int count, int padding)
{
    struct buffer payload = {0};
    for (; count; count--) {
        payload.len = 0;
        buffer_printf(&payload, "{\"event\":\"e\",\"data\":\"%" PRIu64 "%*s\"}",
                      ++model.published[index], padding, "");
        struct broker_publication publication = {.channel = slice_of(names[index]),
                                                 .payload = buffer_slice(&payload)};
        model.broker->ops->publish(model.broker, &publication, 1, SLICE_NONE, NULL, NULL);
    }
    buffer_free(&payload);
}

static void set_stalled(struct reader *reader, bool is_stalled)
{
    reader->is_stalled = is_stalled;
    subscriber_resume(&reader->subscriber);
}

static void act(uint8_t action, uint8_t who, uint8_t amount)
{
    struct reader *reader = &model.readers[who % READERS];
    size_t index = who / READERS % CHANNELS;
    switch (action % 10) {
    case 0:
    case 1:
        subscribe(reader, index, amount % 4 ? 0 : amount);
        break;
    case 2:
    case 3:
        publish(index, 1 + amount % 8, 0);
        break;
    case 4:
        publish(index, amount % 16, amount * 40);
        break;
    case 5:
        set_stalled(reader, amount % 2);
        break;
    case 6:
        drop(reader);
        break;
    default:
        uv_run(loop_uv(), UV_RUN_NOWAIT);
    }
}

static void settle(void)
{
    for (struct reader *reader = model.readers; reader < model.readers + READERS; reader++)
        set_stalled(reader, false);
    for (int quiet = 0; quiet < SETTLING_TURNS; quiet++) {
        size_t events = model.totals->events;
        uv_run(loop_uv(), UV_RUN_NOWAIT);
        if (events != model.totals->events)
            quiet = 0;
    }
}

static void check_outcome(void)
{
    unsigned present = 0;
    for (struct reader *reader = model.readers; reader < model.readers + READERS; reader++)
        present |= (unsigned)reader->views[PRESENCE].is_subscribed << user_of(reader);
    for (struct reader *reader = model.readers; reader < model.readers + READERS; reader++) {
        for (size_t i = 0; i < CHANNELS; i++)
            CHECK(!reader->views[i].is_subscribed || reader->views[i].seen == model.published[i]);
        CHECK(!reader->views[PRESENCE].is_subscribed || reader->members == present);
    }
}

void hub_model_run(const uint8_t *script, size_t len, struct hub_model_totals *totals)
{
    static const struct subscriber_ops ops = {
        .flush = flush, .subscribed = on_subscribed, .evicted = on_evicted};
    static struct history_rule rules[] = {
        {RULE_HISTORY, "kept-short", 5, HISTORY_DEFAULT_AGE_MS, HISTORY_DEFAULT_BYTES, NULL, NULL,
         0},
        {RULE_HISTORY, "*kept", UINT32_MAX, HISTORY_DEFAULT_AGE_MS, UINT32_MAX, NULL, NULL, 0},
    };
    static const struct history_rules history = {rules, ARRAY_LEN(rules)};
    static const struct broker_options options = {.history = &history, .max_payload_bytes = 65536};
    memset(&model, 0, sizeof model);
    model.totals = totals;
    model.broker = memory_broker_new(&options);
    model.hub = hub_new(
        &(struct hub_options){.app_id = "model", .broker = model.broker, .max_event_bytes = 65536});
    hubs_open(&(struct fanout_options){.max_backlog_bytes = 100000});
    for (size_t i = 0; i < READERS; i++)
        subscriber_init(&model.readers[i].subscriber, &ops, i + 1);

    for (; len >= 3; script += 3, len -= 3)
        act(script[0], script[1], script[2]);
    settle();
    for (size_t i = 0; i < CHANNELS; i++)
        publish(i, 1, 0);
    settle();
    check_outcome();

    for (size_t i = 0; i < READERS; i++)
        drop(&model.readers[i]);
    model.broker->ops->free(model.broker);
    hub_free(model.hub);
    hubs_close();
    uv_run(loop_uv(), UV_RUN_NOWAIT);
    CHECK(memory_held() == 0);
}
