/* Puts an app's parts together, and stops them in order. */
#include "channels/broker/redis/redis_broker.h"

#include "base/crypto.h"
#include "base/loop.h"
#include "base/timer.h"
#include "channels/broker/redis/acks.h"
#include "channels/broker/redis/calls.h"
#include "channels/broker/redis/holdings.h"
#include "channels/broker/redis/publishing.h"
#include "channels/broker/redis/queries.h"
#include "channels/broker/redis/session.h"
#include "channels/broker/redis/subscriptions.h"
#include "channels/broker/redis/transitions.h"
#include "channels/broker/redis/unacked.h"

enum {
    WORKER_ID_BYTES = 12,
    REPORTS_TIMEOUT_MS = 2000, /* after that, another worker reports the same events again */
    HANDOVER_TIMEOUT_MS = 6000,
    STOP_TIMEOUT_MS = 8000
};

struct redis_broker {
    struct redis_app app;
    struct timer stop_timer;
    uint64_t stop_asked_at_ms;
    bool has_handed_over, is_leaving;
    broker_done_fn *stopped;
    void *stopped_context;
};

static struct redis_broker *whole_of(struct broker *broker)
{
    return container_of(broker, struct redis_broker, app.broker);
}

static void on_up(void *owner, struct redis_shard *shard)
{
    redis_app_shards_add(((struct redis_app *)owner)->app_shards, shard);
}

static void on_down(void *owner, struct redis_shard *shard, const char *why)
{
    (void)why;
    redis_app_shards_remove(((struct redis_app *)owner)->app_shards, shard);
}

static void on_slots_moved(void *owner)
{
    redis_app_shards_follow_slots(((struct redis_app *)owner)->app_shards);
}

static void on_bus_broke(void *owner, struct redis_shard *shard)
{
    redis_app_shards_missed_publish(((struct redis_app *)owner)->app_shards, shard);
    redis_subscriptions_missed_publish(owner, shard);
}

static void on_stray(void *owner, struct slice name, struct slice payload)
{
    (void)payload;
    redis_mark_loss(owner, name);
}

static void restore(struct redis_app *app, const struct redis_shard_view *view)
{
    redis_holdings_restore(app->holdings, view);
}

static bool is_up(const struct broker *broker)
{
    return redis_app_shards_are_up(redis_app_of(broker)->app_shards);
}

static struct redis_rules *rules_for(const struct broker *broker, struct slice channel)
{
    const struct redis_app *app = redis_app_of(broker);
    return redis_rules_of(app->app_shards, redis_calls_slot(app->calls, channel));
}

static const struct history_rule *rule_in_force(const struct broker *broker, struct slice channel)
{
    return redis_rules_match(rules_for(broker, channel), channel);
}

static const struct history_rule *acks_rule(const struct broker *broker, struct slice channel)
{
    return redis_rules_match_acks(rules_for(broker, channel), channel);
}

static void reconfigure(struct broker *broker)
{
    struct redis_app *app = redis_app_of(broker);
    free(app->own_rules);
    app->own_rules = redis_rules_describe(app->options);
    redis_app_shards_announce(app->app_shards);
}

static void finish_stopping(struct redis_broker *whole, const char *error)
{
    broker_done_fn *done = whole->stopped;
    whole->stopped = NULL;
    timer_stop(&whole->stop_timer);
    if (done)
        done(whole->stopped_context, error);
}

/* The recording goes first, then the members and counts, then the lease. */
static void go_on_stopping(struct timer *timer)
{
    struct redis_broker *whole = container_of(timer, struct redis_broker, stop_timer);
    struct redis_app *app = &whole->app;
    uint64_t waited_ms = loop_now_ms() - whole->stop_asked_at_ms;
    timer_start(timer, 0, go_on_stopping);
    if (waited_ms > STOP_TIMEOUT_MS) {
        finish_stopping(whole, "Redis did not answer in time");
    } else if (!whole->has_handed_over) {
        whole->has_handed_over = redis_app_shards_advance(app->app_shards, PHASE_STOPPING) ||
                                 waited_ms > HANDOVER_TIMEOUT_MS;
        if (whole->has_handed_over)
            redis_holdings_give_up(app->holdings);
    } else if (whole->is_leaving ||
               (redis_calls_are_idle(app->calls) &&
                (redis_unacked_stop(app->unacked) || waited_ms > REPORTS_TIMEOUT_MS))) {
        whole->is_leaving = true;
        if (redis_app_shards_advance(app->app_shards, PHASE_LEAVING))
            finish_stopping(whole, NULL);
    }
}

