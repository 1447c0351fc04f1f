/* channels/broker/redis/heartbeat.h: an app's heartbeat on one shard, and the set of them that
 * app_shard.c keeps. Private to that file and heartbeat.c. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_HEARTBEAT_H
#define CRIER_CHANNELS_BROKER_REDIS_HEARTBEAT_H

#include "base/loop.h"
#include "base/timer.h"
#include "channels/broker/redis/app_shard.h"
#include "channels/broker/redis/recorder.h"
#include "channels/broker/redis/session.h"

/* What is remembered of a shard's record from one link to the next. */
struct memory {
    struct list link;
    unsigned home_slot;
    uint64_t epoch, clock, workers;
    struct redis_gaps gaps;
};

struct app_shard {
    struct list link;
    struct redis_app_shards *all;
    struct redis_shard_view view;
    struct redis_rules *proposed;
    struct memory *memory;
    unsigned char slots[REDIS_SLOTS / 8];

    struct redis_server *server;
    struct redis_server_user server_user;
    struct redis_recorder *recorder;
    /* Nothing is published to the inbox, which shows that this link lives. */
    struct redis_subscription control, inbox;
    char *control_name, *inbox_name, *inbox_id, *guard_key;
    unsigned confirmed;

    struct task beat;
    struct timer timer, settle;
    struct error logged_error;
    bool is_beating, wants_beat, has_beaten;
    bool is_recorded, is_read_only, is_up;
    enum redis_phase sent_phase;
    /* The cluster bus may have dropped a PUBLISH: seen, told in the beat under way, and noted in
     * Redis. */
    unsigned bus_breaks, sent_bus_breaks, noted_bus_breaks;
    bool has_left;

    struct redis_migration *migration;
    struct redis_reaper *reaper;
    uint64_t reaping, reaped;   /* the shard's job: begun, and done */
    uint64_t stale_incarnation; /* this worker's own: what it held before this must go */
};

struct redis_app_shards {
    struct redis_app *app;
    const struct redis_app_shards_listener *listener;
    struct list shards, memories;
    struct redis_all_gaps gaps;
    struct redis_rules *last_rules;
    bool knows_rules; /* `last_rules` came from Redis */
    enum redis_phase phase;
    size_t up_count;
    uint64_t first_up_ms;
    bool is_whole, was_whole;
};

/* Borrows all three until redis_heartbeat_free(), which takes the shard down. */
struct app_shard *redis_heartbeat_new(struct redis_app_shards *all, struct redis_shard *master,
                                      struct memory *memory);
void redis_heartbeat_free(struct app_shard *shard);

/* `context` is the app_shard. */
void redis_heartbeat_soon(void *context);

/* One of them has come up or gone down. */
void redis_app_shards_count_up(struct redis_app_shards *all);

#endif
