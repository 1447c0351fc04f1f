#include "channels/broker/redis/session/scripts.h"

static const unsigned char app[] = {
#include "channels/broker/redis/lua/app.lua.inc"
};
static const unsigned char history[] = {
#include "channels/broker/redis/lua/history.lua.inc"
};
static const unsigned char presence[] = {
#include "channels/broker/redis/lua/presence.lua.inc"
};
static const unsigned char recorder[] = {
#include "channels/broker/redis/lua/recorder.lua.inc"
};
static const unsigned char worker[] = {
#include "channels/broker/redis/lua/worker.lua.inc"
};
static const unsigned char library_source[] = {
#include "channels/broker/redis/lua/library.lua.inc"
};
static const unsigned char beat_script[] = {
#include "channels/broker/redis/lua/scripts/beat.lua.inc"
};
static const unsigned char change_script[] = {
#include "channels/broker/redis/lua/scripts/change.lua.inc"
};
static const unsigned char check_script[] = {
#include "channels/broker/redis/lua/scripts/check.lua.inc"
};
static const unsigned char claim_script[] = {
#include "channels/broker/redis/lua/scripts/claim.lua.inc"
};
static const unsigned char elect_script[] = {
#include "channels/broker/redis/lua/scripts/elect.lua.inc"
};
static const unsigned char publish_script[] = {
#include "channels/broker/redis/lua/scripts/publish.lua.inc"
};
static const unsigned char query_script[] = {
#include "channels/broker/redis/lua/scripts/query.lua.inc"
};
static const unsigned char read_script[] = {
#include "channels/broker/redis/lua/scripts/read.lua.inc"
};
static const unsigned char record_script[] = {
#include "channels/broker/redis/lua/scripts/record.lua.inc"
};
static const unsigned char signal_script[] = {
#include "channels/broker/redis/lua/scripts/signal.lua.inc"
};
static const unsigned char snapshot_script[] = {
#include "channels/broker/redis/lua/scripts/snapshot.lua.inc"
};
static const unsigned char sweep_script[] = {
#include "channels/broker/redis/lua/scripts/sweep.lua.inc"
};

enum {
    /* Raise it with every release that changes the Lua behind `crier_publish`. */
    LIBRARY_REVISION = 1,
    LIBRARY_CHECK_MS = 2000,
    MAX_PARTS = 6
};

/* Leases, members and heads are bounded, and must stay right while Redis is full. A script without
 * this line finds out at its first write, and can still publish. */
static const unsigned char even_if_full[] = "#!lua flags=allow-oom\n";

static const unsigned char *const sources[REDIS_SCRIPT_COUNT][MAX_PARTS] = {
    [SCRIPT_BEAT] = {even_if_full, app, worker, recorder, presence, beat_script},
    [SCRIPT_CHANGE] = {even_if_full, app, worker, presence, change_script},
    [SCRIPT_CHECK] = {app, check_script},
    [SCRIPT_CLAIM] = {even_if_full, app, worker, claim_script},
    [SCRIPT_ELECT] = {even_if_full, app, worker, recorder, elect_script},
    [SCRIPT_PUBLISH] = {app, worker, history, publish_script},
    [SCRIPT_QUERY] = {app, worker, presence, query_script},
    [SCRIPT_READ] = {even_if_full, app, worker, history, read_script},
    [SCRIPT_RECORD] = {app, worker, history, recorder, record_script},
    [SCRIPT_SIGNAL] = {signal_script},
    [SCRIPT_SNAPSHOT] = {even_if_full, app, worker, history, presence, snapshot_script},
    [SCRIPT_SWEEP] = {even_if_full, app, worker, presence, sweep_script},
};

void redis_script_source(enum redis_script script, struct buffer *out)
{
    for (size_t i = 0; i < MAX_PARTS && sources[script][i]; i++)
        buffer_add_text(out, (const char *)sources[script][i]);
}

static void check_library(struct timer *timer);

static void finish_attempt(struct redis_library *library, const char *error)
{
    error_set(&library->problem, "%s", error ? error : "");
    timer_start(&library->timer, LIBRARY_CHECK_MS, check_library);
    void (*tried)(struct redis_library *, const char *) = library->tried;
    library->tried = NULL;
    if (tried)
        tried(library, error);
}

static void on_installed(redisAsyncContext *hiredis, void *data, void *library)
{
    (void)hiredis;
    const redisReply *reply = data;
    if (reply)
        finish_attempt(library, reply->type == REDIS_REPLY_ERROR ? reply->str : NULL);
}

static void on_revision(redisAsyncContext *hiredis, void *data, void *context)
{
    (void)hiredis;
    struct redis_library *library = context;
    const redisReply *reply = data;
    if (!reply)
        return;
    if (reply->type == REDIS_REPLY_INTEGER && reply->integer >= LIBRARY_REVISION) {
        finish_attempt(library, NULL);
    } else if (reply->type == REDIS_REPLY_ERROR && !strstr(reply->str, "Function not found")) {
        finish_attempt(library, reply->str);
    } else {
        char *source =
            xasprintf("#!lua name=crier\nlocal REVISION = %d\n%s%s%s", LIBRARY_REVISION,
                      (const char *)app, (const char *)history, (const char *)library_source);
        redis_link_send(
            library->link,
            RESP_WORDS(SLICE("FUNCTION"), SLICE("LOAD"), SLICE("REPLACE"), slice_of(source)), NULL,
            on_installed, library);
        free(source);
    }
}

static void check_library(struct timer *timer)
{
    struct redis_library *library = container_of(timer, struct redis_library, timer);
    redis_link_send(library->link, RESP_WORDS(SLICE("FCALL"), SLICE("crier_revision"), SLICE("0")),
                    NULL, on_revision, library);
}

void redis_library_start(struct redis_library *library, struct redis_link *link,
                         void (*tried)(struct redis_library *library, const char *error))
{
    library->link = link;
    library->tried = tried;
    check_library(&library->timer);
}

void redis_library_stop(struct redis_library *library)
{
    timer_stop(&library->timer);
    *library = (struct redis_library){0};
}
