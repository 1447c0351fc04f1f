/* base/timer.h: coarse one-shot timers on a wheel. Starting and stopping cost O(1), and a timer
 * needs no closing, so every connection can have one. Timers do not keep the loop alive. */
#ifndef CRIER_BASE_TIMER_H
#define CRIER_BASE_TIMER_H

#include <uv.h>

#include "base/list.h"

enum {
    TIMER_TICK_MS = 50
};

/* Embedded in its owner, who stops it before going away. Zeroed, it is stopped. */
struct timer {
    struct list link;
    void (*fire)(struct timer *timer);
    uint64_t due_tick;
};

/* Fires after `delay_ms`, and about a tick late at most. Restarts a running timer. */
void timer_start(struct timer *timer, uint64_t delay_ms, void (*fire)(struct timer *timer));

static inline void timer_stop(struct timer *timer)
{
    list_remove(&timer->link);
}

static inline bool timer_running(const struct timer *timer)
{
    return list_linked(&timer->link);
}

/* For base/loop.c. */
void timer_wheel_open(uv_loop_t *loop);
void timer_wheel_close(void);

#endif
