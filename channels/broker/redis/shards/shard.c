/* One shard's two links: making them, watching them, and making them again. */
#include "base/clock.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/metrics.h"
#include "channels/broker/redis/shards/state.h"

enum {
    FIRST_RETRY_MS = 50,
    LAST_RETRY_MS = 1000,
    TICK_MS = 500,
    /* The cluster's layout is looked at this often, unless there is cause. */
    SLOW_TICKS = 4,
    MIN_SILENCE_MS = 2000,
    MAX_SILENCE_MS = 7500,
    /* Links that die younger than this count as a failed attempt. */
    STABLE_MS = 2000,
    REPEAT_LOG_MS = 60 * 1000
};

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return value < low ? low : value > high ? high : value;
}

static void close_links(struct redis_shard *shard)
{
    shard->phase = SHARD_RESTING;
    redis_link_free(shard->commands);
    redis_link_free(shard->subscriber);
    shard->commands = shard->subscriber = NULL;
    timer_stop(&shard->timer);
    shard->asking_layout = shard->is_cut_off = false;
    shard->probed_at_us = 0;
    shard->script_room = 0;
    redis_bus_forget(shard);
    redis_subscriptions_forget_commands(shard);
}

static void count_masters(const struct redis_shards *shards)
{
    int64_t up = 0, down = 0;
    list_for_each(link, &shards->all) {
        const struct redis_shard *shard = redis_shard_at(link);
        if (shard->slots)
            ++*(shard->phase == SHARD_LINKED ? &up : &down);
    }
    metric_set(METRIC_REDIS_MASTERS_UP, up);
    metric_set(METRIC_REDIS_MASTERS_DOWN, down);
}

void redis_shard_review(struct redis_shard *shard, const char *why_down)
{
    struct redis_shards *shards = shard->shards;
    bool is_up = shard->phase == SHARD_LINKED && shard->slots;
    count_masters(shards);
    if (is_up == shard->is_up)
        return;
    shard->is_up = is_up;
    if (is_up) {
        if (!shards->options.quiet)
            log_info("linked to %s at %s", shard->server, redis_shard_address(shard));
        redis_subscriptions_place(shards);
        REDIS_TELL_CLIENTS(shards, up, client->owner, shard)
    } else {
        redis_subscriptions_lose(shard);
        if (shard->phase != SHARD_LINKED)
            redis_calls_lose(shard);
        else if (shard->commands_silent_ms) /* its calls would hold their slots up */
            redis_shard_reset(shard, "it is silent, and other masters have its slots");
        REDIS_TELL_CLIENTS(shards, down, client->owner, shard, why_down)
        redis_subscriptions_place(shards);
    }
}

static void note_failure(struct redis_shard *shard, const char *why)
{
    if (!strcmp(why, shard->problem.text) && loop_now_ms() - shard->problem_at_ms < REPEAT_LOG_MS)
        return;
    error_set(&shard->problem, "%s", why);
    shard->problem_at_ms = loop_now_ms();
    /* A node with no slot gets a new shard for each attempt. */
    struct redis_shards *shards = shard->shards;
    if (!shard->slots && loop_now_ms() < shards->seeds_unlogged_until_ms)
        return;
    if (!shard->slots)
        shards->seeds_unlogged_until_ms = loop_now_ms() + REPEAT_LOG_MS / 6;
    if (!shards->options.quiet)
        log_error("%s; trying again", why);
}

void redis_shard_note_error(struct redis_shard *shard, struct slice error)
{
    static const char *const refusals[] = {"MISCONF", "NOREPLICAS", "OOM", "BUSY", "CLUSTERDOWN"};
    struct slice rest = error;
    struct slice code = slice_split(&rest, ' ');
    if (slice_is(code, "READONLY") || slice_is(code, "MASTERDOWN") || slice_is(code, "LOADING"))
        redis_link_fail(shard->commands, "it answered: %.*s", SLICE_ARGS(error));
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++) {
        if (slice_is(code, refusals[i])) {
            error_set(&shard->problem, "%.*s", SLICE_ARGS(error));
            shard->problem_at_ms = loop_now_ms();
        }
    }
}

static void start(struct redis_shard *shard)
{
    if (shard->shards->failover) {
        shard->phase = SHARD_LOCATING;
        redis_failover_ask(shard->shards->failover);
    } else {
        redis_shard_connect(shard, &shard->address);
    }
}

/* A node that owns nothing is kept only while a call needs it, or to learn the layout from it. */
static bool is_needed(const struct redis_shard *shard)
{
    return shard->slots || shard->is_up || shard->call_count ||
           loop_now_ms() < shard->kept_until_ms;
}

static void on_rested(struct timer *timer)
{
    struct redis_shard *shard = container_of(timer, struct redis_shard, timer);
    if (is_needed(shard))
        start(shard);
    else
        redis_shard_free(shard);
}

void redis_shard_rest(struct redis_shard *shard, const char *why)
{
    struct redis_shards *shards = shard->shards;
    bool was_linked = shard->phase == SHARD_LINKED;
    if (was_linked && loop_now_ms() - shard->linked_at_ms > STABLE_MS)
        shard->failures = 0;
    shard->has_failed = true;
    close_links(shard);
    if (shard->slots || !was_linked)
        note_failure(shard, why);

    /* Every worker must be back well within a lease, or its members would be taken for gone. */
    uint64_t longest = clamp(shards->options.lease_ms / 4, FIRST_RETRY_MS, LAST_RETRY_MS);
    uint64_t delay = clamp((uint64_t)FIRST_RETRY_MS << clamp(shard->failures++, 0, 8), 0, longest);
    timer_start(&shard->timer, delay / 2 + crypto_random_below((uint32_t)delay / 2), on_rested);

    redis_shard_review(shard, why);
    redis_calls_lose(shard);
    if (!was_linked)
        REDIS_TELL_CLIENTS(shards, unreachable, client->owner, why)
}

