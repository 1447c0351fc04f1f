/* A link's life: finding the address, connecting, the TLS handshake, and the end. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdio.h>

#include "channels/broker/redis/link/link_state.h"

enum {
    /* Before giving an address up for the host's next one. */
    CONNECT_PATIENCE_MS = 1500
};

static void try_next_address(struct redis_link *link, const char *why);

static void free_poll(uv_handle_t *poll)
{
    free(poll);
}

/* It must come before hiredis closes the socket. */
static void stop_watching(struct redis_link *link)
{
    if (link->poll)
        uv_close((uv_handle_t *)link->poll, free_poll);
    link->poll = NULL;
    link->watched = 0;
}

static void close_socket(struct redis_link *link)
{
    stop_watching(link);
    redisAsyncContext *hiredis = link->hiredis;
    link->hiredis = NULL;
    if (hiredis) {
        hiredis->ev.cleanup = NULL;
        redisAsyncFree(hiredis);
    }
}

void redis_link_fail(struct redis_link *link, const char *format, ...)
{
    if (link->phase == LINK_FAILED)
        return;
    link->phase = LINK_FAILED;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(link->failure.text, sizeof link->failure.text, format, arguments);
    va_end(arguments);
    stop_watching(link);
    timer_stop(&link->patience);
    task_defer(&link->report_failure);
}

bool redis_link_is_open(const struct redis_link *link)
{
    return link && link->phase == LINK_OPEN;
}

static void report_failure(struct task *task)
{
    struct redis_link *link = container_of(task, struct redis_link, report_failure);
    struct error why = link->failure;
    link->listener->failed(link->owner, why.text);
}

/* hiredis frees its context by itself after a protocol error or an error that nothing asked for. */
static void on_hiredis_gone(void *data)
{
    struct redis_link *link = data;
    redis_link_fail(link, "%s", link->hiredis->c.errstr);
    link->hiredis = NULL;
}

static void become_open(struct redis_link *link)
{
    link->phase = LINK_OPEN;
    redis_link_watch(link, UV_READABLE);
    link->listener->opened(link->owner, link);
}

static void shake_hands(struct redis_link *link)
{
    ERR_clear_error();
    int result = SSL_do_handshake(link->tls);
    if (result == 1) {
        become_open(link);
        return;
    }
    struct error error;
    int event = redis_tls_awaited_event(link->tls, result, &error);
    if (event)
        redis_link_watch(link, event);
    else
        redis_link_fail(link, "%s", error.text);
}

static void finish_connecting(struct redis_link *link)
{
    int problem = 0;
    socklen_t size = sizeof problem;
    getsockopt(link->hiredis->c.fd, SOL_SOCKET, SO_ERROR, &problem, &size);
    if (problem) {
        try_next_address(link, strerror(problem));
        return;
    }
    timer_stop(&link->patience);
    if (link->tls_context) {
        link->phase = LINK_SHAKING_HANDS;
        link->tls = redis_tls_new(link->tls_context, link->hiredis->c.fd, link->address.host);
        shake_hands(link);
    } else {
        become_open(link);
    }
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
    struct redis_link *link = poll->data;
    if (status < 0)
        link->watched = 0; /* libuv has stopped the handle */

    if (link->phase == LINK_CONNECTING) {
        finish_connecting(link);
    } else if (link->phase == LINK_SHAKING_HANDS) {
        shake_hands(link);
    } else {
        /* After an error too, since Redis may have said why it hung up. */
        if (status < 0 || (events & UV_READABLE) || link->tls)
            redis_link_read(link);
        if (status < 0)
            redis_link_fail(link, "the connection was reset");
        else if ((events & UV_WRITABLE) || link->tls)
            redis_link_write(link);
    }
}

void redis_link_watch(struct redis_link *link, int events)
{
    if (link->poll && events != link->watched) {
        link->watched = events;
        uv_poll_start(link->poll, events, on_socket);
    }
}

static void on_impatience(struct timer *timer)
{
    try_next_address(container_of(timer, struct redis_link, patience), strerror(ETIMEDOUT));
}

static bool start_connecting(struct redis_link *link, const char *host, struct error *error)
{
    link->hiredis = link->address.port ? redisAsyncConnect(host, link->address.port)
                                       : redisAsyncConnectUnix(host);
    if (!link->hiredis)
        abort();
    if (link->hiredis->err)
        return error_set(error, "%s", link->hiredis->errstr);
    link->hiredis->ev.data = link;
    link->hiredis->ev.cleanup = on_hiredis_gone;
    fcntl(link->hiredis->c.fd, F_SETFD, FD_CLOEXEC);
    /* hiredis 1.x does this only in its own handler of a new connection, which is not used. */
    if (link->address.port)
        setsockopt(link->hiredis->c.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    uv_poll_t *poll = xmalloc(sizeof *poll);
    int status = uv_poll_init(loop_uv(), poll, link->hiredis->c.fd);
    if (status < 0) {
        free(poll);
        return error_set(error, "%s", uv_strerror(status));
    }
    poll->data = link;
    link->poll = poll;
    redis_link_watch(link, UV_WRITABLE);
    return true;
}

static void try_next_address(struct redis_link *link, const char *why)
{
    struct error error;
    error_set(&error, "%s", why);
    timer_stop(&link->patience);
    while (link->tried < link->candidates.count) {
        close_socket(link);
        if (start_connecting(link, link->candidates.items[link->tried++], &error)) {
            if (link->tried < link->candidates.count)
                timer_start(&link->patience, CONNECT_PATIENCE_MS, on_impatience);
            return;
        }
    }
    redis_link_fail(link, "%s", error.text);
}

static void on_resolved(void *owner, const char *error, struct string_list addresses)
{
    struct redis_link *link = owner;
    link->resolver = NULL;
    link->candidates = addresses;
    if (error)
        redis_link_fail(link, "its name could not be resolved: %s", error);
    else if (link->phase == LINK_CONNECTING)
        try_next_address(link, "");
}

static void write_queued(struct task *task)
{
    redis_link_write(container_of(task, struct redis_link, write));
}

struct redis_link *redis_link_new(const struct redis_address *address, SSL_CTX *tls,
                                  const struct redis_link_listener *listener, void *owner)
{
    struct redis_link *link = xmalloc(sizeof *link);
    *link = (struct redis_link){.listener = listener,
                                .owner = owner,
                                .report_failure.run = report_failure,
                                .address = *address,
                                .tls_context = tls,
                                .write.run = write_queued};
    struct in6_addr number;
    if (!address->port || inet_pton(AF_INET, address->host, &number) == 1 ||
        inet_pton(AF_INET6, address->host, &number) == 1) {
        string_list_add(&link->candidates, slice_of(address->host));
        try_next_address(link, "");
    } else {
        link->resolver = redis_resolve(address->host, on_resolved, link);
        if (!link->resolver)
            redis_link_fail(link, "that is not a host name");
    }
    return link;
}

void redis_link_free(struct redis_link *link)
{
    if (!link)
        return;
    link->phase = LINK_FAILED;
    if (link->resolver)
        redis_resolver_cancel(link->resolver);
    close_socket(link);
    SSL_free(link->tls);
    timer_stop(&link->patience);
    task_cancel(&link->report_failure);
    task_cancel(&link->write);
    string_list_free(&link->candidates);
    buffer_free(&link->command);
    buffer_free(&link->input);
    free(link);
}
