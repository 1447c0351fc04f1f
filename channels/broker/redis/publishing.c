#include "channels/broker/redis/publishing.h"

#include "channels/broker/redis/app_shard.h"
#include "channels/broker/redis/calls.h"
#include "channels/names/channel_name.h"

enum {
    MAX_BACKLOG_BYTES = 64 * 1024 * 1024,
    NO_ROOM = -1 /* as in lua/events.lua */
};

struct publish;

/* The events of one group are published together, by an operation that the first stands for. */
struct event {
    struct publish *publish;
    struct broker_outcome *outcome;
    unsigned slot, group;
    bool is_sent, is_left_out;
};

struct publish {
    broker_published_fn *done;
    void *context;
    char *error;
    bool heard;
    size_t unanswered, count;
    struct event events[];
};

/* A claim or a clearing. */
struct request {
    broker_claimed_fn *claimed;
    broker_done_fn *done;
    void *context;
};

static const char *refusal_for(const struct redis_app *app, unsigned slot)
{
    const struct redis_shard_view *view = redis_view_of(app->app_shards, slot);
    if (!view)
        return "Redis is not reachable";
    return redis_shard_backlog(view->shard) > MAX_BACKLOG_BYTES ? "Redis is not keeping up" : NULL;
}

static const struct history_rule *rule_for(const struct redis_app *app, unsigned slot,
                                           struct slice channel)
{
    return redis_rules_match(redis_rules_of(app->app_shards, slot), channel);
}

static void take_position(const struct event *event, uint64_t position)
{
    bool is_refused = position == (uint64_t)NO_ROOM;
    if (event->outcome)
        *event->outcome = (struct broker_outcome){is_refused ? 0 : position, is_refused};
}

static void take_outcomes(struct event *first, const redisReply *reply)
{
    struct publish *publish = first->publish;
    if (first == publish->events)
        publish->heard = reply->elements ? redis_reply_number(reply, 0) : reply->integer != 0;
    size_t index = 1;
    for (struct event *event = first; event < publish->events + publish->count; event++) {
        if (event->group != first->group || event->is_left_out)
            continue;
        take_position(event, redis_reply_number(reply, index++));
    }
}

static void on_published(void *context, const char *error, const redisReply *reply)
{
    struct event *first = context;
    struct publish *publish = first->publish;
    if (reply)
        take_outcomes(first, reply);
    if (error && !publish->error)
        publish->error = xstrdup(error);
    if (--publish->unanswered)
        return;
    if (publish->done)
        publish->done(publish->context, publish->error, publish->heard);
    free(publish->error);
    free(publish);
}

/* The limit is on events, not on what workers tell each other. */
static size_t payload_limit(const struct redis_app *app, struct slice channel)
{
    return channel_is_internal(channel) ? SIZE_MAX : app->options->max_payload_bytes;
}

/* Costs Redis a small part of what the script does. */
static void relay(struct redis_app *app, struct event *event,
                  const struct broker_publication *publication)
{
    struct buffer text = {0};
    buffer_add_text(&text, app->options->prefix);
    buffer_add(&text, publication->channel);
    size_t name_len = text.len;
    struct slice payload = publication->payload;
    if (payload.len > payload_limit(app, publication->channel))
        envelope_wrap(&text, BROKER_OVERSIZED, SLICE_NONE);
    else if (publication->origin != BROKER_FROM_BACKEND || envelope_starts(payload))
        envelope_wrap(&text, publication->origin, payload);
    if (text.len > name_len)
        payload = slice_skip(buffer_slice(&text), name_len);
    event->publish->unanswered++;
    redis_op_send(
        app->calls,
        &(struct redis_op){.slot = event->slot,
                           .words = RESP_WORDS(SLICE("SPUBLISH"), {text.data, name_len}, payload),
                           .done = on_published,
                           .context = event});
    buffer_free(&text);
}

static void send_group(struct redis_app *app, struct publish *publish, size_t first,
                       const struct broker_publication *publications, struct slice idempotency_key)
{
    struct resp_arguments arguments = {0};
    struct buffer form = {0};
    bool stores = idempotency_key.len;
    for (size_t i = first; i < publish->count; i++) {
        struct event *event = &publish->events[i];
        if (event->group != publish->events[first].group)
            continue;
        const struct broker_publication *publication = &publications[i];
        struct slice channel = publication->channel, payload = publication->payload;
        form.len = 0;
        const struct history_rule *rule =
            publication->transient ? NULL : rule_for(app, event->slot, channel);
        stores |= rule != NULL;
        event->is_sent = true;
        event->is_left_out = !envelope_add_event_form(&form, publication->origin, rule,
                                                      payload_limit(app, channel), &payload);
        if (!event->is_left_out) {
            resp_add(&arguments, channel);
            resp_add(&arguments, buffer_slice(&form));
            resp_add(&arguments, payload);
        } else if (event->outcome) {
            event->outcome->is_refused = true;
        }
    }
    publish->unanswered++;
    redis_op_send(app->calls,
                  &(struct redis_op){"events", "publish", publish->events[first].slot,
                                     RESP_WORDS(idempotency_key), &arguments,
                                     .is_heavy = publish->count > 8, .only_stores = stores,
                                     .done = on_published, .context = &publish->events[first]});
    buffer_free(&arguments.bytes);
    buffer_free(&form);
}

