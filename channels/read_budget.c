#include "channels/read_budget.h"

#include "base/loop.h"
#include "base/memory.h"
#include "base/timer.h"

enum {
    COPIES = 2,        /* a page is held as text, and again as frames */
    TRICKLE_PART = 64, /* of the room under the limit, which a busy worker spends in a tick */
    GRACE_MS = 5000,   /* for readers to catch up, before pages push the account to its limit */
    /* The store answers in order, so what it has yet to send delays every app's events. */
    MAX_EXPECTED_BYTES = 2 * 1024 * 1024,
};

static void grant(struct task *task);

static struct list waiting = LIST_INITIALIZER(waiting);
static struct task grant_task = {.run = grant};
static struct timer tick;
static size_t in_flight;
static size_t expected_bytes; /* of a page, going by the latest */
static uint64_t had_room_ms;
static size_t tick_bytes; /* read since the last tick */

/* Stalled readers can hold any amount, so reads slow down near the limit but never stop for long.
 */
static bool has_room(void)
{
    if (in_flight * expected_bytes >= MAX_EXPECTED_BYTES)
        return false;
    size_t held = memory_held(), limit = memory_limit();
    size_t promised = in_flight * BROKER_PAGE_BYTES * COPIES;
    if (memory_has_room(promised)) {
        had_room_ms = loop_now_ms();
        return true;
    }
    if (held + promised > limit - limit / 4 && loop_now_ms() - had_room_ms < GRACE_MS)
        return false;
    size_t trickle = held < limit ? (limit - held) / TRICKLE_PART : 0;
    return promised + tick_bytes * COPIES <= trickle;
}

static void on_tick(struct timer *timer)
{
    (void)timer;
    tick_bytes = 0;
    task_defer(&grant_task);
}

static void grant(struct task *task)
{
    (void)task;
    while (!list_empty(&waiting) && has_room()) {
        struct read_request *request =
            container_of(fair_queue_pop(&waiting), struct read_request, link);
        request->granted(request);
    }
    if (!list_empty(&waiting) && !timer_running(&tick))
        timer_start(&tick, 0, on_tick);
}

void read_budget_request(struct hub *hub, struct read_request *request)
{
    if (!in_flight && list_empty(&waiting))
        expected_bytes = BROKER_PAGE_BYTES / 4;
    if (!list_linked(&request->link))
        fair_queue_push(&waiting, &hub->reads, &request->link);
    task_defer(&grant_task);
}

void read_budget_cancel(struct hub *hub, struct read_request *request)
{
    fair_queue_remove(&hub->reads, &request->link);
    if (list_empty(&waiting)) {
        timer_stop(&tick);
        task_cancel(&grant_task);
    }
}

void read_budget_begin(void)
{
    in_flight++;
}

size_t page_payload_bytes(const struct broker_page *page)
{
    size_t bytes = 0;
    for (size_t i = 0; i < page->count; i++)
        bytes += page->messages[i].payload.len;
    return bytes;
}

void read_budget_end(const struct broker_page *page)
{
    size_t bytes = page ? page_payload_bytes(page) : 0;
    in_flight--;
    expected_bytes = bytes > expected_bytes ? bytes : expected_bytes - (expected_bytes - bytes) / 4;
    if (list_empty(&waiting))
        return;
    tick_bytes += bytes;
    task_defer(&grant_task);
}
