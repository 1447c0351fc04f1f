/* channels/broker/redis/session/scripts.h: the Lua that runs in Redis, put together from lua/. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_SESSION_SCRIPTS_H
#define CRIER_CHANNELS_BROKER_REDIS_SESSION_SCRIPTS_H

#include "base/timer.h"
#include "channels/broker/redis/link/link.h"

/* Each is named after the file in lua/scripts/ that describes its arguments and its answer. */
enum redis_script {
    SCRIPT_BEAT,
    SCRIPT_CHANGE,
    SCRIPT_CHECK,
    SCRIPT_CLAIM,
    SCRIPT_ELECT,
    SCRIPT_PUBLISH,
    SCRIPT_QUERY,
    SCRIPT_READ,
    SCRIPT_RECORD,
    SCRIPT_SIGNAL,
    SCRIPT_SNAPSHOT,
    SCRIPT_SWEEP,
    REDIS_SCRIPT_COUNT,
    SCRIPT_NONE
};

/* Appends the script's text to `out`. */
void redis_script_source(enum redis_script script, struct buffer *out);

/* Keeps `crier_publish` installed, but never replaces a later revision. Zeroed, it is stopped. */
struct redis_library {
    struct redis_link *link;
    void (*tried)(struct redis_library *library, const char *error);
    struct error problem; /* empty if the last attempt succeeded */
    struct timer timer;
};

/* Calls `tried` after the first attempt, unless the link is lost. Borrows `link` until stopped. */
void redis_library_start(struct redis_library *library, struct redis_link *link,
                         void (*tried)(struct redis_library *library, const char *error));
void redis_library_stop(struct redis_library *library);

#endif
