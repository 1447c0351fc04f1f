/* channels/broker/redis/library.h: the Lua in lua/, joined into the one script that workers call,
 * and into the function library that backends call. Each appends to `out`. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_LIBRARY_H
#define CRIER_CHANNELS_BROKER_REDIS_LIBRARY_H

#include "base/buffer.h"

enum {
    /* Raise it with every release that changes the Lua behind `crier_publish`. */
    REDIS_LIBRARY_REVISION = 3
};

void redis_script_source(struct buffer *out);

/* lua/apps.lua says what `apps` holds. */
void redis_library_source(struct buffer *out, struct slice apps);

#endif
