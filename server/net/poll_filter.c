/* server/net/poll_filter.c: drops calls to uv_poll_start() that change nothing.
 *
 * lws makes several for each HTTP request, and libuv answers each by taking the socket out of epoll
 * and putting it back, which is a sixth of the cost of a long-poll. The executable exports this
 * function, so lws's libuv plugin finds it before libuv's own. */
#include <dlfcn.h>

#include <uv.h>

int uv_poll_start(uv_poll_t *handle, int events, uv_poll_cb cb)
{
    static int (*start)(uv_poll_t *, int, uv_poll_cb);
    if (!start)
        *(void **)&start = dlsym(RTLD_NEXT, "uv_poll_start");
    /* libuv leaves `u` unused on Unix. */
    if (uv_is_active((uv_handle_t *)handle) && handle->poll_cb == cb && handle->u.fd == events)
        return 0;
    handle->u.fd = events;
    return start(handle, events, cb);
}
