#include "base/loop.h"

#include "base/clock.h"
#include "base/timer.h"

/* Tasks that keep deferring each other still let the sockets be read this often. */
enum {
    TASK_SLICE_US = 5000,
    TASKS_PER_CLOCK_READ = 16
};

static uv_loop_t loop;
static uv_prepare_t before_wait;
static uv_idle_t stay_awake;
static struct list ready = LIST_INITIALIZER(ready);
static struct list yielded = LIST_INITIALIZER(yielded);

static void do_nothing(uv_idle_t *handle)
{
    (void)handle;
}

static void run_tasks(uv_prepare_t *handle)
{
    (void)handle;
    uint64_t deadline = 0;
    struct list *link;
    for (unsigned count = 1; (link = list_pop(&ready)); count++) {
        struct task *task = container_of(link, struct task, link);
        task->run(task);
        if (count % TASKS_PER_CLOCK_READ)
            continue;
        if (!deadline)
            deadline = clock_steady_us() + TASK_SLICE_US;
        else if (clock_steady_us() > deadline)
            break;
    }
    list_splice(&ready, &yielded);
    if (list_empty(&ready))
        uv_idle_stop(&stay_awake);
}

static void enqueue(struct list *queue, struct task *task)
{
    if (!list_linked(&task->link)) {
        list_append(queue, &task->link);
        uv_idle_start(&stay_awake, do_nothing);
    }
}

void task_defer(struct task *task)
{
    enqueue(&ready, task);
}

void task_yield(struct task *task)
{
    enqueue(&yielded, task);
}

void loop_open(void)
{
    if (uv_loop_init(&loop) != 0)
        abort();
    uv_idle_init(&loop, &stay_awake);
    uv_prepare_init(&loop, &before_wait);
    uv_prepare_start(&before_wait, run_tasks);
    uv_unref((uv_handle_t *)&before_wait);
    timer_wheel_open(&loop);
}

bool loop_close(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    timer_wheel_close();
    uv_close((uv_handle_t *)&before_wait, NULL);
    uv_close((uv_handle_t *)&stay_awake, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    return uv_loop_close(&loop) == 0;
}

uv_loop_t *loop_uv(void)
{
    return &loop;
}

uint64_t loop_now_ms(void)
{
    return uv_now(&loop);
}
