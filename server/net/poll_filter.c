/* The executable exports uv_poll_start(), so lws's libuv plugin finds this one before libuv's own.
 * libuv leaves a handle's `u` unused on Unix; here it holds the events and the socket. */
#include "server/net/poll_filter.h"

#include <dlfcn.h>

#include "server/net/socket.h"
#include "server/net/socket_wait.h"

static struct socket *adopting;
static uv_poll_cb lws_on_poll;
static struct {
    bool is_on;
    uv_poll_t *handle;
    int events;
} held;

void poll_filter_adopting(struct socket *socket)
{
    adopting = socket;
}

void poll_filter_hold(void)
{
    held.is_on = true;
    held.handle = NULL;
}

void poll_filter_release(void)
{
    held.is_on = false;
    if (held.handle && uv_is_active((uv_handle_t *)held.handle))
        uv_poll_start(held.handle, held.events, lws_on_poll);
}

static void on_poll(uv_poll_t *handle, int status, int events)
{
    struct socket *socket = handle->u.reserved[1];
    if (events & UV_READABLE)
        socket_on_input(socket);
    /* Without an error, lws would first read all that is left, one small buffer a turn. */
    lws_on_poll(handle, socket->is_broken ? UV_EPIPE : status, events);
}

int uv_poll_start(uv_poll_t *handle, int events, uv_poll_cb cb)
{
    static int (*start)(uv_poll_t *, int, uv_poll_cb);
    if (!start)
        *(void **)&start = dlsym(RTLD_NEXT, "uv_poll_start");
    if (adopting && !handle->poll_cb) {
        handle->u.reserved[1] = adopting;
        lws_on_poll = cb;
        cb = on_poll;
    } else if (handle->poll_cb == on_poll) {
        cb = on_poll;
    }
    if (held.is_on && cb == on_poll && uv_is_active((uv_handle_t *)handle) &&
        (!held.handle || held.handle == handle)) {
        held.handle = handle;
        held.events = events;
        return 0;
    }
    /* lws makes several calls that change nothing for each HTTP request. libuv would answer each by
     * taking the socket out of epoll and putting it back, which is a sixth of a long-poll's cost.
     */
    if (uv_is_active((uv_handle_t *)handle) && handle->poll_cb == cb && handle->u.fd == events)
        return 0;
    handle->u.fd = events;
    return start(handle, events, cb);
}
