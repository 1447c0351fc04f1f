/* server/transport/xhr.c: one request of pusher-js's xhr_streaming or xhr_polling, on whichever
 * worker it lands. A stream is a series of reads whose answers share one response. */
#include <stdio.h>

#include "base/rawjson.h"
#include "base/utf8.h"
#include "server/net/socket.h"
#include "server/net/socket_wait.h"
#include "server/transport/http_handshake.h"
#include "server/transport/send.h"
#include "server/transport/transports.h"
#include "server/transport/xhr_session.h"

enum {
    /* Past this, pusher-js drops the response, and whatever follows in it, and asks again. */
    ROLLOVER_BYTES = 262144,
    MIN_SESSION_BYTES = 8,
};

#define CONTENT_TYPE "application/javascript; charset=UTF-8"

struct reader {
    struct session_request session_request;
    struct app *app;
    struct exchange *exchange; /* until the response starts */
    struct socket *socket;     /* from then on, for a stream */
    uint64_t serial;
    size_t sent_bytes;
    bool is_stream;
    bool is_requesting;
    char key[MAX_KEY_BYTES + 1];
};

/* What the kernel does not take of a read is copied, so a stream reads a write's worth at a time,
 * unless each read is a trip through the broker. */
static struct request_args next_read(const struct reader *reader)
{
    struct slice key = slice_of(reader->key);
    size_t limit = ROLLOVER_BYTES - reader->sent_bytes;
    if (reader->is_stream && limit > SOCKET_WRITE_BYTES &&
        relay_has_target(reader->app->relay, key))
        limit = SOCKET_WRITE_BYTES;
    return (struct request_args){REQUEST_XHR_READ, key, reader->serial, limit, SLICE_NONE};
}

static void read_on(void *owner)
{
    struct reader *reader = owner;
    if (reader->is_requesting || reader->sent_bytes > ROLLOVER_BYTES ||
        (reader->socket && socket_is_blocked(reader->socket)))
        return;
    /* A stalled stream can become writable after the worker has left the cluster. */
    if (!reader->app->relay)
        return;
    reader->is_requesting = true;
    struct request_args read = next_read(reader);
    relay_request(reader->app->relay, &reader->session_request, &read,
                  server_settings->heartbeat_ms);
}

static void on_client_gone(void *owner)
{
    struct reader *reader = owner;
    reader->socket = NULL;
    if (reader->is_requesting)
        relay_abandon(&reader->session_request);
    else
        free(reader);
}

static void write_stream(struct reader *reader, struct slice frames, bool is_last)
{
    static const struct socket_handler handler = {.writable = read_on, .closed = on_client_gone};
    if (reader->exchange) {
        reader->socket = exchange_stream(
            reader->exchange,
            &(struct response){.status = 200, .content_type = CONTENT_TYPE, .body = frames});
        reader->exchange = NULL;
    } else if (reader->socket) {
        socket_write(reader->socket, frames);
    }
    struct socket *socket = reader->socket;
    if (!socket || is_last) {
        if (socket)
            socket_finish(socket, CLOSE_TIMEOUT_MS, true);
        free(reader);
        return;
    }
    socket_take(socket, &handler, reader);
    reader->sent_bytes += frames.len;
    /* Ending a stream counts against streaming, so the client is left to roll over. */
    if (reader->sent_bytes > ROLLOVER_BYTES)
        socket_set_deadline(socket, server_settings->poll_grace_ms);
    read_on(reader);
}

static void write_frames(struct reader *reader, struct slice frames, bool is_last)
{
    reader->is_requesting = false;
    if (reader->is_stream) {
        write_stream(reader, frames, is_last);
        return;
    }
    exchange_respond(
        reader->exchange,
        &(struct response){.status = 200, .content_type = CONTENT_TYPE, .body = frames});
    free(reader);
}

