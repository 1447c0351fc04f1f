#include "server/http/http2.h"

#include <stdio.h>

#include "base/incident.h"
#include "server/http/http2_state.h"
#include "server/http/keep_alive.h"
#include "server/net/socket_wait.h"
#include "server/net/tcp.h"

enum {
    MAX_STREAMS = 1000,
    MAX_WORKER_STREAMS = 500000,
    /* For requests' bodies, which have limits of their own. */
    STREAM_WINDOW_BYTES = 1024 * 1024,
    CONNECTION_WINDOW_BYTES = 16 * 1024 * 1024,
    /* A proxy resets a stream for each client that leaves. */
    RESET_BURST = 2 * MAX_STREAMS,
    RESETS_A_SECOND = 500,
    FRAME_HEADER_BYTES = 9,
};

static void report(const char *problem)
{
    struct error cause;
    error_set(&cause, "HTTP/2: %s", problem);
    incident_report(METRIC_REFUSED_REQUESTS, UNKNOWN_APP, SLICE_NONE, cause.text);
}

static ssize_t on_send(nghttp2_session *session, const uint8_t *bytes, size_t len, int flags,
                       void *owner)
{
    (void)session, (void)flags;
    const struct http2 *connection = owner;
    tcp_queue(connection->socket, (struct slice){(const char *)bytes, len});
    return (ssize_t)len;
}

static int on_send_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header,
                        size_t len, nghttp2_data_source *source, void *owner)
{
    (void)frame;
    const struct http2 *connection = owner;
    on_send(session, header, FRAME_HEADER_BYTES, 0, owner);
    http2_stream_send_data(source->ptr, len);
    return socket_is_blocked(connection->socket) ? NGHTTP2_ERR_PAUSE : 0;
}

static bool starts_request(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct http2 *connection = owner;
    int32_t id = frame->hd.stream_id;
    if (!starts_request(frame))
        return 0;
    if (http2_streams_total() >= MAX_WORKER_STREAMS) {
        report("the worker has too many streams");
        return nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_REFUSED_STREAM);
    }
    nghttp2_session_set_stream_user_data(session, id, http2_stream_new(connection, id));
    /* By a browser's priorities, one busy stream would starve the others. */
    nghttp2_session_change_extpri_stream_priority(
        session, id, &(nghttp2_extpri){NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1}, 1);
    return 0;
}

static void add_part(struct http2_arrival *arrival, struct slice part)
{
    request_reader_add(&arrival->reader, part);
    request_reader_end_part(&arrival->reader);
}

/* nghttp2 has checked the characters, and that the names with a colon come first. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_data,
                     size_t name_len, const uint8_t *value_data, size_t value_len, uint8_t flags,
                     void *owner)
{
    (void)session, (void)flags;
    const struct http2_stream *stream = http2_stream_find(owner, frame->hd.stream_id);
    struct http2_arrival *arrival = stream ? stream->arrival : NULL;
    struct slice name = {(const char *)name_data, name_len};
    struct slice value = {(const char *)value_data, value_len};
    if (!arrival || !starts_request(frame))
        return 0;
    if (slice_is(name, ":method")) {
        snprintf(arrival->method, sizeof arrival->method, "%s", value.data);
    } else if (slice_is(name, ":authority")) {
        buffer_add(&arrival->authority, value);
    } else if (slice_is(name, ":path")) {
        arrival->has_target = true;
        add_part(arrival, value);
    } else if (name.data[0] != ':' && arrival->has_target &&
               !(arrival->authority.len && slice_is(name, "host"))) {
        add_part(arrival, name);
        add_part(arrival, value);
    }
    return 0;
}

static void end_head(struct http2_stream *stream, bool has_body)
{
    struct http2_arrival *arrival = stream->arrival;
    if (arrival->authority.len) {
        add_part(arrival, SLICE("host"));
        add_part(arrival, buffer_slice(&arrival->authority));
    }
    buffer_free(&arrival->authority);
    if (request_reader_end_head(&arrival->reader, slice_of(arrival->method), stream->socket.fd) &&
        has_body && request_reader_expects_continue(&arrival->reader))
        nghttp2_submit_headers(stream->connection->session, 0, stream->id, NULL,
                               &(nghttp2_nv){(uint8_t *)":status", (uint8_t *)"100",
                                             strlen(":status"), strlen("100"), 0},
                               1, NULL);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    (void)session;
    struct http2_stream *stream = http2_stream_find(owner, frame->hd.stream_id);
    if (!stream || !stream->arrival ||
        (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    stream->arrival->is_whole = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (starts_request(frame))
        end_head(stream, !stream->arrival->is_whole);
    http2_stream_note(stream);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t len, void *owner)
{
    (void)session, (void)flags;
    const struct http2_stream *stream = http2_stream_find(owner, id);
    if (stream && stream->arrival)
        request_reader_add_body(&stream->arrival->reader, (struct slice){(const char *)bytes, len});
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *owner)
{
    (void)session, (void)frame, (void)owner;
    report(error == NGHTTP2_ERR_REFUSED_STREAM ? "a socket may have 1000 streams at most"
                                               : nghttp2_strerror(error));
    return 0;
}

/* Else nghttp2 would drop a header that holds a forbidden character, and serve the rest. */
static int on_invalid_header(nghttp2_session *session, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_len, const uint8_t *value,
                             size_t value_len, uint8_t flags, void *owner)
{
    (void)session, (void)name, (void)name_len, (void)value, (void)value_len, (void)flags;
    const struct http2_stream *stream = http2_stream_find(owner, frame->hd.stream_id);
    if (stream && stream->arrival)
        request_reader_refuse(&stream->arrival->reader, 400,
                              "a header holds a forbidden character");
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t error, void *owner)
{
    struct http2 *connection = owner;
    struct http2_stream *stream = http2_stream_find(connection, id);
    if (stream) {
        stream->is_closed = stream->socket.is_broken = true;
        http2_stream_note(stream);
    }
    bool was_reset = error != NGHTTP2_NO_ERROR || !stream || !stream->has_answered;
    if (!was_reset ||
        rate_allow(&connection->resets, loop_now_ms() * 1000, RESETS_A_SECOND, RESET_BURST))
        return 0;
    report("a socket resets too many streams");
    return nghttp2_session_terminate_session(session, NGHTTP2_ENHANCE_YOUR_CALM);
}

