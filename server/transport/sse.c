/* server/transport/sse.c: a connection as a stream of server-sent events. */
#include "base/crypto.h"
#include "server/client/stream.h"
#include "server/transport/http_handshake.h"
#include "server/transport/send.h"
#include "server/transport/transports.h"

enum {
    RETRY_MS = 1000
};

struct sse {
    struct stream stream;
    struct exchange *exchange; /* until it is answered */
    struct positions positions;
    struct relay_target target;
    char token[TOKEN_BYTES];
};

static struct sse *sse_of(const struct connection *connection)
{
    return container_of(connection, struct sse, stream.connection);
}

static struct slice token(const struct connection *connection)
{
    return (struct slice){sse_of(connection)->token, TOKEN_BYTES};
}

static void frame_message(struct buffer *out, struct slice message)
{
    buffer_add(out, SLICE("data: "));
    buffer_add(out, message);
    buffer_add(out, SLICE("\n\n"));
}

/* A stream is never picked up again, so its cursor needs no token. */
static void add_id(struct buffer *out, const struct sse *sse)
{
    buffer_add(out, SLICE("id: "));
    cursor_add(out, &(struct cursor){.token = SLICE("sse"),
                                     .positions = positions_slice(&sse->positions)});
    buffer_add_char(out, '\n');
}

/* A stream can break between any two events, so each stored one brings a whole cursor. */
static void before_position(void *context, struct buffer *out, uint64_t channel_key,
                            uint64_t position)
{
    struct sse *sse = context;
    positions_advance(&sse->positions, channel_key, position);
    add_id(out, sse);
}

static bool flush(struct connection *connection)
{
    struct sse *sse = sse_of(connection);
    return stream_flush(&sse->stream, &(struct gather){.framing = frame_message,
                                                       .max_bytes = SOCKET_WRITE_BYTES,
                                                       .before_position = before_position,
                                                       .context = sse});
}

static void subscribed(struct connection *connection, struct slice channel, uint64_t position)
{
    positions_track(&sse_of(connection)->positions, channel_key(channel), position);
}

static void heartbeat(struct connection *connection)
{
    struct socket *socket = stream_of(connection)->socket;
    if (!socket_is_blocked(socket))
        socket_write(socket, SLICE(":\n\n"));
}

static void end(void *owner)
{
    struct sse *sse = owner;
    relay_unregister(sse->stream.connection.app->relay, &sse->target);
    connection_release(&sse->stream.connection);
    free(sse->positions.text);
    free(sse);
}

static void send_close_message(struct socket *socket, int code, const char *reason)
{
    socket_write_error(socket, frame_message, code, reason);
    socket_finish(socket, CLOSE_TIMEOUT_MS, true);
}

static void close_with(struct connection *connection, int code, const char *reason)
{
    struct stream *stream = stream_of(connection);
    stream_drain(stream);
    send_close_message(stream->socket, code, reason);
    end(stream);
}

/* Its first lines become part of the first event. `sse` may be NULL. */
static struct socket *start_stream(struct exchange *exchange, const struct sse *sse)
{
    struct buffer lines = {0};
    /* Jitter, so that a crowd that was cut off together does not return together. */
    buffer_add(&lines, SLICE("retry: "));
    buffer_add_u64(&lines, RETRY_MS / 2 + crypto_random_below(RETRY_MS));
    buffer_add_char(&lines, '\n');
    if (sse)
        add_id(&lines, sse);
    struct socket *socket =
        exchange_stream(exchange, &(struct response){.status = 200,
                                                     .content_type = "text/event-stream",
                                                     .body = buffer_slice(&lines)});
    buffer_free(&lines);
    return socket;
}

void sse_refuse(struct exchange *exchange, int status, const char *reason)
{
    if (status != 503 || exchange_is_gone(exchange))
        exchange_fail(exchange, status, reason);
    else
        send_close_message(start_stream(exchange, NULL), CLOSE_OVERLOADED, reason);
}

static void refuse(struct connection *connection, int status, const char *reason)
{
    struct sse *sse = sse_of(connection);
    sse_refuse(sse->exchange, status, reason);
    end(sse);
}

static void opened(struct connection *connection)
{
    static const struct socket_handler handler = {.writable = stream_on_writable, .closed = end};
    struct sse *sse = sse_of(connection);
    sse->stream.socket = start_stream(sse->exchange, sse);
    sse->exchange = NULL;
    socket_take(sse->stream.socket, &handler, sse);
    subscriber_resume(&connection->subscriber);
}

static void on_session_request(struct relay_target *target, struct session_request *session_request,
                               const struct request_args *request)
{
    if (request->kind == REQUEST_SEND)
        send_deliver(&container_of(target, struct sse, target)->stream.connection, session_request,
                     request->body);
    else
        session_request_answer(session_request, REQUEST_GONE, SLICE_NONE);
}

static void evict(struct relay_target *target)
{
    connection_close(&container_of(target, struct sse, target)->stream.connection, CLOSE_RECONNECT,
                     "the server is shutting down");
}

static const struct transport transport = {
    .name = "sse",
    .gauge = METRIC_CONNECTIONS_SSE,
    .flush = flush,
    .close = close_with,
    .subscribed = subscribed,
    .room = stream_room,
    .heartbeat = heartbeat,
    .token = token,
    .opened = opened,
    .refuse = refuse,
};

void sse_serve(struct app *app, struct exchange *exchange)
{
    struct cursor cursor;
    if (!http_handshake_check(exchange, &cursor))
        return;
    uint64_t address = handshake_address_key(exchange_request(exchange));
    const char *obstacle = http_handshake_obstacle(app, address);
    if (obstacle) {
        sse_refuse(exchange, 503, obstacle);
        return;
    }
    static const struct relay_target_ops relay_target_ops = {on_session_request, evict};
    struct sse *sse = xmalloc(sizeof *sse);
    *sse = (struct sse){.exchange = exchange};
    struct connection *connection = &sse->stream.connection;
    connection_init(connection, &transport, app, address);
    relay_make_token(app->relay, sse->token);
    relay_register(app->relay, &sse->target, &relay_target_ops, token(connection));
    exchange_watch(exchange, http_handshake_abandon, connection);
    handshake_start(connection, exchange_request(exchange), cursor.token.data ? &cursor : NULL);
}