static void write_close_message(struct reader *reader, int code, const char *reason)
{
    struct buffer frames = {0};
    if (reader->exchange)
        buffer_add(&frames, SLICE(XHR_OPEN_FRAME));
    xhr_add_close_message(&frames, code, reason);
    write_frames(reader, buffer_slice(&frames), true);
    buffer_free(&frames);
}

/* A client whose connection was lost gets a second open frame, on which it reconnects. */
static void open_session(struct reader *reader)
{
    const struct request *request = exchange_request(reader->exchange);
    struct request_args read = next_read(reader);
    int code = 0;
    const char *refusal = handshake_problem(request, &code);
    if (!refusal) {
        code = CLOSE_OVERLOADED;
        refusal = relay_has_target(reader->app->relay, read.key)
                      ? "that session's id is in use"
                      : http_handshake_obstacle(reader->app, handshake_address_key(request));
    }
    if (refusal)
        write_close_message(reader, code, refusal);
    else
        xhr_session_open(reader->app, request, &reader->session_request, &read);
}

static void on_answered(struct session_request *session_request, enum request_outcome outcome,
                        struct slice body)
{
    struct reader *reader = container_of(session_request, struct reader, session_request);
    if (outcome == REQUEST_ANSWERED || outcome == REQUEST_LAST_ANSWER)
        write_frames(reader, body, outcome == REQUEST_LAST_ANSWER);
    else if (outcome == REQUEST_GONE && reader->exchange && !exchange_is_gone(reader->exchange) &&
             exchange_request(reader->exchange))
        open_session(reader);
    else
        write_close_message(reader, CLOSE_OVERLOADED, "the connection was lost");
}

static void on_parked(struct session_request *session_request)
{
    struct exchange *exchange =
        container_of(session_request, struct reader, session_request)->exchange;
    if (exchange)
        exchange_drop_request(exchange);
}

static void start_reading(struct app *app, struct exchange *exchange, const char *key,
                          uint64_t serial, bool is_stream)
{
    struct reader *reader = xmalloc(sizeof *reader);
    *reader = (struct reader){.session_request = {.answered = on_answered, .parked = on_parked},
                              .app = app,
                              .exchange = exchange,
                              .serial = serial,
                              .is_stream = is_stream};
    snprintf(reader->key, sizeof reader->key, "%s", key);
    exchange_watch(exchange, on_client_gone, reader);
    read_on(reader);
}

static void take_send(struct app *app, struct exchange *exchange, const char *key, uint64_t serial)
{
    struct slice body = exchange_request(exchange)->body;
    struct slice messages = rawjson_parse(body);
    if (!utf8_valid(body))
        exchange_fail(exchange, 400, "the body is not valid UTF-8");
    else if (!rawjson_is_array(messages))
        exchange_fail(exchange, 400, "the body is not a JSON array of messages");
    else
        send_up(app, exchange,
                &(struct request_args){REQUEST_XHR_SEND, slice_of(key), serial, 0, messages});
}

void xhr_serve(struct app *app, struct exchange *exchange, struct slice path)
{
    struct slice server = slice_split(&path, '/');
    struct slice session = slice_split(&path, '/');
    if (!is_url_safe(server) || !is_url_safe(session) || session.len < MIN_SESSION_BYTES ||
        server.len + session.len >= MAX_KEY_BYTES) {
        exchange_fail(exchange, 400, "the path does not name a session as pusher-js would");
        return;
    }
    char key[MAX_KEY_BYTES + 1];
    snprintf(key, sizeof key, "%.*s.%.*s", SLICE_ARGS(server), SLICE_ARGS(session));
    uint64_t serial = 0;
    slice_to_u64(request_arg(exchange_request(exchange), "n"), &serial);

    if (slice_is(path, "xhr_send"))
        take_send(app, exchange, key, serial);
    else if (slice_is(path, "xhr") || slice_is(path, "xhr_streaming"))
        start_reading(app, exchange, key, serial, slice_is(path, "xhr_streaming"));
    else
        exchange_fail(exchange, 404, "only xhr, xhr_streaming and xhr_send are supported");
}
