/* server/http/http2_stream.c: one HTTP/2 stream, as an exchange and then as a socket. */
#include "server/http/http2_state.h"
#include "server/net/socket_wait.h"
#include "server/net/tcp.h"

enum {
    STATUS_BYTES = 3
};

static size_t total_count;

static struct http2_stream *stream_of(struct socket *socket)
{
    return container_of(socket, struct http2_stream, socket);
}

size_t http2_streams_total(void)
{
    return total_count;
}

void http2_stream_note(struct http2_stream *stream)
{
    struct http2 *connection = stream->connection;
    if (!connection || list_linked(&stream->noted_link))
        return;
    list_append(&connection->noted, &stream->noted_link);
    task_defer(&connection->tell);
}

static void free_arrival(struct http2_arrival *arrival)
{
    if (!arrival)
        return;
    request_reader_clear(&arrival->reader);
    buffer_free(&arrival->authority);
    free(arrival);
}

static void free_stream(struct http2_stream *stream)
{
    list_remove(&stream->noted_link);
    socket_stop_waiting(&stream->socket);
    free(stream);
    total_count--;
}

static ssize_t measure_data(nghttp2_session *session, int32_t id, uint8_t *unused, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *owner)
{
    (void)session, (void)id, (void)unused, (void)owner;
    const struct http2_stream *stream = source->ptr;
    size_t ready = stream->unsent.bytes + stream->writing.len;
    bool ends = stream->socket.is_finishing && ready <= room;
    if (stream->socket.is_broken || (!ready && !ends))
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (ends ? NGHTTP2_DATA_FLAG_EOF : 0);
    return (ssize_t)(ready < room ? ready : room);
}

/* TCP's own limit on a stall does not see one that flow control causes. */
static void await_progress(struct socket *socket)
{
    if (net_options.stall_timeout_ms)
        socket_set_deadline(socket, net_options.stall_timeout_ms);
}

void http2_stream_send_data(struct http2_stream *stream, size_t len)
{
    struct socket *connection = stream->connection->socket;
    while (len && stream->unsent.bytes) {
        struct slice bytes = output_peek(&stream->unsent);
        bytes.len = bytes.len < len ? bytes.len : len;
        tcp_queue(connection, bytes);
        output_consume(&stream->unsent, bytes.len);
        len -= bytes.len;
    }
    tcp_queue(connection, (struct slice){stream->writing.data, len});
    stream->writing = slice_skip(stream->writing, len);
    if (stream->socket.is_blocked)
        http2_stream_note(stream);
}

/* Sends what it can of `bytes`, after what is unsent, and keeps the rest. */
static void push(struct http2_stream *stream, struct slice bytes, struct batch *batch)
{
    stream->writing = bytes;
    nghttp2_session_resume_data(stream->connection->session, stream->id);
    http2_send(stream->connection);
    if (!stream->socket.is_broken)
        output_add(&stream->unsent, stream->writing, batch);
    stream->writing = SLICE_NONE;
    if (stream->unsent.bytes && !stream->socket.is_blocked) {
        stream->socket.is_blocked = true;
        await_progress(&stream->socket);
    }
}

static void write_stream(struct socket *socket, struct slice bytes, struct batch *batch)
{
    push(stream_of(socket), bytes, batch);
}

static void finish_stream(struct socket *socket, uint64_t timeout_ms)
{
    push(stream_of(socket), SLICE_NONE, NULL);
    socket_set_deadline(socket, timeout_ms);
}

static bool is_whole_answer_sent(const struct http2_stream *stream)
{
    return nghttp2_session_get_stream_local_close(stream->connection->session, stream->id) == 1;
}

