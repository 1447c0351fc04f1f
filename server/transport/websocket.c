/* server/transport/websocket.c: a connection over a WebSocket, one message a text frame. */
#include "server/net/websocket.h"
#include "server/client/admission.h"
#include "server/client/stream.h"
#include "server/pusher/commands.h"
#include "server/pusher/handshake.h"
#include "server/transport/transports.h"

static void frame_message(struct buffer *out, struct slice message)
{
    websocket_add_frame(out, WEBSOCKET_TEXT, message);
}

static void deflate_first(struct buffer *out, struct slice message)
{
    websocket_add_deflated_frame(out, WEBSOCKET_TEXT, message, false);
}

static void deflate_next(struct buffer *out, struct slice message)
{
    websocket_add_deflated_frame(out, WEBSOCKET_TEXT, message, true);
}

static bool flush(struct connection *connection)
{
    static const struct chained_framing chained = {deflate_first, deflate_next};
    static const struct chained_framing alone = {deflate_first, deflate_first};
    static const struct gather gathers[] = {
        [WEBSOCKET_UNCOMPRESSED] = {.framing = frame_message, .max_bytes = SOCKET_WRITE_BYTES},
        [WEBSOCKET_SMALL_WINDOW] = {.framing = frame_message, .max_bytes = SOCKET_WRITE_BYTES},
        [WEBSOCKET_DEFLATE_ALONE] = {.framing = frame_message,
                                     .chained = &alone,
                                     .max_bytes = SOCKET_WRITE_BYTES},
        [WEBSOCKET_DEFLATE_CHAINED] = {.framing = frame_message,
                                       .chained = &chained,
                                       .max_bytes = SOCKET_WRITE_BYTES},
    };
    struct stream *stream = stream_of(connection);
    return stream_flush(stream, &gathers[websocket_compression(stream->socket)]);
}

void websocket_refuse(struct socket *socket, int code, const char *reason)
{
    socket_write_error(socket, frame_message, code, reason);
    websocket_close(socket, code, reason);
}

static void end(void *owner)
{
    struct stream *stream = owner;
    connection_release(&stream->connection);
    free(stream);
}

static void close_with(struct connection *connection, int code, const char *reason)
{
    struct stream *stream = stream_of(connection);
    stream_drain(stream);
    websocket_refuse(stream->socket, code, reason);
    end(stream);
}

static void heartbeat(struct connection *connection)
{
    struct socket *socket = stream_of(connection)->socket;
    uint64_t timeout_ms = server_settings->activity_timeout_ms + server_settings->heartbeat_ms;
    /* lws answers a client's ping frames without saying so, but the kernel has seen them. */
    if (!websocket_take_sign_of_life(socket) && socket_silence_ms(socket) > timeout_ms) {
        connection_close(connection, CLOSE_SILENT, "the client has answered no ping");
        return;
    }
    if (!socket_is_blocked(socket))
        websocket_ping(socket);
}

static void on_message(void *owner, struct slice message)
{
    struct stream *stream = owner;
    command_receive(&stream->connection, message);
}

static void on_input_ended(void *owner)
{
    stream_drain(owner);
}

static const struct transport transport = {
    .name = "websocket",
    .gauge = METRIC_CONNECTIONS_WEBSOCKET,
    .flush = flush,
    .close = close_with,
    .room = stream_room,
    .heartbeat = heartbeat,
};

static const struct socket_handler handler = {.received = on_message,
                                              .writable = stream_on_writable,
                                              .closed = end,
                                              .input_ended = on_input_ended};

void websocket_serve(struct app *app, struct socket *socket, const struct request *request)
{
    int code = 0;
    uint64_t address = handshake_address_key(request);
    const char *refusal = handshake_problem(request, &code);
    if (!refusal) {
        refusal = admission_refusal(app, address);
        code = CLOSE_OVERLOADED;
    }
    if (refusal) {
        websocket_refuse(socket, code, refusal);
        return;
    }
    struct stream *stream = xmalloc(sizeof *stream);
    stream->socket = socket;
    connection_init(&stream->connection, &transport, app, address);
    socket_take(socket, &handler, stream);
    handshake_start(&stream->connection, request, NULL);
}