static void on_stored(void *context, const char *error, const redisReply *reply)
{
    if (reply)
        take_position(context, (uint64_t)reply->integer);
    on_published(context, error, NULL);
}

/* Most requests have one event, which takes a shorter way if it can. */
static bool send_alone(struct redis_app *app, struct event *event,
                       const struct broker_publication *publication)
{
    struct slice channel = publication->channel, payload = publication->payload;
    const struct history_rule *rule =
        publication->transient ? NULL : rule_for(app, event->slot, channel);
    if (!rule) {
        bool would_overtake = redis_calls_are_gathering(app->calls, event->slot);
        if (!would_overtake)
            relay(app, event, publication);
        return !would_overtake;
    }
    struct buffer form = {0};
    bool is_valid = envelope_add_event_form(&form, publication->origin, rule,
                                            payload_limit(app, channel), &payload);
    if (is_valid) {
        event->publish->unanswered++;
        redis_op_send(app->calls,
                      &(struct redis_op){"events", "store", event->slot,
                                         RESP_WORDS(channel, buffer_slice(&form), payload),
                                         .only_stores = true, .done = on_stored, .context = event});
    }
    buffer_free(&form);
    return is_valid;
}

void redis_publish(struct broker *broker, const struct broker_publication *publications,
                   size_t count, struct slice idempotency_key, broker_published_fn *done,
                   void *context)
{
    struct redis_app *app = redis_app_of(broker);
    struct publish *publish = xcalloc(1, sizeof *publish + (count + 1) * sizeof(struct event));
    *publish = (struct publish){.done = done, .context = context, .count = count};
    publish->events[0].publish = publish;
    const char *refusal = NULL;
    for (size_t i = 0; i < count; i++) {
        unsigned slot = redis_calls_slot(app->calls, publications[i].channel);
        publish->events[i] = (struct event){.publish = publish,
                                            .outcome = publications[i].outcome,
                                            .slot = slot,
                                            .group = redis_calls_group(app->calls, slot)};
        refusal = refusal ? refusal : refusal_for(app, slot);
        if (!refusal && redis_view_of(app->app_shards, slot)->awaits_recorder &&
            !publications[i].transient && rule_for(app, slot, publications[i].channel))
            refusal = "Redis has been refusing writes";
    }
    struct event *first = publish->events;
    if (refusal || !count) {
        publish->unanswered++;
        redis_op_refuse(app->calls, refusal, on_published, first);
    } else if (count > 1 || idempotency_key.len || !send_alone(app, first, publications)) {
        for (size_t i = 0; i < count; i++)
            if (!publish->events[i].is_sent)
                send_group(app, publish, i, publications, idempotency_key);
    }
}

static void on_answer(void *context, const char *error, const redisReply *reply)
{
    struct request *request = context;
    if (request->claimed)
        request->claimed(request->context, error, reply && reply->integer);
    if (request->done)
        request->done(request->context, error);
    free(request);
}

static struct request *request_new(broker_claimed_fn *claimed, broker_done_fn *done, void *context)
{
    struct request *request = xmalloc(sizeof *request);
    *request = (struct request){claimed, done, context};
    return request;
}

static void send_channel_op(struct redis_app *app, const char *name, struct slice channel,
                            bool needs_rule, struct request *request)
{
    unsigned slot = redis_calls_slot(app->calls, channel);
    const struct history_rule *rule = rule_for(app, slot, channel);
    const char *refusal = needs_rule ? refusal_for(app, slot) : NULL;
    if (refusal || (needs_rule && !rule)) {
        redis_op_refuse(app->calls, refusal, on_answer, request);
        return;
    }
    struct buffer form = {0};
    envelope_add_form(&form, BROKER_FROM_BACKEND, rule, SLICE_NONE);
    redis_op_send(app->calls,
                  &(struct redis_op){"events", name, slot, RESP_WORDS(channel, buffer_slice(&form)),
                                     .done = on_answer, .context = request});
    buffer_free(&form);
}

void redis_clear(struct broker *broker, struct slice channel, broker_done_fn *done, void *context)
{
    send_channel_op(redis_app_of(broker), "clear", channel, true, request_new(NULL, done, context));
}

void redis_mark_loss(struct redis_app *app, struct slice channel)
{
    if (!channel_name_problem(channel))
        send_channel_op(app, "mark_loss", channel, false, request_new(NULL, NULL, NULL));
}

void redis_claim(struct broker *broker, struct slice name, struct slice holder, uint64_t ttl_ms,
                 broker_claimed_fn *done, void *context)
{
    struct redis_app *app = redis_app_of(broker);
    struct request *request = request_new(done, NULL, context);
    unsigned slot = redis_calls_slot(app->calls, name);
    const char *refusal = refusal_for(app, slot);
    if (refusal)
        redis_op_refuse(app->calls, refusal, on_answer, request);
    else
        redis_op_send(app->calls, &(struct redis_op){"slot", "claim", slot,
                                                     RESP_WORDS(name, holder, REDIS_NUMBER(ttl_ms)),
                                                     .done = on_answer, .context = request});
}
