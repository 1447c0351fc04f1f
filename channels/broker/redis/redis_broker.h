/* channels/broker/redis/redis_broker.h: the broker that workers share through Redis. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_REDIS_BROKER_H
#define CRIER_CHANNELS_BROKER_REDIS_REDIS_BROKER_H

#include <stdio.h>

#include "base/error.h"
#include "channels/broker/broker.h"

/* Borrowed for the session's life. */
struct redis_options {
    const char *url;
    const char *ca_file; /* NULL for the system's authorities */
    uint64_t lease_ms;   /* how long a silent worker keeps its members; also paces the heartbeat */
};

/* A worker's two links to Redis, which the brokers of all its apps share. */
struct redis_session;

/* Checks `url` without connecting, and gives its database number. */
bool redis_url_check(const char *url, unsigned *database, struct error *error);

/* Connects once the loop runs, and again whenever the link is lost. NULL if `options` are bad. */
struct redis_session *redis_session_new(const struct redis_options *options, struct error *error);

/* Call it before the loop runs. The caller releases the result through its `free`. */
struct broker *redis_broker_new(struct redis_session *session,
                                const struct broker_options *options);

/* Its brokers must have been freed. */
void redis_session_free(struct redis_session *session);

/* Runs the open loop until it has tried all that crier needs of this Redis under `prefix`, writing
 * a line to `report` for each thing. False if something essential is lacking. */
bool redis_check(const struct redis_options *options, const char *prefix, FILE *report);

#endif
