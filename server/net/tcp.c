#include "server/net/tcp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "server/net/lws.h"
#include "server/net/output.h"
#include "server/net/paced_reads.h"
#include "server/net/poller.h"
#include "server/net/socket_wait.h"
#include "server/net/tls_stream.h"

enum {
    BULK_BYTES = 8 * 1024,
    READ_BYTES = 64 * 1024,
    FREEING_SLICE_US = 4000, /* of a turn, when a crowd leaves */
};

struct tcp_unsent {
    struct output records; /* encrypted already, so they go first */
    struct output bytes;
    struct task flush;
    bool has_waited;
};

static size_t open_count;
static struct buffer broken; /* pointers to the sockets that are to be freed */

static void free_broken(struct task *task)
{
    static size_t at;
    uint64_t deadline_us = clock_steady_us() + FREEING_SLICE_US;
    /* A handler may break more. */
    while (at < broken.len) {
        struct tcp_socket *tcp;
        memcpy(&tcp, broken.data + at, sizeof tcp);
        at += sizeof tcp;
        socket_dismiss_owner(&tcp->socket);
        if (tcp->is_adopted)
            lws_engine_release(tcp);
        else
            close(tcp->socket.fd);
        free(tcp->unsent);
        free(tcp);
        metric_set(METRIC_SOCKETS, (int64_t)--open_count);
        if (clock_steady_us() > deadline_us) {
            task_yield(task);
            return;
        }
    }
    at = 0;
    buffer_free(&broken);
}

static struct task free_task = {.run = free_broken};

static void retire(struct tcp_socket *tcp)
{
    poller_remove(tcp->socket.fd);
    if (tcp->unsent) {
        output_clear(&tcp->unsent->records);
        output_clear(&tcp->unsent->bytes);
        task_cancel(&tcp->unsent->flush);
    }
    buffer_add(&broken, (struct slice){(const char *)&tcp, sizeof tcp});
    task_defer(&free_task);
}

void tcp_close(struct tcp_socket *tcp)
{
    if (tcp->socket.is_broken)
        return;
    socket_stop_waiting(&tcp->socket);
    tcp->socket.is_broken = true;
    retire(tcp);
}

static size_t unsent_in_kernel(const struct socket *socket)
{
    int unsent = 0;
    ioctl(socket->fd, SIOCOUTQNSD, &unsent);
    return (size_t)unsent;
}

static void abort_tcp(struct socket *socket)
{
    /* Without a reset, the kernel would go on holding bytes for a peer that does not read. */
    if (unsent_in_kernel(socket))
        setsockopt(socket->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    retire(tcp_of(socket));
}

static void update_watch(struct tcp_socket *tcp)
{
    bool is_reading = !tcp->is_paused && !tcp->has_input_ended && !tcp->awaits_read;
    uint8_t wanted = (is_reading ? EPOLLIN : 0) | (tcp->is_full ? EPOLLOUT : 0);
    if (wanted != tcp->watched && !tcp->socket.is_broken)
        poller_change(tcp->socket.fd, wanted);
    tcp->watched = wanted;
}

void tcp_pause(struct socket *socket, bool is_paused)
{
    tcp_of(socket)->is_paused = is_paused;
    update_watch(tcp_of(socket));
}

void tcp_await_room(struct tcp_socket *tcp)
{
    tcp->is_full = tcp->socket.is_blocked = true;
    update_watch(tcp);
}

/* How many of `len` bytes are dealt with, by the result of sending them: on a failure, all. */
static size_t count_sent(struct tcp_socket *tcp, ssize_t sent, size_t len)
{
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        socket_break(&tcp->socket);
        return len;
    }
    if (sent < (ssize_t)len)
        tcp_await_room(tcp);
    return sent < 0 ? 0 : (size_t)sent;
}

static size_t send_some(struct tcp_socket *tcp, struct slice bytes)
{
    if (tcp->is_full)
        return 0;
    return count_sent(tcp, send(tcp->socket.fd, bytes.data, bytes.len, MSG_NOSIGNAL), bytes.len);
}

static size_t send_parts(struct tcp_socket *tcp, const struct write_part parts[WRITE_PARTS])
{
    struct iovec vectors[WRITE_PARTS];
    size_t len = 0;
    for (size_t i = 0; i < WRITE_PARTS; i++) {
        vectors[i] = (struct iovec){(void *)parts[i].bytes.data, parts[i].bytes.len};
        len += parts[i].bytes.len;
    }
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = WRITE_PARTS};
    return count_sent(tcp, sendmsg(tcp->socket.fd, &message, MSG_NOSIGNAL), len);
}

static void on_flush_due(struct task *task);

static struct tcp_unsent *unsent_of(struct tcp_socket *tcp)
{
    if (!tcp->unsent) {
        tcp->unsent = xmalloc(sizeof *tcp->unsent);
        *tcp->unsent = (struct tcp_unsent){.records.socket = &tcp->socket,
                                           .bytes.socket = &tcp->socket,
                                           .flush.run = on_flush_due};
    }
    return tcp->unsent;
}