static void on_link_failed(void *owner, const char *why)
{
    struct redis_shard *shard = owner;
    struct error error;
    error_set(&error, "%s Redis at %s: %s",
              shard->phase == SHARD_LINKED ? "lost the link to" : "cannot use",
              redis_shard_address(shard), why);
    /* A Sentinel that is cut off from the others may be naming a former master. */
    if (shard->phase != SHARD_LINKED && shard->shards->failover)
        redis_failover_ask_another(shard->shards->failover);
    redis_shard_rest(shard, error.text);
}

void redis_shard_reset(struct redis_shard *shard, const char *why)
{
    if (shard->commands)
        redis_link_fail(shard->commands, "%s", why);
}

static void watch_link(struct redis_shard *shard, struct redis_link *link, uint64_t *silent_ms,
                       uint64_t elapsed_ms)
{
    uint64_t limit_ms =
        clamp(shard->shards->options.lease_ms * 3 / 4, MIN_SILENCE_MS, MAX_SILENCE_MS);
    *silent_ms = redis_link_was_heard(link) ? 0 : *silent_ms + elapsed_ms;
    if (*silent_ms >= limit_ms)
        redis_link_fail(link, "it was silent for %.1f s", (double)*silent_ms / 1000);
}

static void on_time(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    const redisReply *reply = data;
    if (!reply)
        return;
    shard->round_trip_us = clock_steady_us() - shard->probed_at_us;
    shard->probed_at_us = 0;
    if (reply->type == REDIS_REPLY_ERROR)
        redis_shard_note_error(shard, redis_reply_text(reply));
}

static void probe(struct redis_shard *shard)
{
    if (shard->probed_at_us)
        return;
    shard->probed_at_us = clock_steady_us();
    redis_link_send(shard->commands, RESP_WORDS(SLICE("TIME")), NULL, on_time, shard);
    if (shard->shards->owners)
        redis_bus_check(shard);
}

static void on_tick(struct timer *timer)
{
    struct redis_shard *shard = container_of(timer, struct redis_shard, timer);
    struct redis_shards *shards = shard->shards;
    if (shard->phase == SHARD_LINKED && !is_needed(shard)) {
        redis_shard_free(shard);
        return;
    }
    /* Time in which this process did not run is not Redis's silence. */
    uint64_t elapsed_ms = clamp(loop_now_ms() - shard->watched_at_ms, 0, 2 * (uint64_t)TICK_MS);
    shard->watched_at_ms = loop_now_ms();
    timer_start(timer, TICK_MS, on_tick);
    watch_link(shard, shard->commands, &shard->commands_silent_ms, elapsed_ms);
    watch_link(shard, shard->subscriber, &shard->subscriber_silent_ms, elapsed_ms);
    /* A replaced master may go on answering, while backends publish to the new one. */
    if (shards->failover)
        redis_failover_ask(shards->failover);
    if (shard->phase != SHARD_LINKED)
        return;

    probe(shard);
    if (++shard->ticks % SLOW_TICKS == 0)
        redis_layout_ask(shard);
    redis_subscriptions_tick(shard);
}

void redis_shard_finish_greeting_step(struct redis_shard *shard)
{
    struct redis_shards *shards = shard->shards;
    if (shard->phase != SHARD_CONNECTING || --shard->greeting_steps ||
        !redis_link_is_open(shard->commands) || !redis_link_is_open(shard->subscriber))
        return;
    /* A cluster's replica is good for learning the layout. */
    if (shard->is_replica && shard->slots) {
        redis_link_fail(shard->commands, "it is a replica, and crier needs the master");
    } else if (shards->failover && redis_failover_fence(shards->failover)) {
        shard->greeting_steps++;
    } else {
        shard->phase = SHARD_LINKED;
        shard->problem.text[0] = '\0';
        if (shard->linked_at_ms)
            metric_add(METRIC_BROKER_RECONNECTS, 1);
        shard->linked_at_ms = loop_now_ms();
        probe(shard);
        task_defer(&shards->release_holds);
        redis_shard_review(shard, NULL);
    }
}

static void on_link_opened(void *owner, struct redis_link *link)
{
    redis_shard_greet(owner, link);
}

void redis_shard_connect(struct redis_shard *shard, const struct redis_address *address)
{
    static const struct redis_link_listener listener = {on_link_opened, on_link_failed};
    shard->phase = SHARD_CONNECTING;
    shard->address = *address;
    shard->address_text = redis_address_text(address);
    shard->greeting_steps = 2;
    shard->commands = redis_link_new(address, shard->shards->tls, &listener, shard);
    shard->subscriber = redis_link_new(address, shard->shards->tls, &listener, shard);
    shard->commands_silent_ms = shard->subscriber_silent_ms = 0;
    shard->watched_at_ms = loop_now_ms();
    timer_start(&shard->timer, TICK_MS, on_tick);
}

struct redis_shard *redis_shard_new(struct redis_shards *shards,
                                    const struct redis_address *address)
{
    struct redis_shard *shard = xcalloc(1, sizeof *shard);
    shard->shards = shards;
    list_init(&shard->calls);
    list_init(&shard->subscriber_commands);
    list_init(&shard->refused);
    list_init(&shard->failed_unsubscribes);
    list_append(&shards->all, &shard->link);
    if (address)
        shard->address = *address;
    start(shard);
    return shard;
}

void redis_shard_free(struct redis_shard *shard)
{
    close_links(shard);
    redis_calls_lose(shard);
    list_remove(&shard->link);
    free(shard->script_loaded_at);
    free(shard);
}
