/* channels/broker/redis/app_shard.h: an app on each shard of Redis. A heartbeat renews this
 * worker's lease there, and the shard's record tells it the rules, the gaps and its role in
 * recording. Shards share nothing, so each fails alone. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_APP_SHARD_H
#define CRIER_CHANNELS_BROKER_REDIS_APP_SHARD_H

#include "channels/broker/redis/app.h"
#include "channels/broker/redis/chain.h"
#include "channels/broker/redis/rules.h"

/* What the other parts need to know of a shard that is up. */
struct redis_shard_view {
    struct redis_shard *shard;
    unsigned home_slot; /* of its record */
    struct redis_rules *rules;
    const struct redis_gaps *gaps;
    uint64_t version; /* changes with the above */
    bool is_settling; /* data was lost, and other workers may yet restore their members */
    /* It came up while Redis refused writes, and nothing may be stored before a recorder has marked
     * that time with a gap. */
    bool awaits_recorder;
    bool evicts;       /* Redis has evicted keys */
    bool has_function; /* the function library was last seen to be this build's */
};

/* A `view` is borrowed until its `down`. None of these may call back into the app's user. */
struct redis_app_shards_listener {
    /* This worker's members and counts must be said again. */
    void (*restore)(struct redis_app *app, const struct redis_shard_view *view);
    /* It is up, or its view has changed, or slots have moved. */
    void (*changed)(struct redis_app *app, const struct redis_shard_view *view);
    void (*lost_data)(struct redis_app *app, const struct redis_shard_view *view);
    void (*down)(struct redis_app *app, const struct redis_shard_view *view);
};

/* Borrows `listener`. */
struct redis_app_shards *redis_app_shards_new(struct redis_app *app,
                                              const struct redis_app_shards_listener *listener);

/* Every shard must have been removed. */
void redis_app_shards_free(struct redis_app_shards *all);

/* What the app's client hears. */
void redis_app_shards_add(struct redis_app_shards *all, struct redis_shard *master);
void redis_app_shards_remove(struct redis_app_shards *all, const struct redis_shard *master);
void redis_app_shards_follow_slots(struct redis_app_shards *all);
void redis_app_shards_missed_publish(struct redis_app_shards *all,
                                     const struct redis_shard *master);

/* The app's own rules have changed. */
void redis_app_shards_announce(struct redis_app_shards *all);

/* Whether the app can serve: it has been up on every shard, or has waited for that, and is up on
 * one. */
bool redis_app_shards_are_up(const struct redis_app_shards *all);

/* NULL unless the slot's shard is up. */
const struct redis_shard_view *redis_view_of(const struct redis_app_shards *all, unsigned slot);

/* The rules for a slot; the last known while its shard is down. Borrowed until the loop runs again.
 */
struct redis_rules *redis_rules_of(const struct redis_app_shards *all, unsigned slot);

enum redis_phase {
    PHASE_RUNNING,
    PHASE_STOPPING, /* it hands its recording over */
    PHASE_LEAVING   /* it gives its lease up */
};

/* Enters a later phase, if it has not yet. Says whether that phase's work is done. */
bool redis_app_shards_advance(struct redis_app_shards *all, enum redis_phase phase);

#endif
