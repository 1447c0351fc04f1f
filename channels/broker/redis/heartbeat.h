/* channels/broker/redis/heartbeat.h: a worker's lease, and what it learns by renewing it.
 *
 * A worker enrols for a new round whenever Redis may not hold what it thinks: on a new link, after
 * a flush or a rollback, or after its lease lapsed. It then states all its counts and members
 * again, and sweeps out whatever is left from earlier rounds. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_HEARTBEAT_H
#define CRIER_CHANNELS_BROKER_REDIS_HEARTBEAT_H

#include "base/error.h"
#include "base/loop.h"
#include "base/timer.h"

struct redis_app;

struct redis_heartbeat {
    struct timer timer;
    struct task soon;
    bool in_flight, wanted_again, enrolled, reaping;
    uint64_t round;
    uint64_t epoch; /* changes when Redis loses data */
    uint64_t generation;
    uint64_t clock;   /* only rises, unless Redis is rolled back */
    uint64_t workers; /* that held a lease when this one last did */
    struct error logged_error;
};

void redis_heartbeat_init(struct redis_heartbeat *heartbeat);

/* Beats when this turn ends, or when the beat in flight is answered; and regularly after that. */
void redis_heartbeat_soon(struct redis_app *app);

/* Redis may have lost something of this worker's: starts a new round. That is at once, or, after an
 * `error` that may well come again, with the next regular beat. */
void redis_heartbeat_enrol_again(struct redis_app *app, const char *error);

/* For when the links are lost. */
void redis_heartbeat_stop(struct redis_heartbeat *heartbeat);

#endif