void tcp_send_records(struct tcp_socket *tcp, struct slice records)
{
    if (tcp->socket.is_broken)
        return;
    records = slice_skip(records, send_some(tcp, records));
    if (records.len)
        output_add(&unsent_of(tcp)->records, records, NULL);
}

/* The same as send_some(), through TLS if there is any. */
static size_t transmit(struct tcp_socket *tcp, struct slice bytes)
{
    if (!tcp->is_tls)
        return send_some(tcp, bytes);
    if (!tls_stream_is_established(tcp)) {
        tcp->socket.is_blocked = true;
        return 0;
    }
    size_t done = 0;
    while (done < bytes.len && !tcp->is_full) {
        done += tls_stream_write(tcp, slice_skip(bytes, done));
        if (tcp->socket.is_broken)
            return bytes.len;
    }
    return done;
}

/* False if any is left, or the socket broke. */
static bool drain(struct tcp_socket *tcp, struct output *output,
                  size_t (*put)(struct tcp_socket *tcp, struct slice bytes))
{
    for (size_t sent = 1; output->bytes && sent;) {
        sent = put(tcp, output_peek(output));
        output_consume(output, sent);
    }
    return !output->bytes && !tcp->socket.is_broken;
}

static void flush(struct tcp_socket *tcp)
{
    struct tcp_unsent *unsent = tcp->unsent;
    if (unsent && drain(tcp, &unsent->records, send_some) && drain(tcp, &unsent->bytes, transmit) &&
        !unsent->records.bytes) {
        task_cancel(&unsent->flush);
        free(unsent);
        tcp->unsent = NULL;
    }
}

/* Closing outright with input unread would reset the connection and destroy the last words. */
static void end_output_if_due(struct tcp_socket *tcp)
{
    struct socket *socket = &tcp->socket;
    if (!socket->must_send_fin || socket_is_blocked(socket))
        return;
    if (tcp->is_tls)
        tls_stream_send_close(tcp);
    if (socket->is_blocked)
        return;
    socket->must_send_fin = false;
    if (tcp->has_input_ended)
        tcp_close(tcp);
    else if (!socket->is_broken)
        shutdown(socket->fd, SHUT_WR);
}

static void on_flush_due(struct task *task)
{
    struct tcp_unsent *unsent = container_of(task, struct tcp_unsent, flush);
    /* It goes behind the tasks that the same work has started, which may have more to write. */
    unsent->has_waited = !unsent->has_waited;
    if (unsent->has_waited)
        task_defer(task);
    else
        flush(tcp_of(unsent->bytes.socket));
}

static void write_tcp(struct socket *socket, struct slice bytes, struct batch *batch)
{
    struct tcp_socket *tcp = tcp_of(socket);
    bool has_earlier = tcp->unsent != NULL;
    if (!has_earlier)
        bytes = slice_skip(bytes, transmit(tcp, bytes));
    if (bytes.len)
        output_add(&unsent_of(tcp)->bytes, bytes, batch);
    if (has_earlier)
        flush(tcp);
}

void tcp_write_parts(struct socket *socket, const struct write_part parts[WRITE_PARTS])
{
    struct tcp_socket *tcp = tcp_of(socket);
    bool can_send = !tcp->is_tls && !tcp->unsent && !socket_is_blocked(socket);
    size_t sent = can_send ? send_parts(tcp, parts) : 0;
    for (size_t i = 0; i < WRITE_PARTS; i++) {
        size_t done = sent < parts[i].bytes.len ? sent : parts[i].bytes.len;
        sent -= done;
        if (done < parts[i].bytes.len)
            socket_write_shared(socket, slice_skip(parts[i].bytes, done), parts[i].batch);
    }
}

void tcp_queue(struct socket *socket, struct slice bytes)
{
    if (socket->is_broken)
        return;
    struct tcp_unsent *unsent = unsent_of(tcp_of(socket));
    output_add(&unsent->bytes, bytes, NULL);
    task_defer(&unsent->flush);
    if (unsent->bytes.bytes >= SOCKET_WRITE_BYTES)
        flush(tcp_of(socket));
}

static void finish_tcp(struct socket *socket, uint64_t timeout_ms)
{
    socket_set_idle(socket);
    socket_set_deadline(socket, timeout_ms);
    tcp_pause(socket, false);
    flush(tcp_of(socket));
    end_output_if_due(tcp_of(socket));
}

static void on_writable(struct tcp_socket *tcp)
{
    struct socket *socket = &tcp->socket;
    tcp->is_full = socket->is_blocked = false;
    if (tcp->is_websocket)
        lws_engine_flush(tcp);
    flush(tcp);
    if (tcp->is_lws_owed_turn)
        lws_engine_give_turn(tcp);
    update_watch(tcp);
    end_output_if_due(tcp);
    socket_notify_writable(socket);
}

