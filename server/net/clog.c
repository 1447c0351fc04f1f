#include "server/net/clog.h"

#include <libwebsockets.h>

#include "base/incident.h"
#include "base/loop.h"
#include "server/net/net.h"

enum {
    STALLED_MS = 2000
};

/* A socket that lws keeps bytes for, or that waits to write. The socket owns it. */
struct clog {
    struct list link;
    struct socket *socket;
    size_t kept_bytes;
    uint64_t since_ms;
};

/* Each is oldest first. */
static struct list keeping = LIST_INITIALIZER(keeping), waiting = LIST_INITIALIZER(waiting);
static size_t total_bytes;
static struct timer relief;

static struct clog *oldest(const struct list *clogs)
{
    return container_of(clogs->next, struct clog, link);
}

void clog_clear(struct socket *socket)
{
    struct clog *clog = socket->clog;
    if (!clog)
        return;
    socket->clog = NULL;
    total_bytes -= clog->kept_bytes;
    list_remove(&clog->link);
    free(clog);
}

static void clog_new(struct socket *socket, struct list *clogs)
{
    clog_clear(socket);
    socket->clog = xmalloc(sizeof *socket->clog);
    *socket->clog = (struct clog){.socket = socket, .since_ms = loop_now_ms()};
    list_append(clogs, &socket->clog->link);
}

static void close_oldest(void)
{
    incident_report(METRIC_SLOW_CLOSES, "unknown", SLICE_NONE,
                    "the client reads too slowly: max-worker-backlog-bytes is reached");
    socket_break(oldest(&keeping)->socket);
}

static void relieve(struct timer *timer)
{
    size_t limit = net_options.max_unsent_bytes;
    while (total_bytes > limit && loop_now_ms() - oldest(&keeping)->since_ms > STALLED_MS)
        close_oldest();
    for (size_t promised = total_bytes; promised <= limit && !list_empty(&waiting);) {
        struct socket *socket = oldest(&waiting)->socket;
        promised += SOCKET_WRITE_BYTES;
        clog_clear(socket);
        lws_callback_on_writable(socket->wsi);
    }
    if (total_bytes > limit || !list_empty(&waiting))
        timer_start(timer, 0, relieve);
}

bool clog_admits(struct socket *socket, size_t bytes)
{
    if (total_bytes <= net_options.max_unsent_bytes || bytes <= SOCKET_WRITE_BYTES)
        return true;
    if (!socket->clog)
        clog_new(socket, &waiting);
    return false;
}

void clog_add(struct socket *socket, size_t bytes)
{
    if (!socket->clog || !socket->clog->kept_bytes)
        clog_new(socket, &keeping);
    socket->clog->kept_bytes += bytes;
    total_bytes += bytes;
    while (total_bytes / 2 > net_options.max_unsent_bytes && oldest(&keeping) != socket->clog)
        close_oldest();
    if (total_bytes > net_options.max_unsent_bytes && !timer_running(&relief))
        timer_start(&relief, 0, relieve);
}
