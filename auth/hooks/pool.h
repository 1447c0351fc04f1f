/* auth/hooks/pool.h: threads for work that blocks. They are not libuv's, so that stuck work cannot
 * starve name resolution or hold up the exit. All calls are for the event-loop thread. */
#ifndef CRIER_AUTH_HOOKS_POOL_H
#define CRIER_AUTH_HOOKS_POOL_H

#include <stdatomic.h>

#include "base/list.h"

struct pool;

/* Embedded in its owner, who sets the three functions. From pool_submit() on it is the pool's,
 * which ends it with release(). */
struct pool_job {
    /* On a pool thread. It should return soon after `*closing` turns true. */
    void (*run)(struct pool_job *job, const atomic_bool *closing);
    /* On the loop after run(), unless the job was cancelled. */
    void (*finish)(struct pool_job *job);
    /* On any thread. */
    void (*release)(struct pool_job *job);

    struct list link;
    bool queued, cancelled;
};

/* Threads start on demand, and last until pool_free(). */
struct pool *pool_new(size_t max_threads);

/* Every job must have finished or been cancelled. Gives running ones half a second to return, and
 * then leaves them behind. Accepts NULL. */
void pool_free(struct pool *pool);

/* Jobs start in the order submitted; the caller bounds their number. */
void pool_submit(struct pool *pool, struct pool_job *job);

/* finish() will not be called; nor will run(), unless it has started. */
void pool_cancel(struct pool *pool, struct pool_job *job);

#endif
