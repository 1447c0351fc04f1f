/* channels/broker/redis/recorder.h: hears plain PUBLISH on one shard, and stores it or stands by
 * to. lua/recorders.lua says who does which. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_RECORDER_H
#define CRIER_CHANNELS_BROKER_REDIS_RECORDER_H

#include "channels/broker/redis/app.h"
#include "channels/broker/redis/patterns.h"
#include "channels/broker/redis/rules.h"

struct redis_recorder;

enum redis_role {
    ROLE_NONE,
    ROLE_STANDBY,
    ROLE_RECORDER
};

/* All is borrowed for the recorder's life. */
struct redis_recorder_options {
    struct redis_app *app;
    struct redis_shard *shard;
    unsigned home_slot;
    struct redis_patterns *patterns;
    void (*wants_heartbeat)(void *owner);
    void *owner;
};

/* redis_recorder_free() drops what is not stored. */
struct redis_recorder *redis_recorder_new(const struct redis_recorder_options *options);
void redis_recorder_free(struct redis_recorder *recorder);

/* The rules in force from this place among the events, and those that are proposed. Both are
 * borrowed until the next call. */
void redis_recorder_follow(struct redis_recorder *recorder, struct redis_rules *rules,
                           const struct redis_rules *proposed, uint64_t changed_at);

/* A tick was heard, and all before the tick `recorded` is stored. */
void redis_recorder_tick(struct redis_recorder *recorder, uint64_t tick, uint64_t recorded,
                         bool is_own);

/* A slot has moved to this shard, and will get a gap. */
void redis_recorder_note_arrival(struct redis_recorder *recorder, unsigned slot);

/* Asks for a gap on these slots, whatever its role. */
void redis_recorder_ask_for_gap(struct redis_recorder *recorder, unsigned first_slot,
                                unsigned last_slot);

/* Redis has lost its note of what is stored, so what waits here might be stored twice. */
void redis_recorder_forget(struct redis_recorder *recorder);

/* Adds its arguments to a heartbeat. One of the two calls below follows, unless that fails. */
void redis_recorder_report(struct redis_recorder *recorder, struct resp_arguments *arguments);
void redis_recorder_take_role(struct redis_recorder *recorder, enum redis_role role,
                              uint64_t first_tick, bool loss_is_marked);
void redis_recorder_take_refusal(struct redis_recorder *recorder);

/* Whether it has no role, and nothing left to store. */
bool redis_recorder_is_idle(const struct redis_recorder *recorder);

#endif
