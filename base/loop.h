/* base/loop.h: the process's one libuv loop, and work put off until it is about to sleep. */
#ifndef CRIER_BASE_LOOP_H
#define CRIER_BASE_LOOP_H

#include <uv.h>

#include "base/list.h"

/* Starts the loop's own handles and the timer wheel. None of them keeps the loop alive, but for a
 * task that is waiting. */
void loop_open(void);

/* Runs what is left to its end and closes the loop. False if a handle was still open. */
bool loop_close(void);

/* Borrowed until loop_close(). */
uv_loop_t *loop_uv(void);

/* The time at the start of this turn, on the steady clock. */
uint64_t loop_now_ms(void);

/* Embedded in its owner, who sets `run`, and cancels it before going away. */
struct task {
    struct list link;
    void (*run)(struct task *task);
};

/* Runs `task` once, after the callbacks of this turn and before the loop waits again. Tasks run in
 * the order deferred; one that is already waiting keeps its place. */
void task_defer(struct task *task);

/* The same, but only after the loop has looked at its sockets: for long work that yields. */
void task_yield(struct task *task);

static inline void task_cancel(struct task *task)
{
    list_remove(&task->link);
}

#endif