static void on_input_ended(struct tcp_socket *tcp)
{
    struct socket *socket = &tcp->socket;
    tcp->has_input_ended = true;
    if (socket->handler && socket->handler->input_ended)
        socket->handler->input_ended(socket->owner);
    else if (!socket->is_finishing)
        socket_break(socket);
    else if (!socket->must_send_fin)
        tcp_close(tcp);
    update_watch(tcp);
}

static void deliver(struct socket *socket, struct slice bytes)
{
    if (!bytes.len || socket->is_finishing || socket->is_broken)
        return;
    if (socket->handler && socket->handler->received)
        socket->handler->received(socket->owner, bytes);
    else
        socket_break(socket);
}

/* Both say whether the input has ended. */
static bool read_plain(struct tcp_socket *tcp)
{
    static char input[READ_BYTES];
    ssize_t got = recv(tcp->socket.fd, input, sizeof input, 0);
    tcp->sends_in_bulk = got >= BULK_BYTES;
    if (got > 0)
        deliver(&tcp->socket, (struct slice){input, (size_t)got});
    else if (got < 0 && errno != EAGAIN && errno != EINTR)
        tcp_close(tcp);
    return !got;
}

static bool read_tls(struct tcp_socket *tcp)
{
    struct socket *socket = &tcp->socket;
    bool has_ended = false;
    for (size_t total = 0; total < READ_BYTES; total += TLS_RECORD_BYTES) {
        struct slice bytes = tls_stream_peek(tcp, &has_ended);
        tcp->sends_in_bulk = total + bytes.len >= BULK_BYTES;
        /* What was written before the handshake ended. */
        if (socket->is_blocked && !tcp->is_full && !socket->is_broken &&
            tls_stream_is_established(tcp))
            on_writable(tcp);
        deliver(socket, bytes);
        tls_stream_consume(tcp, 0);
        if (bytes.len < TLS_RECORD_BYTES || socket->is_broken || tcp->is_paused ||
            tcp->is_websocket)
            break;
    }
    return has_ended;
}

static void read_socket(struct tcp_socket *tcp)
{
    tcp->has_been_read = true;
    if (tcp->is_websocket && !tcp->has_failed)
        lws_engine_read(tcp);
    else if ((tcp->is_tls ? read_tls(tcp) : read_plain(tcp)) && !tcp->socket.is_broken)
        on_input_ended(tcp);
    if (tcp->sends_in_bulk)
        paced_reads_count_bulk();
}

static void start_paced_read(int fd)
{
    struct tcp_socket *tcp = poller_item(fd);
    if (!tcp || !tcp->awaits_read)
        return;
    tcp->awaits_read = false;
    update_watch(tcp);
    if (tcp->watched & EPOLLIN)
        read_socket(tcp);
}

static void on_ready(void *item, uint32_t events)
{
    struct tcp_socket *tcp = item;
    if (events & EPOLLOUT && tcp->is_full)
        on_writable(tcp);
    if (tcp->socket.is_broken)
        return;
    if (!(events & tcp->watched & EPOLLIN)) {
        /* What a client sent in bulk before it went is still read. */
        if (events & (EPOLLERR | EPOLLHUP) && !(tcp->awaits_read && tcp->has_been_read))
            tcp_close(tcp);
    } else if ((tcp->has_been_read && !tcp->sends_in_bulk) ||
               paced_read_may_start(tcp->socket.fd, !tcp->has_been_read && !tcp->is_tls)) {
        read_socket(tcp);
    } else {
        tcp->awaits_read = true;
        update_watch(tcp);
    }
}

struct tcp_socket *tcp_new(int fd)
{
    static const struct socket_ops ops = {write_tcp, finish_tcp, abort_tcp};
    struct tcp_socket *tcp = xmalloc(sizeof *tcp);
    *tcp = (struct tcp_socket){.socket = {.ops = &ops, .fd = fd}, .watched = EPOLLIN};
    metric_set(METRIC_SOCKETS, (int64_t)++open_count);
    if (!poller_add(fd, tcp->watched, tcp)) {
        log_warn("closed a new socket: cannot watch it: %s", strerror(errno));
        tcp_close(tcp);
    }
    return tcp;
}

size_t tcp_unsent_bytes(const struct socket *socket)
{
    const struct tcp_unsent *unsent = tcp_of(socket)->unsent;
    return unsent_in_kernel(socket) + (unsent ? unsent->records.bytes + unsent->bytes.bytes : 0);
}

bool tcp_has_chosen_http2(const struct socket *socket)
{
    return tcp_of(socket)->is_tls && tls_stream_has_chosen_http2(tcp_of(socket));
}

bool tcp_open(struct error *error)
{
    paced_reads_open(start_paced_read);
    return poller_open(on_ready, error);
}

static void break_item(void *item)
{
    struct tcp_socket *tcp = item;
    flush(tcp);
    socket_break(&tcp->socket);
}

void tcp_close_all(void)
{
    paced_reads_close();
    poller_each(break_item);
    while (broken.len)
        free_broken(&free_task);
    task_cancel(&free_task);
    poller_close();
}

size_t tcp_count(void)
{
    return open_count;
}