static nghttp2_session *new_session(struct http2 *connection)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
            abort();
        nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_option_set_no_recv_client_magic(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        /* nghttp2's own limit is lower, and would close the socket without a report. */
        nghttp2_option_set_stream_reset_rate_limit(options, 2 * RESET_BURST, 2 * RESETS_A_SECOND);
        /* An answer to a preflight repeats the names that it was asked about. */
        nghttp2_option_set_max_send_header_block_length(options, 2 * MAX_HEAD_BYTES);
    }
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
    };
    nghttp2_session *session = NULL;
    if (nghttp2_session_server_new2(&session, callbacks, connection, options) ||
        nghttp2_submit_settings(session, 0, settings, ARRAY_LEN(settings)) ||
        nghttp2_session_set_local_window_size(session, 0, 0, CONNECTION_WINDOW_BYTES))
        abort();
    return session;
}

void http2_send(struct http2 *connection)
{
    if (connection->is_in_nghttp2 || socket_is_blocked(connection->socket))
        return;
    connection->is_in_nghttp2 = true;
    if (nghttp2_session_send(connection->session) != 0)
        socket_break(connection->socket);
    connection->is_in_nghttp2 = false;
}

static void on_closed(void *owner)
{
    struct http2 *connection = owner;
    /* Telling one handler may make another write. */
    list_for_each(link, &connection->streams) {
        struct http2_stream *stream = container_of(link, struct http2_stream, link);
        stream->connection = NULL;
        stream->is_closed = stream->socket.is_broken = true;
        list_remove(&stream->noted_link);
    }
    for (struct list *link; (link = list_pop(&connection->streams));)
        http2_stream_tell(container_of(link, struct http2_stream, link));
    task_cancel(&connection->tell);
    nghttp2_session_del(connection->session);
    free(connection);
}

static void finish(struct http2 *connection, bool is_for_room)
{
    keep_alive_end(connection->socket, is_for_room);
    on_closed(connection);
}

static void tell_streams(struct task *task)
{
    struct http2 *connection = container_of(task, struct http2, tell);
    struct socket *socket = connection->socket;
    /* Those that are noted meanwhile wait for the next run, so that one stream cannot keep it. */
    struct list noted;
    list_init(&noted);
    list_splice(&noted, &connection->noted);
    task_cancel(task);
    for (struct list *link; (link = list_pop(&noted));)
        http2_stream_tell(container_of(link, struct http2_stream, noted_link));
    http2_send(connection);

    if (!nghttp2_session_want_read(connection->session) &&
        !nghttp2_session_want_write(connection->session)) {
        finish(connection, false);
        return;
    }
    /* Else a peer that does not read could have nghttp2 queue answers without end. */
    tcp_pause(socket, socket_is_blocked(socket));
    if (connection->stream_count)
        socket_stop_waiting(socket);
    else
        keep_alive_wait(socket);
}

static void on_received(void *owner, struct slice bytes)
{
    struct http2 *connection = owner;
    connection->is_in_nghttp2 = true;
    ssize_t taken =
        nghttp2_session_mem_recv(connection->session, (const uint8_t *)bytes.data, bytes.len);
    connection->is_in_nghttp2 = false;
    if (taken < 0) {
        report(nghttp2_strerror((int)taken));
        finish(connection, false);
        return;
    }
    /* A request that is answered at once still starts the wait afresh. */
    if (connection->stream_count)
        socket_stop_waiting(connection->socket);
    tell_streams(&connection->tell);
}

static void on_writable(void *owner)
{
    struct http2 *connection = owner;
    tell_streams(&connection->tell);
}

static void on_expired(void *owner, bool is_for_room)
{
    struct http2 *connection = owner;
    nghttp2_session_terminate_session(connection->session, NGHTTP2_NO_ERROR);
    http2_send(connection);
    finish(connection, is_for_room);
}

void http2_start(struct socket *socket, const struct http_service *service, struct slice bytes)
{
    static const struct socket_handler handler = {.received = on_received,
                                                  .writable = on_writable,
                                                  .closed = on_closed,
                                                  .expired = on_expired};
    struct http2 *connection = xmalloc(sizeof *connection);
    *connection = (struct http2){.socket = socket, .service = service, .tell.run = tell_streams};
    list_init(&connection->streams);
    list_init(&connection->noted);
    connection->session = new_session(connection);
    socket_take(socket, &handler, connection);
    http2_send(connection);
    on_received(connection, bytes);
}
