/* channels/broker/redis/link/sentinel.h: asks a URL's Sentinels where the master is. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_LINK_SENTINEL_H
#define CRIER_CHANNELS_BROKER_REDIS_LINK_SENTINEL_H

#include "base/timer.h"
#include "channels/broker/redis/link/link.h"

/* Embedded in its owner, who sets the first three members, which are borrowed, and zeroes the rest.
 * `answered` gets either an `error` or the `master`. */
struct redis_sentinel {
    const struct redis_url *url;
    SSL_CTX *tls;
    void (*answered)(struct redis_sentinel *sentinel, const char *error,
                     const struct redis_address *master);

    struct redis_link *link; /* kept from one question to the next */
    size_t turn;
    struct timer patience;
};

/* Asks one Sentinel, unless a question is still open. After an error the next one is asked. */
void redis_sentinel_ask(struct redis_sentinel *sentinel);

/* Drops the link and any question, so that the next Sentinel is asked next time. */
void redis_sentinel_close(struct redis_sentinel *sentinel);

#endif
