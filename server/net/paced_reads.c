#include "server/net/paced_reads.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/fair_queue.h"
#include "base/loop.h"
#include "base/table.h"

enum {
    SLICE_US = 4000, /* of a turn */
    MIN_READS = 32,  /* so that they get on even if the worker is kept off its core */
    BULK_READS = 16, /* that a large one counts as */
    GROUPS = 256,
    PEEK_BYTES = 96,
};

struct waiter {
    struct list link;
    int fd;
};

static void (*start)(int fd);
static struct fair_group groups[GROUPS];
static uint64_t count; /* of this turn's reads */
static struct list queue = LIST_INITIALIZER(queue);

static struct waiter *next_waiter(void)
{
    struct list *link = fair_queue_pop(&queue);
    return link ? container_of(link, struct waiter, link) : NULL;
}

static bool has_time_in_this_turn(void)
{
    static uint64_t turn_ms, deadline_us;
    uint64_t now_us = clock_steady_us();
    if (turn_ms != loop_now_ms()) {
        turn_ms = loop_now_ms();
        deadline_us = now_us + SLICE_US;
        count = 0;
    }
    return count++ < MIN_READS || now_us < deadline_us;
}

static void start_some(struct task *task)
{
    for (struct waiter *waiter; has_time_in_this_turn() && (waiter = next_waiter());) {
        start(waiter->fd);
        free(waiter);
    }
    if (!list_empty(&queue))
        task_yield(task);
}

static struct task task = {.run = start_some};

static struct fair_group *group_of(int fd)
{
    char text[PEEK_BYTES];
    ssize_t got = recv(fd, text, sizeof text, MSG_PEEK);
    struct slice rest = {text, got > 0 ? (size_t)got : 0};
    struct slice line = slice_split(&rest, '\n');
    struct slice method_and_path = slice_split(&line, '?');
    return &groups[table_hash(method_and_path.data, method_and_path.len) % GROUPS];
}

void paced_reads_open(void (*new_start)(int fd))
{
    start = new_start;
}

bool paced_read_may_start(int fd, bool starts_request)
{
    if (list_empty(&queue) && has_time_in_this_turn())
        return true;
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.fd = fd};
    fair_queue_push(&queue, starts_request ? group_of(fd) : groups, &waiter->link);
    task_defer(&task);
    return false;
}

void paced_reads_count_bulk(void)
{
    count += BULK_READS;
}

void paced_reads_close(void)
{
    task_cancel(&task);
    for (struct waiter *waiter; (waiter = next_waiter());)
        free(waiter);
}
