/* What is said on a new link before it is used. */
#include <stdio.h>

#include "base/log.h"
#include "channels/broker/redis/session/session.h"

enum {
    OLDEST_MAJOR_VERSION = 7
};

static void finish_step(struct redis_session *session)
{
    if (!--session->steps_left)
        redis_session_greeted(session);
}

static struct slice hello_field(const redisReply *hello, const char *name)
{
    for (size_t i = 0; i + 1 < hello->elements; i += 2)
        if (slice_is(redis_reply_text(hello->element[i]), name))
            return redis_reply_text(hello->element[i + 1]);
    return SLICE("");
}

static bool accept_hello(struct redis_session *session, struct redis_link *link,
                         const redisReply *hello)
{
    if (!hello)
        return false;
    if (slice_starts(redis_reply_text(hello), SLICE("NOAUTH")))
        redis_link_fail(link, "it needs a password (NOAUTH); give it as redis://:PASSWORD@HOST");
    if (!redis_link_accept(link, hello))
        return false;

    struct slice version = hello_field(hello, "version");
    struct slice mode = hello_field(hello, "mode");
    snprintf(session->server, sizeof session->server, "%.*s %.*s",
             SLICE_ARGS(hello_field(hello, "server")), SLICE_ARGS(version));
    uint64_t major;
    if (slice_is(mode, "cluster"))
        redis_link_fail(link, "it is part of a Redis Cluster, which crier does not support yet; "
                              "use a single Redis, or Sentinel");
    else if (slice_is(mode, "sentinel"))
        redis_link_fail(link, "it is a Sentinel; use redis+sentinel://HOST:PORT/NAME");
    else if (!slice_to_u64(slice_split(&version, '.'), &major) || major < OLDEST_MAJOR_VERSION)
        redis_link_fail(link, "it is %s, and crier needs Redis 7.0 or later", session->server);
    else if (slice_is(hello_field(hello, "role"), "replica"))
        redis_link_fail(link, "it is a replica, and crier needs the master");
    return redis_link_accept(link, hello);
}

static void on_subscriber_hello(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_session *session = context;
    if (accept_hello(session, session->subscriber, reply)) {
        redis_link_divert(session->subscriber, redis_session_route);
        finish_step(session);
    }
}

static struct slice info_field(struct slice info, const char *name)
{
    while (info.len) {
        struct slice line = slice_split(&info, '\n');
        if (slice_is(slice_split(&line, ':'), name))
            return slice_trim(line);
    }
    return SLICE_NONE;
}

bool redis_may_evict(const redisReply *info, struct error *warning)
{
    struct slice policy = info_field(redis_reply_text(info), "maxmemory_policy");
    if (!policy.len || slice_is(policy, "noeviction") ||
        slice_is(info_field(redis_reply_text(info), "maxmemory"), "0"))
        return false;
    error_set(warning,
              "Redis's maxmemory-policy is %.*s, so it may evict crier's keys and cause gaps; "
              "set it to noeviction",
              SLICE_ARGS(policy));
    return true;
}

static void on_memory_info(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    (void)context;
    struct error warning;
    if (reply && redis_may_evict(reply, &warning))
        log_warn("%s", warning.text);
}

static void on_library(struct redis_library *library, const char *error)
{
    struct redis_session *session = container_of(library, struct redis_session, library);
    if (error && !session->quiet)
        log_warn("FCALL crier_publish may not work; all else does. Redis answered: %s", error);
    finish_step(session);
}

static void on_script_loaded(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_session *session = context;
    const redisReply *reply = data;
    if (!redis_link_accept(session->commands, reply))
        return;
    snprintf(session->digests[session->scripts_loaded++], sizeof session->digests[0], "%.*s",
             SLICE_ARGS(redis_reply_text(reply)));
    if (session->scripts_loaded == REDIS_SCRIPT_COUNT)
        redis_library_start(&session->library, session->commands, on_library);
}

static void on_commands_hello(redisAsyncContext *hiredis, void *reply, void *context)
{
    (void)hiredis;
    struct redis_session *session = context;
    struct redis_link *link = session->commands;
    if (!accept_hello(session, link, reply))
        return;

    if (session->url.database)
        redis_link_send(
            link, RESP_WORDS(SLICE("SELECT"), slice_of(resp_decimal(session->url.database).text)),
            NULL, redis_link_expect_success, link);
    if (!session->quiet)
        redis_link_send(link, RESP_WORDS(SLICE("INFO"), SLICE("memory")), NULL, on_memory_info,
                        NULL);
    struct buffer text = {0};
    session->scripts_loaded = 0;
    for (enum redis_script script = 0; script < REDIS_SCRIPT_COUNT; script++) {
        text.len = 0;
        redis_script_source(script, &text);
        redis_link_send(link, RESP_WORDS(SLICE("SCRIPT"), SLICE("LOAD"), buffer_slice(&text)), NULL,
                        on_script_loaded, session);
    }
    buffer_free(&text);
}

void redis_session_greet(struct redis_session *session, struct redis_link *link)
{
    bool commands = link == session->commands;
    redis_link_log_in(link, &session->url.login);
    redis_link_send(link,
                    RESP_WORDS(SLICE("HELLO"), SLICE("2"), SLICE("SETNAME"),
                               slice_of(commands ? "crier-commands" : "crier-subscriber")),
                    NULL, commands ? on_commands_hello : on_subscriber_hello, session);
}
