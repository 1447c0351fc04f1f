#include "tests/bench/generator/connection.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

enum {
    READ_BYTES = 192 * 1024, /* stays in the core's own cache */
    TLS_READ_AHEAD_BYTES = 64 * 1024
};

static int poller;
static SSL_CTX *tls_context;
static struct connection **connections;
static size_t connection_count;
static struct buffer scratch;

void connections_start(int epoll_fd)
{
    poller = epoll_fd;
    tls_context = SSL_CTX_new(TLS_client_method());
    /* One suite and one group, so that every server does the same work. The peer is not verified:
     * it is the runner's own child, with a throwaway certificate. */
    if (!tls_context || !SSL_CTX_set_min_proto_version(tls_context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(tls_context, "TLS_AES_128_GCM_SHA256") ||
        !SSL_CTX_set1_groups_list(tls_context, "X25519"))
        errx(1, "cannot set up TLS");
    SSL_CTX_set_mode(tls_context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(tls_context, 1);
    SSL_CTX_set_default_read_buffer_len(tls_context, TLS_READ_AHEAD_BYTES);
}

static void hang_up(struct connection *connection)
{
    SSL_free(connection->tls);
    connection->tls = NULL;
    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = -1;
}

void connections_stop(void)
{
    for (size_t i = 0; i < connection_count; i++) {
        hang_up(connections[i]);
        reader_free(&connections[i]->reader);
        buffer_free(&connections[i]->input);
        buffer_free(&connections[i]->output);
        buffer_free(&connections[i]->partial_body);
        buffer_free(&connections[i]->askers);
        free(connections[i]->ack);
        if (connections[i]->inflater)
            inflateEnd(connections[i]->inflater);
        free(connections[i]->inflater);
        free(connections[i]->request);
        free(connections[i]);
    }
    free(connections);
    buffer_free(&scratch);
    SSL_CTX_free(tls_context);
}

struct connection *connection_at(size_t number)
{
    if (number >= connection_count)
        errx(1, "there is no connection %zu", number);
    return connections[number];
}

static void watch(struct connection *connection, int operation)
{
    struct epoll_event event = {EPOLLIN | (connection->awaits_room ? EPOLLOUT : 0),
                                {.ptr = connection}};
    if (epoll_ctl(poller, operation, connection->fd, &event))
        err(1, "epoll_ctl");
}

static void dial(struct connection *connection)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0)
        err(1, "socket");
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
    /* A reset leaves no TIME_WAIT entry to slow the next load. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    struct sockaddr_in from = {.sin_family = AF_INET,
                               .sin_addr = {htonl(INADDR_LOOPBACK + connection->endpoint.source)}};
    struct sockaddr_in to = {.sin_family = AF_INET,
                             .sin_port = htons(connection->endpoint.port),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(fd, (struct sockaddr *)&from, sizeof from) ||
        (connect(fd, (struct sockaddr *)&to, sizeof to) && errno != EINPROGRESS))
        err(1, "cannot connect to port %u", connection->endpoint.port);

    connection->fd = fd;
    if (connection->endpoint.tls) {
        connection->tls = SSL_new(tls_context);
        if (!connection->tls || !SSL_set_fd(connection->tls, fd))
            errx(1, "cannot start TLS");
        SSL_set_connect_state(connection->tls);
    }
    connection->awaits_room = connection->in_body = connection->starts_over = false;
    connection->input.len = connection->output.len = connection->body_bytes = 0;
    watch(connection, EPOLL_CTL_ADD);
    buffer_add_text(&connection->output, connection->request);
    connection_flush(connection);
}

struct connection *connection_open_stream(const struct protocol *protocol, struct slice request)
{
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){
        .number = connection_count, .fd = -1, .protocol = protocol, .request = slice_dup(request)};
    connections = xrealloc(connections, (connection_count + 1) * sizeof(struct connection *));
    connections[connection_count++] = connection;
    return connection;
}

struct connection *connection_open(const struct protocol *protocol, struct endpoint endpoint,
                                   struct slice request)
{
    struct connection *connection = connection_open_stream(protocol, request);
    connection->endpoint = endpoint;
    dial(connection);
    return connection;
}

void connection_queue(struct connection *connection, struct slice message)
{
    if (connection->protocol->frame)
        connection->protocol->frame(connection, message);
    else
        buffer_add(&connection->output, message);
}

/* Handles a read or write that moved nothing. Returns whether it waits for room to write. */
static bool blocked(struct connection *connection, ssize_t result, bool writing)
{
    if (connection->tls) {
        int reason = SSL_get_error(connection->tls, (int)result);
        if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE)
            return reason == SSL_ERROR_WANT_WRITE;
    } else if (result < 0 && errno == EAGAIN) {
        return writing;
    }
    stats_fault("the server closed a %s connection", connection->protocol->name);
    hang_up(connection);
    return false;
}

void connection_flush(struct connection *connection)
{
    struct slice rest = buffer_slice(&connection->output);
    bool awaits_room = false;
    while (rest.len) {
        ssize_t sent = connection->tls ? SSL_write(connection->tls, rest.data, (int)rest.len)
                                       : send(connection->fd, rest.data, rest.len, 0);
        if (sent <= 0) {
            awaits_room = blocked(connection, sent, true);
            break;
        }
        rest = slice_skip(rest, (size_t)sent);
    }
    buffer_drop(&connection->output, connection->output.len - rest.len);
    if (connection->fd >= 0 && awaits_room != connection->awaits_room) {
        connection->awaits_room = awaits_room;
        watch(connection, EPOLL_CTL_MOD);
    }
}

/* Returns false if the socket may have more. */
static bool receive(struct connection *connection)
{
    scratch.len = 0;
    buffer_add(&scratch, buffer_slice(&connection->input));
    do {
        char *room = buffer_reserve(&scratch, READ_BYTES);
        ssize_t got = connection->tls ? SSL_read(connection->tls, room, READ_BYTES)
                                      : recv(connection->fd, room, READ_BYTES, 0);
        if (got <= 0) {
            blocked(connection, got, false);
            break;
        }
        scratch.len += (size_t)got;
        stats.bytes += (size_t)got;
    } while (connection->tls && SSL_has_pending(connection->tls));

    bool drained = scratch.len - connection->input.len < READ_BYTES;
    stats.now_us = clock_steady_us();
    struct slice rest = buffer_slice(&scratch);
    for (size_t used = 1; rest.len && used && !stats.fault;) {
        used = connection->protocol->parse(connection, rest);
        rest = slice_skip(rest, used);
    }
    connection->input.len = 0;
    buffer_add(&connection->input, rest);
    return drained;
}

bool connection_ready(struct connection *connection, uint32_t epoll_events)
{
    /* First, since a write is what drives a TLS handshake. */
    if (connection->output.len)
        connection_flush(connection);
    if (connection->fd < 0 || epoll_events == EPOLLOUT)
        return true;
    bool drained = receive(connection);
    if (connection->hangs_up) {
        hang_up(connection);
    } else if (connection->starts_over) {
        hang_up(connection);
        dial(connection);
    } else if (connection->output.len && connection->fd >= 0) {
        connection_flush(connection);
    }
    return drained;
}