static void stop(struct broker *broker, broker_done_fn *done, void *context)
{
    struct redis_broker *whole = whole_of(broker);
    whole->stopped = done;
    whole->stopped_context = context;
    whole->stop_asked_at_ms = loop_now_ms();
    redis_unacked_stop(whole->app.unacked);
    redis_app_shards_advance(whole->app.app_shards, PHASE_STOPPING);
    timer_start(&whole->stop_timer, 0, go_on_stopping);
}

static void free_broker(struct broker *broker)
{
    struct redis_app *app = redis_app_of(broker);
    for (struct redis_shard *shard = NULL; (shard = redis_shard_next(app->shards, shard));)
        redis_app_shards_remove(app->app_shards, shard);
    redis_unacked_stop(app->unacked);
    redis_calls_free(app->calls);
    redis_unacked_free(app->unacked);
    finish_stopping(whole_of(broker), "the broker was closed");
    redis_subscriptions_free(app->subscriptions);
    redis_holdings_free(app->holdings);
    redis_transitions_free(app->transitions);
    redis_app_shards_free(app->app_shards);
    free(app->own_rules);
    free(app->worker);
    free(whole_of(broker));
}

static const struct broker_ops ops = {
    .is_up = is_up,
    .history_rule = rule_in_force,
    .acks_rule = acks_rule,
    .subscribe = redis_subscribe,
    .unsubscribe = redis_unsubscribe,
    .set_count = redis_set_count,
    .join = redis_join,
    .leave = redis_leave,
    .publish = redis_publish,
    .read = redis_read,
    .clear = redis_clear,
    .ack = redis_ack,
    .read_ack = redis_read_ack,
    .channel_stats = redis_channel_stats,
    .list_channels = redis_list_channels,
    .list_members = redis_list_members,
    .claim = redis_claim,
    .pause = redis_pause,
    .reconfigure = reconfigure,
    .stop = stop,
    .free = free_broker,
};

static char *random_id(void)
{
    unsigned char bytes[WORKER_ID_BYTES];
    crypto_random(bytes, sizeof bytes);
    struct buffer id = {0};
    hex_encode(&id, bytes, sizeof bytes);
    return buffer_text(&id);
}

struct broker *redis_broker_new(struct redis_session *session, const struct broker_options *options)
{
    static const struct redis_client_listener client_listener = {.up = on_up,
                                                                 .down = on_down,
                                                                 .slots_moved = on_slots_moved,
                                                                 .bus_broke = on_bus_broke,
                                                                 .stray = on_stray};
    static const struct redis_app_shards_listener shards_listener = {
        .restore = restore,
        .changed = redis_subscriptions_review,
        .lost_data = redis_subscriptions_renew,
        .down = redis_subscriptions_interrupt};
    struct redis_broker *whole = xcalloc(1, sizeof *whole);
    struct redis_app *app = &whole->app;
    *app = (struct redis_app){.broker.ops = &ops,
                              .options = options,
                              .session = session,
                              .shards = redis_session_shards(session),
                              .worker = random_id(),
                              .own_rules = redis_rules_describe(options)};
    app->client = redis_client_new(app->shards, options->prefix, &client_listener, app);
    app->calls = redis_calls_new(app, redis_transitions_take);
    app->app_shards = redis_app_shards_new(app, &shards_listener);
    app->subscriptions = redis_subscriptions_new(app);
    app->holdings = redis_holdings_new(app, redis_subscriptions_refuse);
    app->transitions = redis_transitions_new(app);
    app->unacked = redis_unacked_new(app);
    return &app->broker;
}

struct redis_shards *redis_broker_shards(const struct broker *broker)
{
    return redis_app_of(broker)->shards;
}

struct redis_client *redis_broker_client(const struct broker *broker)
{
    return redis_app_of(broker)->client;
}
