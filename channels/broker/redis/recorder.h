/* channels/broker/redis/recorder.h: the one worker in the cluster that hears each plain PUBLISH on
 * a history channel, by pattern, and has it numbered and stored. lua/recorder.lua keeps the office.
 *
 * A worker listens first and takes the office after that, so the generation is raised only once
 * nothing more can be missed. In a planned handover one script tells both workers through their
 * inboxes, which makes an exact cut: the old one stores what came before it and the new one what
 * comes after, starting when the old one has finished. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_RECORDER_H
#define CRIER_CHANNELS_BROKER_REDIS_RECORDER_H

#include "channels/broker/redis/calls.h"
#include "channels/broker/redis/patterns.h"

enum redis_recorder_phase {
    RECORDER_IDLE,
    RECORDER_SUBSCRIBING,
    RECORDER_STANDING,
    RECORDER_PROMISED,
    RECORDER_RECORDING
};

struct redis_recorder {
    enum redis_recorder_phase phase;
    bool has_tried; /* on this link */
    bool must_be_wide;
    struct redis_patterns patterns;
    size_t next_pattern;
    struct redis_ticket ticket;
    struct redis_call *candidacy;

    struct resp_arguments heard;
    uint64_t batches; /* of this term, including any that was dropped */
    struct task send;
};

void redis_recorder_init(struct redis_recorder *recorder);

/* Acts on what the heartbeat learnt: the state of the office, and how many workers listen. */
void redis_recorder_review(struct redis_app *app, struct slice office, uint64_t workers);

/* Takes a message that arrived by pattern. */
void redis_recorder_hear(struct redis_app *app, struct slice channel, struct slice payload,
                         struct slice pattern);

/* Takes a `cut` or a `go` from the inbox. */
void redis_recorder_take_signal(struct redis_app *app, struct slice signal);

/* Stores what was heard and gives the office up, with nobody to follow. */
void redis_recorder_abdicate(struct redis_app *app);

/* Stops listening and forgets what was heard, for when the office is not this worker's. */
void redis_recorder_stand_down(struct redis_app *app);

#endif
