/* What crosses an open link. */
#include <errno.h>
#include <openssl/err.h>

#include "base/clock.h"
#include "channels/broker/redis/link/link_state.h"

/* hiredis exports this without declaring it. */
void redisProcessCallbacks(redisAsyncContext *context); // NOLINT(readability-identifier-naming)

enum {
    /* hiredis moves its unread input after each kilobyte, so it is fed in small pieces. Neither
     * size is below a TLS record's, so OpenSSL never keeps bytes that the socket does not show. */
    REPLY_READ_BYTES = 16 * 1024,
    PUSH_READ_BYTES = 128 * 1024,
    /* Clients are written to only after reading stops, so reading on saves sends. */
    DRAIN_BYTES = 1024 * 1024,
    DRAIN_US = 20 * 1000,
    KEPT_BUFFER_BYTES = 512 * 1024,
    WRITE_BYTES = 1024 * 1024
};

/* Returns the bytes moved, or 0 after failing the link or setting what it waits for. */
static size_t outcome(struct redis_link *link, ssize_t result, int event)
{
    if (result > 0)
        return (size_t)result;
    struct error error;
    if (link->tls) {
        event = redis_tls_awaited_event(link->tls, (int)result, &error);
    } else if (!result || (errno != EAGAIN && errno != EINTR)) {
        error_set(&error, "%s", result ? strerror(errno) : "it closed the connection");
        event = 0;
    }
    if (event)
        redis_link_watch(link, link->watched | event);
    else
        redis_link_fail(link, "%s", error.text);
    return 0;
}

static size_t receive(struct redis_link *link, size_t size)
{
    char *room = buffer_reserve(&link->input, size);
    if (!link->tls)
        return outcome(link, recv(link->hiredis->c.fd, room, size, 0), UV_READABLE);
    ERR_clear_error();
    return outcome(link, SSL_read(link->tls, room, (int)size), UV_READABLE);
}

static void take_replies(struct redis_link *link)
{
    redisReaderFeed(link->hiredis->c.reader, link->input.data, link->input.len);
    link->input.len = 0;
    redisProcessCallbacks(link->hiredis);
}

static void take_pushes(struct redis_link *link)
{
    struct slice rest = buffer_slice(&link->input);
    struct resp_push push;
    while (rest.len && link->phase == LINK_OPEN) {
        enum resp_result result = resp_take_push(&rest, &push);
        if (result == RESP_PARTIAL)
            break;
        if (result == RESP_MALFORMED)
            redis_link_fail(link, "it sent something that is not Redis's protocol");
        else
            link->pushed(link->owner, &push);
    }
    if (!rest.len && link->input.capacity > KEPT_BUFFER_BYTES)
        buffer_free(&link->input);
    else if (rest.len < link->input.len)
        buffer_drop(&link->input, link->input.len - rest.len);
}

void redis_link_read(struct redis_link *link)
{
    uint64_t deadline = 0;
    for (size_t total = 0; total < DRAIN_BYTES && link->phase == LINK_OPEN;) {
        size_t got = receive(link, link->pushed ? PUSH_READ_BYTES : REPLY_READ_BYTES);
        if (!got)
            return;
        link->heard = true;
        link->input.len += got;
        total += got;
        if (link->pushed)
            take_pushes(link);
        else
            take_replies(link);

        /* A small read emptied the socket, and took too little time for more to be likely. */
        if (got < REPLY_READ_BYTES && !link->tls)
            return;
        if (!deadline)
            deadline = clock_steady_us() + DRAIN_US;
        else if (clock_steady_us() > deadline)
            return;
    }
}

size_t redis_link_unsent_bytes(const struct redis_link *link)
{
    return link->hiredis ? sdslen(link->hiredis->c.obuf) - link->written : 0;
}

static size_t transmit(struct redis_link *link, size_t size)
{
    const char *bytes = link->hiredis->c.obuf + link->written;
    if (link->tls)
        ERR_clear_error();
    errno = 0;
    ssize_t result = link->tls ? SSL_write(link->tls, bytes, (int)size)
                               : send(link->hiredis->c.fd, bytes, size, MSG_NOSIGNAL);
    if (result <= 0 && (errno == EPIPE || errno == ECONNRESET))
        return 0; /* the next read tells why */
    return outcome(link, result, UV_WRITABLE);
}

/* Waits until half is written, so that a long queue is not moved after every write. */
static void drop_written(struct redis_link *link)
{
    redisContext *context = &link->hiredis->c;
    size_t unsent = redis_link_unsent_bytes(link);
    if (link->written < unsent)
        return;
    if (!unsent && sdsalloc(context->obuf) <= KEPT_BUFFER_BYTES) {
        sdsclear(context->obuf);
    } else {
        sds rest = sdsnewlen(context->obuf + link->written, unsent);
        if (!rest)
            abort();
        sdsfree(context->obuf);
        context->obuf = rest;
    }
    link->written = 0;
}

void redis_link_write(struct redis_link *link)
{
    if (link->phase != LINK_OPEN)
        return;
    for (size_t unsent; (unsent = redis_link_unsent_bytes(link));) {
        size_t sent = transmit(link, unsent < WRITE_BYTES ? unsent : WRITE_BYTES);
        if (!sent)
            break;
        link->written += sent;
    }
    if (!redis_link_unsent_bytes(link))
        redis_link_watch(link, UV_READABLE);
    drop_written(link);
}

bool redis_link_send(struct redis_link *link, const struct slice *words, size_t count,
                     const struct resp_arguments *more, redisCallbackFn *replied, void *context)
{
    if (!redis_link_is_open(link))
        return false;
    struct buffer *command = &link->command;
    command->len = 0;
    resp_format(command, words, count, more);
    int status = link->pushed
                     ? redisAppendFormattedCommand(&link->hiredis->c, command->data, command->len)
                     : redisAsyncFormattedCommand(link->hiredis, replied, context, command->data,
                                                  command->len);
    if (command->capacity > KEPT_BUFFER_BYTES)
        buffer_free(command);
    if (status != REDIS_OK) {
        redis_link_fail(link, "%s", link->hiredis->c.errstr);
        return false;
    }
    if (!(link->watched & UV_WRITABLE))
        task_defer(&link->write);
    return true;
}

bool redis_link_accept(struct redis_link *link, const redisReply *reply)
{
    if (reply && reply->type == REDIS_REPLY_ERROR)
        redis_link_fail(link, "it answered: %s", reply->str);
    return reply && link->phase == LINK_OPEN;
}

void redis_link_expect_success(redisAsyncContext *hiredis, void *reply, void *link)
{
    (void)hiredis;
    redis_link_accept(link, reply);
}

void redis_link_log_in(struct redis_link *link, const struct redis_login *login)
{
    struct slice user = login->user ? slice_of(login->user) : SLICE("default");
    if (login->user || login->password)
        redis_link_send(link, RESP_WORDS(SLICE("AUTH"), user, slice_of(login->password)), NULL,
                        redis_link_expect_success, link);
}

void redis_link_divert(struct redis_link *link,
                       void (*pushed)(void *owner, const struct resp_push *push))
{
    link->pushed = pushed;
}

bool redis_link_was_heard(struct redis_link *link)
{
    bool heard = link->heard;
    link->heard = false;
    return heard;
}
