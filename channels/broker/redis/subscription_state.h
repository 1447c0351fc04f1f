/* channels/broker/redis/subscription_state.h: a subscription, as subscriptions.c makes it ready and
 * flow.c reports to it. Private to those two. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_SUBSCRIPTION_STATE_H
#define CRIER_CHANNELS_BROKER_REDIS_SUBSCRIPTION_STATE_H

#include "base/loop.h"
#include "base/timer.h"
#include "channels/broker/redis/holdings.h"
#include "channels/broker/redis/subscriptions.h"

enum storage {
    NOT_STORED,
    IN_HISTORY,
    IN_STATE
};

/* Backends' plain PUBLISH, on a channel that is not stored. */
struct classic {
    struct redis_subscription source;
    struct subscription *subscription;
};

struct snapshot_call {
    struct subscription *subscription; /* NULL if the answer is no longer wanted */
};

struct subscription {
    struct table_entry entry; /* its key is the channel, at the end of `name` */
    struct list link;         /* while it waits for a review, or to be freed */
    struct redis_subscriptions *all;
    const struct broker_listener *listener; /* NULL once it has ended */
    void *owner;
    struct redis_subscription sharded;
    struct classic *classic;
    struct redis_holding *count;
    struct list joining; /* member refs whose token has not come back */

    /* Set from when it hears everything, until it may have missed something. */
    const struct redis_shard_view *view;
    struct snapshot_call *snapshot;
    struct list reads;
    struct held_messages *held; /* owned; NULL if there are none */

    uint64_t head;   /* as last reported */
    uint64_t stored; /* as in struct redis_chain */
    uint64_t last_gap, view_version;
    uint64_t covered_position, covered_version; /* the snapshot reflected these already */
    uint16_t slot;
    uint8_t storage;
    bool is_ready, was_ready;
    bool is_returning; /* its shard has been down since it last heard, or it began in a pause */
    bool wants_snapshot, wants_refresh;
    char name[];
};

struct member_ref {
    struct redis_member_ref ref;
    struct list link;
    void *owner;
};

struct redis_subscriptions {
    struct redis_app *app;
    struct table table;
    struct list due, failed, paused, ended;
    struct task review, free_ended;
    struct timer retry, refresh, longest_pause;
    bool is_paused;
};

static inline struct subscription *subscription_of(struct table_entry *entry)
{
    return entry ? container_of(entry, struct subscription, entry) : NULL;
}

static inline struct slice channel_of(const struct subscription *subscription)
{
    return table_key(&subscription->entry);
}

static inline struct slice redis_name_of(const struct subscription *subscription)
{
    return slice_of(subscription->name);
}

/* Whether reports may go on; a callback may have ended the subscription. */
static inline bool is_live(const struct subscription *subscription)
{
    return subscription->view && subscription->is_ready;
}

/* From now on it drops what it hears. A review reports the interruption. */
void redis_subscription_stop_hearing(struct subscription *subscription);

/* For its redis_subscription_listener. */
void redis_flow_on_sharded(struct redis_subscription *source, struct slice name,
                           struct slice bytes);
void redis_flow_on_classic(struct redis_subscription *source, struct slice name,
                           struct slice payload);

/* Reports held messages and answered reads, each read after the last entry that it saw. `context`
 * is the subscription. */
void redis_flow_release(void *context);
void redis_flow_drop_held(struct subscription *subscription);

#endif
