/* channels/broker/redis/changes.h: batches of changes to a worker's counts and members, and the
 * transitions that they cause. A batch waits here for as long as the worker is not enrolled. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_CHANGES_H
#define CRIER_CHANNELS_BROKER_REDIS_CHANGES_H

#include "channels/broker/redis/calls.h"

struct redis_changes {
    struct list batches;
    uint64_t last_batch;
    bool urgent;
    struct task soon;
    struct timer rest; /* runs for a moment after counts were sent */
};

void redis_changes_init(struct redis_changes *changes);
void redis_changes_free(struct redis_changes *changes);

/* Adds a change, as lua/scripts/change.lua describes it, and returns its batch's number. */
uint64_t redis_changes_add(struct redis_app *app, const char *verb, struct slice channel,
                           struct slice subject, struct slice info);

/* Right after adding a change: makes the next one start a new batch. */
void redis_changes_end_batch(struct redis_app *app);

/* Has the changes sent when this turn ends; if they are not `urgent` and some were just sent, a
 * moment later. */
void redis_changes_schedule(struct redis_app *app, bool urgent);

/* Sends all changes now, with the latest counts. */
void redis_changes_send(struct redis_app *app);

/* The same, if any is urgent. */
void redis_changes_send_urgent(struct redis_app *app);

/* Removes what `worker` holds, for a `reason` of lua/scripts/sweep.lua. */
void redis_changes_sweep(struct redis_app *app, const char *reason, struct slice worker,
                         void (*done)(struct redis_app *app, const char *error));

/* Adds the arguments that tell a script which transitions and counts are wanted. */
void redis_changes_describe(const struct redis_app *app, struct resp_arguments *arguments);

/* Reports the transitions with which a script's answer ends. */
void redis_changes_report_transitions(struct redis_app *app, struct slice fields);

#endif
