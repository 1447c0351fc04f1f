/* channels/broker/redis/session.h: what the brokers of a worker's apps share: the links, and on
 * each master the patterns and the function library. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_SESSION_H
#define CRIER_CHANNELS_BROKER_REDIS_SESSION_H

#include "channels/broker/redis/patterns.h"

struct redis_session;

/* Both last as long as the session. Workers of one node have the same id. */
struct redis_shards *redis_session_shards(const struct redis_session *session);
const char *redis_session_node(const struct redis_session *session);

/* Counts the apps, and those among them that cannot serve all their channels. */
void redis_session_count(struct redis_session *session, int apps, int impaired_apps);

/* One master, while its links last. */
struct redis_server;

/* Embedded in its owner, who sets `prefix` and `checked`, and may change the rest. */
struct redis_server_user {
    struct slice prefix;
    /* The server's identity is known, and it was offered the rules of `checked_version`. */
    void (*checked)(struct redis_server_user *user);

    /* For `crier_publish`; borrowed, and NULL until they are known. */
    const char *rules;
    const char *guard_key; /* exists only in the app's database; empty on Cluster */
    uint64_t version;

    uint64_t offered_version, checked_version;
    bool was_accepted; /* at the last check, `crier_publish` had them */
    struct list link;
};

/* The result lasts until the user leaves, at the latest when the shard goes down. */
struct redis_server *redis_server_join(struct redis_session *session, struct redis_shard *shard,
                                       struct redis_server_user *user);
void redis_server_leave(struct redis_server *server, struct redis_server_user *user);

/* A user's rules have changed. */
void redis_server_check_soon(struct redis_server *server);

/* Loads the library anew. A former master that is now its replica thereby forgets when it began to
 * serve. */
void redis_server_reload_soon(struct redis_server *server);

/* Its run id, which is empty if Redis does not tell it, and NULL before the first check. */
const char *redis_server_id(const struct redis_server *server);

/* Whether it had evicted any key by the last check. */
bool redis_server_evicts(const struct redis_server *server);

/* See lua/library.lua; 0 if it is not known. */
uint64_t redis_server_serving_since(const struct redis_server *server);

struct redis_patterns *redis_server_patterns(const struct redis_server *server);

#endif
