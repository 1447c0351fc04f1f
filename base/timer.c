#include "base/timer.h"

#include "base/metrics.h"

enum {
    SLOTS = 1024
};

static struct list slots[SLOTS];
static uv_timer_t ticker;
static uint64_t done_tick;

static void fire_slot(uint64_t tick)
{
    /* A callback may start or stop any timer, so take them one at a time from a private list. */
    struct list *slot = &slots[tick % SLOTS];
    struct list taken;
    list_init(&taken);
    list_splice(&taken, slot);
    for (struct list *link; (link = list_pop(&taken));) {
        struct timer *timer = container_of(link, struct timer, link);
        if (timer->due_tick > tick)
            list_append(slot, link);
        else
            timer->fire(timer);
    }
}

static void on_tick(uv_timer_t *handle)
{
    uint64_t now = uv_now(handle->loop);
    metric_observe(HISTOGRAM_LOOP_LAG, (now - (done_tick + 1) * TIMER_TICK_MS) * 1000);
    while (done_tick < now / TIMER_TICK_MS)
        fire_slot(++done_tick);
    uint64_t next = (done_tick + 1) * TIMER_TICK_MS;
    now = uv_now(handle->loop);
    uv_timer_start(handle, on_tick, next > now ? next - now : 0, 0);
}

void timer_start(struct timer *timer, uint64_t delay_ms, void (*fire)(struct timer *timer))
{
    timer_stop(timer);
    timer->fire = fire;
    timer->due_tick = (uv_now(ticker.loop) + delay_ms) / TIMER_TICK_MS + 1;
    list_append(&slots[timer->due_tick % SLOTS], &timer->link);
}

void timer_wheel_open(uv_loop_t *loop)
{
    for (size_t i = 0; i < SLOTS; i++)
        list_init(&slots[i]);
    done_tick = uv_now(loop) / TIMER_TICK_MS;
    uv_timer_init(loop, &ticker);
    uv_timer_start(&ticker, on_tick, TIMER_TICK_MS, 0);
    uv_unref((uv_handle_t *)&ticker);
}

void timer_wheel_close(void)
{
    uv_close((uv_handle_t *)&ticker, NULL);
}
