#include "channels/broker/redis/moving_slots.h"

#include "base/loop.h"
#include "channels/broker/redis/calls.h"

enum {
    /* The bus holds a small message back until the last is acknowledged, for up to 200 ms. */
    BUS_DELAY_MS = 250,
    REVIEW_MS = 100
};

struct range {
    struct list link;
    struct redis_moving_slots *moving;
    unsigned first, last;
    uint64_t tick;
    uint64_t settles_ms; /* 0 for a slot that is leaving */
    bool is_probing;
};

static struct range *range_of(struct list *link)
{
    return container_of(link, struct range, link);
}

static void forget(struct range *range)
{
    if (range->is_probing)
        redis_calls_forget(range->moving->app->calls, range);
    list_remove(&range->link);
    free(range);
}

static void settle(struct range *range)
{
    range->moving->settled(range->moving, range->first, range->last);
    forget(range);
}

static void on_probed(void *context, const char *error, const redisReply *reply)
{
    (void)reply;
    struct range *range = context;
    range->is_probing = false;
    if (!error)
        settle(range);
}

/* It may stay after all. */
static void probe(struct range *range)
{
    const struct redis_moving_slots *moving = range->moving;
    if (redis_shard_of(moving->app->shards, range->first) != moving->shard) {
        forget(range);
    } else if (!range->is_probing) {
        range->is_probing = true;
        redis_op_send(moving->app->calls,
                      &(struct redis_op){"slot", "epoch", range->first, .shard = moving->shard,
                                         .done = on_probed, .context = range});
    }
}

static void review(struct timer *timer)
{
    struct redis_moving_slots *moving = container_of(timer, struct redis_moving_slots, timer);
    list_for_each(link, &moving->ranges) {
        if (!range_of(link)->settles_ms)
            probe(range_of(link));
        else if (range_of(link)->settles_ms <= loop_now_ms())
            settle(range_of(link));
    }
    if (!list_empty(&moving->ranges))
        timer_start(timer, REVIEW_MS, review);
}

static void add(struct redis_moving_slots *moving, unsigned slot, uint64_t tick,
                uint64_t settles_ms)
{
    struct range *range = xmalloc(sizeof *range);
    *range = (struct range){
        .moving = moving, .first = slot, .last = slot, .tick = tick, .settles_ms = settles_ms};
    list_append(&moving->ranges, &range->link);
    if (!timer_running(&moving->timer))
        timer_start(&moving->timer, REVIEW_MS, review);
}

void redis_moving_arrived(struct redis_moving_slots *moving, unsigned slot, uint64_t tick)
{
    uint64_t settles_ms = loop_now_ms() + BUS_DELAY_MS;
    list_for_each(link, &moving->ranges) {
        if (range_of(link)->settles_ms == settles_ms && range_of(link)->last + 1 == slot) {
            range_of(link)->last = slot;
            return;
        }
    }
    add(moving, slot, tick, settles_ms);
}

bool redis_moving_note_error(struct redis_moving_slots *moving, unsigned slot, const char *error)
{
    bool is_leaving = strstr(error, "TRYAGAIN") || strstr(error, "the key is on another node");
    if (is_leaving)
        add(moving, slot, UINT64_MAX, 0);
    return is_leaving;
}

bool redis_moving_has(const struct redis_moving_slots *moving, unsigned slot)
{
    list_for_each(link, &moving->ranges)
        if (slot >= range_of(link)->first && slot <= range_of(link)->last)
            return true;
    return false;
}

uint64_t redis_moving_since(const struct redis_moving_slots *moving)
{
    list_for_each(link, &moving->ranges)
        if (range_of(link)->settles_ms)
            return range_of(link)->tick;
    return UINT64_MAX;
}

void redis_moving_clear(struct redis_moving_slots *moving)
{
    timer_stop(&moving->timer);
    list_for_each(link, &moving->ranges)
        forget(range_of(link));
}
