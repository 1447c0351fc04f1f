#include "server/net/socket_wait.h"

enum {
    MAX_ARRIVING = 2048
};

/* Oldest first. */
struct wait_queue {
    struct list waits;
    size_t count;
};

struct socket_wait {
    struct socket *socket;
    struct timer deadline;
    struct list link;
    struct wait_queue *queue; /* may be NULL */
    bool is_resting;
};

static struct wait_queue idle = {.waits = LIST_INITIALIZER(idle.waits)};
static struct wait_queue arriving = {.waits = LIST_INITIALIZER(arriving.waits)};
static struct wait_queue arriving_streams = {.waits = LIST_INITIALIZER(arriving_streams.waits)};
static struct wait_queue sending = {.waits = LIST_INITIALIZER(sending.waits)};
static size_t resting_count;

static struct socket_wait *wait_of(struct socket *socket)
{
    if (!socket->wait) {
        socket->wait = xmalloc(sizeof *socket->wait);
        *socket->wait = (struct socket_wait){.socket = socket};
    }
    return socket->wait;
}

static void leave_queue(struct socket_wait *wait)
{
    if (wait->queue)
        wait->queue->count--;
    resting_count -= wait->is_resting;
    list_remove(&wait->link);
}

static void join_queue(struct socket *socket, struct wait_queue *queue)
{
    if (socket->is_broken || wait_of(socket)->queue == queue)
        return;
    struct socket_wait *wait = socket->wait;
    leave_queue(wait);
    list_append(&queue->waits, &wait->link);
    wait->queue = queue;
    wait->is_resting = !socket->is_finishing && !socket->is_multiplexed;
    queue->count++;
    resting_count += wait->is_resting;
}

void socket_stop_waiting(struct socket *socket)
{
    if (!socket->wait)
        return;
    leave_queue(socket->wait);
    timer_stop(&socket->wait->deadline);
    free(socket->wait);
    socket->wait = NULL;
}

static void expire(struct socket *socket, bool is_for_room)
{
    bool was_finishing = socket->is_finishing;
    socket_stop_waiting(socket);
    if (socket->handler && socket->handler->expired)
        socket->handler->expired(socket->owner, is_for_room);
    if (was_finishing || !socket->is_finishing || (is_for_room && !socket->is_multiplexed))
        socket_break(socket);
}

static void on_deadline(struct timer *timer)
{
    expire(container_of(timer, struct socket_wait, deadline)->socket, false);
}

void socket_set_deadline(struct socket *socket, uint64_t delay_ms)
{
    if (!socket->is_broken)
        timer_start(&wait_of(socket)->deadline, delay_ms, on_deadline);
}

void socket_set_idle(struct socket *socket)
{
    join_queue(socket, &idle);
}

void socket_set_sending(struct socket *socket)
{
    join_queue(socket, &sending);
}

static bool expire_oldest(const struct wait_queue *queue)
{
    if (!queue->count)
        return false;
    expire(container_of(queue->waits.next, struct socket_wait, link)->socket, true);
    return true;
}

void socket_set_arriving(struct socket *socket)
{
    struct wait_queue *queue = socket->is_multiplexed ? &arriving_streams : &arriving;
    join_queue(socket, queue);
    if (queue->count > MAX_ARRIVING)
        expire_oldest(queue);
}

size_t sockets_resting(void)
{
    return resting_count;
}

bool sockets_make_room(void)
{
    return expire_oldest(&idle) || expire_oldest(&arriving) || expire_oldest(&sending);
}
