#include "server/admin/publish_count.h"

#include "base/loop.h"
#include "base/timer.h"
#include "channels/broker/redis/redis_broker.h"
#include "channels/broker/redis/shards/shards.h"
#include "channels/event.h"
#include "channels/names/channel_name.h"
#include "server/cluster/cluster.h"

#define CLAIM_NAME "#publish-count"

enum {
    TICK_MS = 250,
    RENEW_MS = 1000,
    CLAIM_MS = 4000,
    REFUSED_PAUSE_MS = 5 * 60 * 1000
};

static struct {
    struct broker *broker; /* the first app's, while this worker wants the job */
    struct timer timer;
    uint64_t wanted_until_ms, asked_ms, held_until_ms, refused_until_ms;
    bool is_asking;
    bool has_taken; /* the functions' first counts are of a time when nobody looked */
    struct redis_subscription subscription;
    struct buffer pattern; /* empty unless it listens */
} counting;

/* A worker that was stalled must not count its backlog, since another has. */
static bool holds_claim(void)
{
    return loop_now_ms() < counting.held_until_ms;
}

static void on_message(struct redis_subscription *subscription, struct slice name,
                       struct slice payload)
{
    (void)subscription;
    struct app *app = app_next(NULL);
    while (app && !slice_take(&name, slice_of(app->redis_prefix)))
        app = app_next(app);
    if (!app || !holds_claim() || channel_name_problem(name))
        return;
    app_count_published(app, METRIC_PUBLISHED_REDIS, 1);
    struct broker_message message = {.payload = payload};
    if (payload.len > event_max_payload(server_settings->max_event_bytes))
        message = (struct broker_message){.origin = BROKER_OVERSIZED};
    struct event event;
    enum gap gap = event_parse(&event, &message, server_settings->max_event_bytes);
    if (gap)
        gap_report(gap, INCIDENT_OVERHEARD, app->id, name);
}

static void stop_listening(void)
{
    redis_unlisten(&counting.subscription);
    buffer_free(&counting.pattern);
}

static void on_refused(struct redis_subscription *subscription, const char *error)
{
    (void)subscription;
    if (!strstr(error, "NOPERM"))
        return;
    log_info("Redis's ACL refuses the pattern %s, so a plain PUBLISH is not counted",
             buffer_text(&counting.pattern));
    counting.refused_until_ms = loop_now_ms() + REFUSED_PAUSE_MS;
    stop_listening();
}

/* One pattern serves all apps, since Redis tries each on every PUBLISH. It ends in ?*, as none of
 * the recorder's does. */
static void listen_to_all_apps(void)
{
    static const struct redis_subscription_listener listener = {.refused = on_refused,
                                                                .message = on_message};
    struct slice common = slice_of(first_app->redis_prefix);
    for_each_app(app)
        while (!slice_starts(slice_of(app->redis_prefix), common))
            common.len--;
    struct buffer pattern = {0};
    for (size_t i = 0; i < common.len; i++)
        buffer_printf(&pattern, strchr("*?[]\\", common.data[i]) ? "\\%c" : "%c", common.data[i]);
    buffer_add_text(&pattern, "?*");
    if (slice_equal(buffer_slice(&pattern), buffer_slice(&counting.pattern))) {
        buffer_free(&pattern);
        return;
    }
    stop_listening();
    counting.pattern = pattern;
    redis_listen(redis_broker_client(counting.broker), &counting.subscription, REDIS_PATTERN,
                 slice_of(buffer_text(&counting.pattern)), &listener);
}

static void on_taken(void *context, const struct redis_result *result)
{
    (void)context;
    const redisReply *reply = result->error ? NULL : result->reply;
    for (size_t i = 0; reply && i + 1 < reply->elements; i += 2) {
        for_each_app(app) {
            if (slice_is(redis_reply_text(reply->element[i]), app->redis_prefix))
                app_count_published(app, METRIC_PUBLISHED_REDIS,
                                    (uint64_t)reply->element[i + 1]->integer);
        }
    }
}

/* No pattern hears `crier_publish`, so the function keeps counts of its own. */
static void take_function_counts(void)
{
    struct resp_arguments prefixes = {0};
    for_each_app(app)
        resp_add(&prefixes, slice_of(app->redis_prefix));
    const struct redis_shards *shards = redis_broker_shards(counting.broker);
    for (struct redis_shard *shard = NULL; (shard = redis_shard_next(shards, shard));)
        redis_call(redis_broker_client(counting.broker),
                   &(struct redis_request){
                       .words = RESP_WORDS(SLICE("FCALL"), SLICE("crier_take_counts"), SLICE("0")),
                       .more = &prefixes,
                       .shard = shard},
                   counting.has_taken ? on_taken : NULL, NULL);
    counting.has_taken = true;
    buffer_free(&prefixes.bytes);
}

static void on_claimed(void *broker, const char *error, bool granted)
{
    counting.is_asking = false;
    if (broker != counting.broker || error)
        return;
    counting.held_until_ms = granted ? counting.asked_ms + CLAIM_MS : 0;
    if (holds_claim() && !counting.has_taken)
        take_function_counts();
    if (holds_claim() && first_app && loop_now_ms() >= counting.refused_until_ms)
        listen_to_all_apps();
}

static void stop_counting(void)
{
    struct broker *broker = counting.broker;
    if (holds_claim() || counting.is_asking)
        broker->ops->claim(broker, SLICE(CLAIM_NAME), cluster_own_worker(), 0, NULL, NULL);
    stop_listening();
    timer_stop(&counting.timer);
    counting.broker = NULL;
    counting.held_until_ms = 0;
    counting.has_taken = false;
}

static void on_tick(struct timer *timer)
{
    struct broker *broker = counting.broker;
    if (loop_now_ms() >= counting.wanted_until_ms) {
        stop_counting();
        return;
    }
    timer_start(timer, TICK_MS, on_tick);
    if (holds_claim()) {
        take_function_counts();
    } else {
        stop_listening();
        counting.has_taken = false;
    }
    if (!counting.is_asking && loop_now_ms() - counting.asked_ms >= RENEW_MS) {
        counting.is_asking = true;
        counting.asked_ms = loop_now_ms();
        broker->ops->claim(broker, SLICE(CLAIM_NAME), cluster_own_worker(), CLAIM_MS, on_claimed,
                           broker);
    }
}

/* An app that is stopping may still end its calls with a report. */
static bool is_first_app_served(void)
{
    for_each_app(app)
        if (app == first_app)
            return true;
    return false;
}

void publish_count_want(uint64_t duration_ms)
{
    /* A node without an admin listener would keep the count from Prometheus. */
    if (!server_settings->redis || !server_settings->admin_listen ||
        !server_settings->count_publish || !is_first_app_served())
        return;
    if (loop_now_ms() + duration_ms > counting.wanted_until_ms)
        counting.wanted_until_ms = loop_now_ms() + duration_ms;
    if (!counting.broker) {
        counting.broker = first_app->broker;
        on_tick(&counting.timer);
    }
}

bool publish_count_is_running(void)
{
    return holds_claim() && redis_subscription_shard(&counting.subscription);
}

void publish_count_leave(const struct app *app)
{
    if (counting.broker == app->broker)
        stop_counting();
}
