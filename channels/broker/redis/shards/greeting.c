/* What is said on a new link before it is used. */
#include <stdio.h>

#include "base/log.h"
#include "channels/broker/redis/shards/info.h"
#include "channels/broker/redis/shards/state.h"

const redisReply *redis_reply_field(const redisReply *reply, const char *name)
{
    for (size_t i = 0; i + 1 < reply->elements; i += 2)
        if (slice_is(redis_reply_text(reply->element[i]), name))
            return reply->element[i + 1];
    return NULL;
}

struct slice redis_reply_field_text(const redisReply *reply, const char *name)
{
    const redisReply *field = redis_reply_field(reply, name);
    return field ? redis_reply_text(field) : SLICE_NONE;
}

/* 7.0.0 sends a sharded message as it does a classic one. */
static bool is_too_old(struct slice version)
{
    uint64_t major;
    return slice_is(version, "7.0.0") || !slice_to_u64(slice_split(&version, '.'), &major) ||
           major < 7;
}

static bool accept_hello(struct redis_shard *shard, struct redis_link *link,
                         const redisReply *hello)
{
    if (!hello)
        return false;
    if (slice_starts(redis_reply_text(hello), SLICE("NOAUTH")))
        redis_link_fail(link, "it needs a password (NOAUTH); give it as redis://:PASSWORD@HOST");
    if (!redis_link_accept(link, hello))
        return false;

    struct redis_shards *shards = shard->shards;
    struct slice version = redis_reply_field_text(hello, "version");
    struct slice mode = redis_reply_field_text(hello, "mode");
    snprintf(shard->server, sizeof shard->server, "%.*s %.*s",
             SLICE_ARGS(redis_reply_field_text(hello, "server")), SLICE_ARGS(version));
    shard->is_replica = slice_is(redis_reply_field_text(hello, "role"), "replica");
    bool is_cluster = slice_is(mode, "cluster");
    if (slice_is(mode, "sentinel"))
        redis_link_fail(link, "it is a Sentinel; use redis+sentinel://HOST:PORT/NAME");
    else if (is_too_old(version))
        redis_link_fail(link, "it is %s, and crier needs Redis 7.0.1 or later", shard->server);
    else if (is_cluster && (shards->failover || !shard->address.port))
        redis_link_fail(link, "it is part of a Redis Cluster; use redis+cluster://HOST:PORT");
    else if (is_cluster && shards->url.database) /* Valkey 9 would allow it */
        redis_link_fail(link, "it is part of a Redis Cluster, where crier uses only database 0");
    else if (!is_cluster && shards->owners)
        redis_link_fail(link, "it is not part of a Redis Cluster; use redis://HOST:PORT");
    else if (is_cluster && !shards->owners)
        redis_layout_become_cluster(shards);
    return redis_link_accept(link, hello);
}

static void on_subscriber_hello(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    if (accept_hello(shard, shard->subscriber, reply)) {
        redis_link_divert(shard->subscriber, redis_subscriptions_take_push);
        redis_shard_finish_greeting_step(shard);
    }
}

static void on_memory_info(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    struct error warning;
    if (!reply)
        return;
    if (slice_is(redis_info_field(reply, "loading"), "1")) {
        redis_link_fail(shard->commands, "it is loading its data");
        return;
    }
    if (!shard->shards->options.quiet && redis_info_warns_of_eviction(reply, &warning))
        log_warn("%s", warning.text);
    redis_shard_finish_greeting_step(shard);
}

static void on_commands_hello(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_shard *shard = context;
    struct redis_shards *shards = shard->shards;
    struct redis_link *link = shard->commands;
    if (!accept_hello(shard, link, reply))
        return;

    if (shards->url.database)
        redis_link_send(
            link, RESP_WORDS(SLICE("SELECT"), slice_of(resp_decimal(shards->url.database).text)),
            NULL, redis_link_expect_success, link);
    redis_link_send(link, RESP_WORDS(SLICE("INFO"), SLICE("memory"), SLICE("persistence")), NULL,
                    on_memory_info, shard);
    shard->greeting_steps++;
    redis_layout_ask(shard);
    if (shards->failover)
        redis_failover_check(shard);
    redis_shard_finish_greeting_step(shard);
}

void redis_shard_greet(struct redis_shard *shard, struct redis_link *link)
{
    bool commands = link == shard->commands;
    redis_link_log_in(link, &shard->shards->url.login);
    redis_link_send(link,
                    RESP_WORDS(SLICE("HELLO"), SLICE("2"), SLICE("SETNAME"),
                               slice_of(commands ? "crier-commands" : "crier-subscriber")),
                    NULL, commands ? on_commands_hello : on_subscriber_hello, shard);
}
