/* channels/broker/redis/shards/shards.h: Redis as a set of shards, each a master that owns some of
 * the 16,384 slots and fails alone. A standalone Redis, or the master that Sentinels name, is one
 * shard that owns them all.
 *
 * No callback runs inside a call made here, but for redis_client_free(). Any of them may call
 * anything here, but for redis_client_free(). */
#ifndef CRIER_CHANNELS_BROKER_REDIS_SHARDS_SHARDS_H
#define CRIER_CHANNELS_BROKER_REDIS_SHARDS_SHARDS_H

#include "base/list.h"
#include "base/table.h"
#include "channels/broker/redis/link/link.h"
#include "channels/broker/redis/shards/options.h"
#include "channels/broker/redis/shards/slots.h"

/* Valid from its `up` until its `down` returns. A failover is one shard's `down` and another's
 * `up`, in either order. */
struct redis_shard;

/* One app's use of the shards. */
struct redis_client;

/* Any member may be NULL. */
struct redis_client_listener {
    /* Both links work. A new client hears this of each shard that is up already. */
    void (*up)(void *owner, struct redis_shard *shard);
    /* Its links failed, or it owns no slot now. Its subscriptions are lost. `why` is for logs. */
    void (*down)(void *owner, struct redis_shard *shard, const char *why);
    /* Some slots have another owner than before. */
    void (*slots_moved)(void *owner);
    /* A link of the cluster bus into `shard` broke and is back, so its classic and pattern
     * subscriptions may have missed a PUBLISH sent to another node. A node that stays away does
     * not count. */
    void (*bus_broke)(void *owner, struct redis_shard *shard);
    /* A backend sent a PUBLISH to a master that the Sentinels have replaced. `name` follows the
     * prefix. No subscription has heard it. */
    void (*stray)(void *owner, struct slice name, struct slice payload);
    /* An attempt to reach Redis failed. */
    void (*unreachable)(void *owner, const char *why);
};

/* Borrows `prefix` and `listener`. Unless `prefix` is empty, with Sentinel the client listens to
 * PREFIX!replaced, where the first worker to leave a master tells the others. That worker also
 * replaces the function library `crier` there with one that refuses, and whose `crier_revision`
 * returns 0 once the master may be used again. */
struct redis_client *redis_client_new(struct redis_shards *shards, const char *prefix,
                                      const struct redis_client_listener *listener, void *owner);

/* Its subscriptions must have been ended. Its unanswered calls fail now, and so do any that their
 * callbacks make. */
void redis_client_free(struct redis_client *client);

/* The layout */

const struct redis_options *redis_shards_options(const struct redis_shards *shards);

/* Known once a shard has been up. */
bool redis_shards_are_cluster(const struct redis_shards *shards);

/* Whether every slot's owner is up. */
bool redis_shards_are_up(const struct redis_shards *shards);

/* The owner of `slot`, or NULL unless it is up. */
struct redis_shard *redis_shard_of(const struct redis_shards *shards, unsigned slot);

/* Goes through the shards that are up: NULL gives the first, and the last gives NULL. */
struct redis_shard *redis_shard_next(const struct redis_shards *shards,
                                     const struct redis_shard *shard);

/* The lowest slot that it owns. */
unsigned redis_shard_first_slot(const struct redis_shard *shard);

/* HOST:PORT; the server's name and version. */
const char *redis_shard_address(const struct redis_shard *shard);
const char *redis_shard_server(const struct redis_shard *shard);

/* The bytes of the calls that it has not answered yet. */
size_t redis_shard_backlog(const struct redis_shard *shard);

/* Gives its links up later in the turn, and makes new ones. */
void redis_shard_reset(struct redis_shard *shard, const char *why);

/* For each master that is known, up or not. All is borrowed for the call. */
struct redis_shard_health {
    const char *address;
    bool up;
    unsigned slots;
    size_t calls, subscriptions;
    uint64_t round_trip_us;
    const char *problem; /* why it is down or refuses writes; NULL if all is well */
};

void redis_shards_health(const struct redis_shards *shards,
                         void (*each)(void *context, const struct redis_shard_health *health),
                         void *context);

/* Lua */

struct redis_script;