static void abort_stream(struct socket *socket)
{
    struct http2_stream *stream = stream_of(socket);
    /* A whole answer stands, though the rest of its request is not wanted. */
    nghttp2_submit_rst_stream(stream->connection->session, 0, stream->id,
                              is_whole_answer_sent(stream) ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
    output_clear(&stream->unsent);
    http2_stream_note(stream);
}

static void add_field(struct buffer *fields, struct slice name, struct slice value)
{
    nghttp2_nv field = {(uint8_t *)name.data, (uint8_t *)value.data, name.len, value.len, 0};
    buffer_add(fields, (struct slice){(const char *)&field, sizeof field});
}

/* nghttp2 copies the fields, and puts their names in lower case. */
static void submit_head(struct http2_stream *stream, const struct answer *answer)
{
    static struct buffer fields;
    char status[STATUS_BYTES] = {(char)('0' + answer->status / 100),
                                 (char)('0' + answer->status / 10 % 10),
                                 (char)('0' + answer->status % 10)};
    fields.len = 0;
    add_field(&fields, SLICE(":status"), (struct slice){status, sizeof status});
    for (struct slice rest = answer->headers; rest.len;) {
        struct slice value = slice_split(&rest, '\n');
        struct slice name = slice_split(&value, ':');
        add_field(&fields, name, slice_trim(value));
    }
    nghttp2_data_provider body = {{.ptr = stream}, measure_data};
    if (nghttp2_submit_response(stream->connection->session, stream->id, (void *)fields.data,
                                fields.len / sizeof(nghttp2_nv),
                                answer->is_stream || answer->body.len ? &body : NULL) != 0)
        socket_break(&stream->socket);
}

static void push_body(struct http2_stream *stream, const struct answer *answer)
{
    struct slice last = answer->body;
    if (answer->tail.shared.len) {
        /* Or the stream would end with the first part. */
        stream->socket.is_finishing = false;
        push(stream, answer->body, NULL);
        push(stream, answer->tail.shared, answer->tail.batch);
        stream->socket.is_finishing = true;
        last = answer->tail.rest;
    }
    push(stream, last, NULL);
}

static struct socket *send_answer(struct exchange *exchange, const struct answer *answer)
{
    struct http2_stream *stream = container_of(exchange, struct http2_stream, exchange);
    stream->has_exchange = false;
    if (exchange->is_gone) {
        free_stream(stream);
        return NULL;
    }
    stream->socket.is_finishing = !answer->is_stream;
    if (!stream->socket.is_broken) {
        stream->has_answered = true;
        submit_head(stream, answer);
        push_body(stream, answer);
    }
    /* It was refused and the client is still sending, or its head waits for the connection. */
    if (!answer->is_stream && !stream->socket.is_broken && !stream->socket.wait) {
        if (is_whole_answer_sent(stream))
            socket_set_deadline(&stream->socket, CLOSE_TIMEOUT_MS);
        else
            await_progress(&stream->socket);
    }
    return answer->is_stream ? &stream->socket : NULL;
}

static void start_request(struct http2_stream *stream)
{
    struct http2_arrival *arrival = stream->arrival;
    stream->arrival = NULL;
    stream->has_exchange = true;
    socket_take(&stream->socket, NULL, NULL);
    request_reader_dispatch(&arrival->reader, &stream->exchange);
    free_arrival(arrival);
}

static void on_arrival_expired(void *owner, bool is_for_room)
{
    struct http2_stream *stream = owner;
    request_reader_expire(&stream->arrival->reader, is_for_room);
    start_request(stream);
}

static void await_request(struct http2_stream *stream)
{
    static const struct socket_handler handler = {.expired = on_arrival_expired};
    if (stream->socket.handler)
        return;
    socket_take(&stream->socket, &handler, stream);
    socket_set_deadline(&stream->socket, net_options.handshake_timeout_ms);
    socket_set_arriving(&stream->socket);
}

static void end_stream(struct http2_stream *stream)
{
    socket_dismiss_owner(&stream->socket);
    if (!stream->is_closed)
        return;
    if (stream->connection)
        stream->connection->stream_count--;
    stream->connection = NULL;
    list_remove(&stream->link);
    output_clear(&stream->unsent);
    free_arrival(stream->arrival);
    if (stream->has_exchange)
        exchange_abandon(&stream->exchange);
    else
        free_stream(stream);
}

void http2_stream_tell(struct http2_stream *stream)
{
    struct socket *socket = &stream->socket;
    if (socket->is_broken) {
        end_stream(stream);
    } else if (stream->arrival) {
        if (stream->arrival->is_whole || stream->arrival->reader.refusal)
            start_request(stream);
        else
            await_request(stream);
    } else if (stream->unsent.bytes) {
        await_progress(socket);
    } else if (socket->is_blocked) {
        socket->is_blocked = false;
        if (!socket->is_finishing)
            socket_stop_waiting(socket);
        socket_notify_writable(socket);
    }
}

struct http2_stream *http2_stream_new(struct http2 *connection, int32_t id)
{
    static const struct socket_ops ops = {write_stream, finish_stream, abort_stream};
    struct http2_stream *stream = xmalloc(sizeof *stream);
    *stream = (struct http2_stream){
        .socket = {.ops = &ops, .fd = connection->socket->fd, .is_multiplexed = true},
        .exchange.send = send_answer,
        .connection = connection,
        .arrival = xmalloc(sizeof *stream->arrival),
        .unsent.socket = &stream->socket,
        .id = id};
    *stream->arrival = (struct http2_arrival){.reader.service = connection->service};
    list_append(&connection->streams, &stream->link);
    connection->stream_count++;
    total_count++;
    http2_stream_note(stream);
    return stream;
}