/* Copies `source`; the same source gives the same script, which lasts as long as `shards`. A script
 * is loaded on a shard ahead of its first call there. */
const struct redis_script *redis_script_of(struct redis_shards *shards, struct slice source);

/* Calls */

/* All is borrowed for redis_call(), which copies it. */
struct redis_request {
    /* Without one, `words` and `more` are a whole command. With one they are what follows EVALSHA's
     * digest: the number of keys, the keys, the arguments. */
    const struct redis_script *script;
    const struct slice *words; /* `.words = RESP_WORDS(...)` sets `count` too */
    size_t count;
    const struct resp_arguments *more; /* may be NULL */
    struct slice key;                  /* only chooses the shard */
    struct redis_shard *shard;         /* instead of `key`: this one, with no redirection */
    bool any_order;                    /* it may run after a later call with the same key */
};

enum redis_outcome {
    REDIS_ANSWERED,
    REDIS_REFUSED,  /* with an error reply, such as OOM, MISCONF or a script's own */
    REDIS_NOT_SENT, /* it has not run and never will */
    REDIS_UNKNOWN   /* the link was lost; it may have run, or may still */
};

/* Borrowed for the callback. */
struct redis_result {
    enum redis_outcome outcome;
    const redisReply *reply; /* NULL unless answered or refused */
    const char *error;       /* NULL if answered. It names no address, so API callers may see it */
};

typedef void redis_replied_fn(void *context, const struct redis_result *result);

/* Calls `replied`, which may be NULL, exactly once. Any number of calls may be in flight; all that
 * one turn sends to a shard is one write. A call for a shard that is down fails in this turn.
 * MOVED, ASK, TRYAGAIN and NOSCRIPT are followed. Calls with one key never run out of order: in the
 * rare case that a later one ran while an earlier was to be sent again, that is REDIS_NOT_SENT. */
void redis_call(struct redis_client *client, const struct redis_request *request,
                redis_replied_fn *replied, void *context);

/* Subscriptions */

enum redis_channel_kind {
    REDIS_SHARDED, /* SSUBSCRIBE */
    REDIS_CLASSIC, /* SUBSCRIBE */
    REDIS_PATTERN, /* PSUBSCRIBE */
    REDIS_CHANNEL_KINDS
};

struct redis_subscription;

struct redis_subscription_listener {
    /* From now on nothing is missed, until `lost`. */
    void (*confirmed)(struct redis_subscription *subscription);
    /* Only after `confirmed`: its shard went down, or its slot moved. */
    void (*lost)(struct redis_subscription *subscription);
    /* Redis answered with `error`: NOPERM, BUSY, CLUSTERDOWN. It is tried again each second. */
    void (*refused)(struct redis_subscription *subscription, const char *error);
    /* Only while confirmed. `name` is the whole Redis channel. */
    void (*message)(struct redis_subscription *subscription, struct slice name,
                    struct slice payload);
};

/* Embedded in its owner, who zeroes it and leaves the members alone. */
struct redis_subscription {
    struct table_entry entry; /* its key is the name */
    struct list link;
    const struct redis_subscription_listener *listener;
    struct redis_shard *shard;
    struct redis_subscriber_command *command;
    uint16_t slot;
    uint8_t kind, state;
    bool pinned;
};

/* Subscribes on the shard that owns `name`'s slot, as soon as that is up, and again after each
 * `lost`. A sharded subscription follows its slot; a classic one, which any node can serve, stays
 * where it is while that shard is up. Borrows `name` until redis_unlisten(). A worker may have one
 * subscription for each kind and name. */
void redis_listen(struct redis_client *client, struct redis_subscription *subscription,
                  enum redis_channel_kind kind, struct slice name,
                  const struct redis_subscription_listener *listener);

/* The same on this shard only, so one name may be heard on each. It ends when the shard goes down.
 */
void redis_listen_on(struct redis_shard *shard, struct redis_subscription *subscription,
                     enum redis_channel_kind kind, struct slice name,
                     const struct redis_subscription_listener *listener);

/* No callback follows. Does nothing to one that is zeroed or has ended. */
void redis_unlisten(struct redis_subscription *subscription);

/* Where it is confirmed, or NULL. */
struct redis_shard *redis_subscription_shard(const struct redis_subscription *subscription);

#endif
