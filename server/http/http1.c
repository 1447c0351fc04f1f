/* server/http/http1.c: a socket that speaks HTTP/1, as each does at first: its requests in turn,
 * and their answers in the same order. */
#include "server/http/exchange_state.h"
#include "server/http/http1_parser.h"
#include "server/http/http2.h"
#include "server/http/keep_alive.h"
#include "server/http/response_head.h"
#include "server/http/upgrade.h"
#include "server/net/socket_wait.h"
#include "server/net/tcp.h"

enum {
    MAX_OVERLAPPING = 256,
    MAX_COPIED_BODY_BYTES = 8192,
};

/* What has arrived and not yet started. A socket that waits for an answer or a request has none. */
struct http1_input {
    struct http1_parser parser;
    struct buffer unread; /* follows the parser's request, which is waiting its turn */
    struct task resume;
    struct http1 *connection;
    bool has_deadline, has_continued;
};

struct http1 {
    struct socket *socket; /* NULL once it is given up, or has closed */
    const struct http_service *service;
    struct http1_exchange *newest; /* in a ring, so its `next` is the oldest */
    struct http1_input *input;     /* owned; may be NULL */
    uint16_t exchange_count;
    bool are_overlapping : 1;
    bool is_in_use : 1; /* by a caller further up, who frees it if need be */
    bool is_fresh : 1;
    bool is_closing : 1; /* no more requests are read */
};

struct http1_exchange {
    struct exchange exchange;
    struct http1 *connection; /* NULL once the client has gone */
    struct http1_exchange *next;
    struct buffer *early_answer; /* owned; waits for those before it */
};

static struct http1_exchange *pop_exchange(struct http1 *connection)
{
    struct http1_exchange *oldest = connection->newest->next;
    connection->newest->next = oldest->next;
    if (!--connection->exchange_count)
        connection->newest = NULL;
    return oldest;
}

static void free_exchange(struct http1_exchange *exchange)
{
    if (exchange->early_answer)
        buffer_free(exchange->early_answer);
    free(exchange->early_answer);
    free(exchange);
}

static void free_input(struct http1 *connection)
{
    struct http1_input *input = connection->input;
    if (!input)
        return;
    request_reader_clear(&input->parser.reader);
    buffer_free(&input->unread);
    task_cancel(&input->resume);
    free(input);
    connection->input = NULL;
}

static void free_if_unused(struct http1 *connection)
{
    if (connection->socket || connection->is_in_use)
        return;
    free_input(connection);
    free(connection);
}

static struct socket *give_up_socket(struct http1 *connection)
{
    struct socket *socket = connection->socket;
    connection->socket = NULL;
    socket_take(socket, NULL, NULL);
    tcp_pause(socket, false);
    return socket;
}

static void on_closed(void *owner)
{
    struct http1 *connection = owner;
    connection->socket = NULL;
    while (connection->newest) {
        struct http1_exchange *exchange = pop_exchange(connection);
        exchange->connection = NULL;
        if (exchange->early_answer)
            free_exchange(exchange);
        else
            exchange_abandon(&exchange->exchange);
    }
    free_if_unused(connection);
}

/* Decides what the socket waits for now. */
static void settle(struct http1 *connection)
{
    struct socket *socket = connection->socket;
    struct http1_input *input = connection->input;
    if (connection->is_in_use)
        return;
    bool has_waiting = input && (input->parser.progress == HTTP1_DONE || input->unread.len);
    bool has_ended = socket && tcp_of(socket)->has_input_ended && !has_waiting;
    if (socket && !connection->newest && (connection->is_closing || has_ended))
        keep_alive_end(give_up_socket(connection), false);
    if (!connection->socket) {
        free_if_unused(connection);
        return;
    }

    tcp_pause(socket, has_waiting);
    if (input && !has_waiting && input->parser.progress == HTTP1_NOTHING) {
        free_input(connection);
        input = NULL;
    }
    if (connection->newest)
        return;
    if (!input || has_waiting) {
        keep_alive_wait(socket);
    } else if (!input->has_deadline) {
        input->has_deadline = true;
        socket_set_deadline(socket, net_options.handshake_timeout_ms);
        socket_set_arriving(socket);
    }
}

static void add_head(struct buffer *out, const struct answer *answer, bool is_last)
{
    response_status_line_add(out, answer->status);
    buffer_add(out, answer->headers);
    if (answer->status == 426)
        buffer_add(out, SLICE("Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"));
    buffer_add_text(out, is_last ? "Connection: close\r\n\r\n" : "Connection: keep-alive\r\n\r\n");
}

static void add_body(struct buffer *out, const struct answer *answer)
{
    buffer_add(out, answer->body);
    buffer_add(out, answer->tail.shared);
    buffer_add(out, answer->tail.rest);
}

/* A small answer that may be followed at once waits to share its send. So does that to a publish,
 * which lets the event go out first. */
static void write_answer(struct http1 *connection, const struct answer *answer, bool is_last)
{
    static struct buffer out;
    out.len = 0;
    add_head(&out, answer, is_last);
    const struct body_tail *tail = &answer->tail;
    /* Under TLS each part would take a send. */
    size_t max_copied =
        tcp_of(connection->socket)->is_tls ? SOCKET_WRITE_BYTES : MAX_COPIED_BODY_BYTES;
    if (answer->body.len + tail->shared.len > max_copied) {
        const struct write_part parts[WRITE_PARTS] = {{buffer_slice(&out), NULL},
                                                      {answer->body, NULL},
                                                      {tail->shared, tail->batch},
                                                      {tail->rest, NULL}};
        tcp_write_parts(connection->socket, parts);
        return;
    }
    add_body(&out, answer);
    if (connection->are_overlapping || connection->input || answer->is_stream)
        tcp_queue(connection->socket, buffer_slice(&out));
    else
        socket_write(connection->socket, buffer_slice(&out));
}

static struct socket *send_answer(struct exchange *base, const struct answer *answer)
{
    struct http1_exchange *exchange = container_of(base, struct http1_exchange, exchange);
    struct http1 *connection = exchange->connection;
    if (!connection) {
        free_exchange(exchange);
        return NULL;
    }
    bool is_last = answer->is_stream || (connection->is_closing && exchange == connection->newest);
    if (exchange != connection->newest->next) {
        exchange->early_answer = xcalloc(1, sizeof *exchange->early_answer);
        add_head(exchange->early_answer, answer, is_last);
        add_body(exchange->early_answer, answer);
        return NULL;
    }

    free_exchange(pop_exchange(connection));
    write_answer(connection, answer, is_last);
    while (connection->newest && connection->newest->next->early_answer) {
        exchange = pop_exchange(connection);
        tcp_queue(connection->socket, buffer_slice(exchange->early_answer));
        free_exchange(exchange);
    }
    struct socket *stream = answer->is_stream ? give_up_socket(connection) : NULL;
    if (connection->input && !connection->is_in_use)
        task_defer(&connection->input->resume);
    settle(connection);
    return stream;
}

static void start_exchange(struct http1 *connection)
{
    struct http1_parser *parser = &connection->input->parser;
    struct http1_exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct http1_exchange){
        .exchange.send = send_answer, .connection = connection, .next = exchange};
    if (connection->newest) {
        exchange->next = connection->newest->next;
        connection->newest->next = exchange;
    }
    connection->newest = exchange;
    connection->exchange_count++;
    /* What is left of a refused request cannot be told from the next one. */
    connection->is_closing = !parser->keeps_alive || parser->reader.refusal || !net_is_serving();
    connection->is_fresh = connection->input->has_deadline = false;
    connection->input->has_continued = false;
    socket_stop_waiting(connection->socket);
    http1_parser_start(parser, connection->socket->fd);
    request_reader_dispatch(&parser->reader, &exchange->exchange);
}

/* Starts the parser's whole request. False if it must wait for earlier answers. */
static bool start_request(struct http1 *connection, struct slice rest)
{
    struct request_reader *reader = &connection->input->parser.reader;
    const struct http_service *service = connection->service;
    bool can_overlap =
        !reader->refusal && service->can_overlap && service->can_overlap(reader->request);
    if (socket_is_blocked(connection->socket) ||
        (connection->newest && (!can_overlap || !connection->are_overlapping ||
                                connection->exchange_count == MAX_OVERLAPPING)))
        return false;
    connection->are_overlapping = can_overlap;
    if (!reader->refusal && tcp_has_chosen_http2(connection->socket))
        request_reader_refuse(reader, 400, "TLS agreed on HTTP/2, but this is HTTP/1");
    if (!can_overlap && upgrade_check(reader, connection->socket, rest))
        upgrade_accept(give_up_socket(connection), service, reader->request, rest);
    else
        start_exchange(connection);
    return true;
}

static void continue_if_expected(struct http1 *connection)
{
    struct http1_input *input = connection->input;
    if (input->has_continued || connection->newest || input->parser.is_version_1_0 ||
        !request_reader_expects_continue(&input->parser.reader))
        return;
    input->has_continued = true;
    socket_write(connection->socket, SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
}

static void take_preface(struct http1 *connection, struct slice rest)
{
    struct http1_parser *parser = &connection->input->parser;
    if (connection->is_fresh) {
        http2_start(give_up_socket(connection), connection->service, rest);
    } else {
        request_reader_refuse(&parser->reader, 400, "HTTP/2 must start a connection");
        parser->progress = HTTP1_DONE;
    }
}

/* Returns the bytes that must wait. */
static struct slice start_requests(struct http1 *connection, struct slice bytes)
{
    struct http1_parser *parser = &connection->input->parser;
    while (connection->socket && !connection->is_closing) {
        if (parser->progress == HTTP1_PREFACE) {
            take_preface(connection, bytes);
        } else if (parser->progress == HTTP1_DONE) {
            if (!start_request(connection, bytes))
                return bytes;
        } else if (bytes.len) {
            http1_parse(parser, &bytes);
        } else if (parser->progress == HTTP1_PARTIAL &&
                   tcp_of(connection->socket)->has_input_ended) {
            request_reader_refuse(&parser->reader, 400, "the request was cut short");
            parser->progress = HTTP1_DONE;
        } else {
            continue_if_expected(connection);
            break;
        }
    }
    return SLICE_NONE;
}

static void read_input(struct http1 *connection, struct slice bytes)
{
    struct buffer *unread = &connection->input->unread;
    connection->is_in_use = true;
    if (unread->len) {
        buffer_add(unread, bytes);
        buffer_drop(unread, unread->len - start_requests(connection, buffer_slice(unread)).len);
    } else {
        buffer_add(unread, start_requests(connection, bytes));
    }
    connection->is_in_use = false;
    settle(connection);
}

static void on_resume(struct task *task)
{
    read_input(container_of(task, struct http1_input, resume)->connection, SLICE_NONE);
}

static void on_received(void *owner, struct slice bytes)
{
    struct http1 *connection = owner;
    if (!connection->input) {
        struct http1_input *input = connection->input = xmalloc(sizeof *input);
        *input = (struct http1_input){.parser.reader.service = connection->service,
                                      .resume.run = on_resume,
                                      .connection = connection};
        http1_parser_start(&input->parser, connection->socket->fd);
    }
    read_input(connection, bytes);
}

static void go_on(void *owner)
{
    struct http1 *connection = owner;
    if (connection->input)
        read_input(connection, SLICE_NONE);
    else
        settle(connection);
}

/* A client may close its end and await the answer. But so would one that has left a long poll. */
static void on_input_ended(void *owner)
{
    struct http1 *connection = owner;
    if (connection->newest && connection->newest->exchange.gone)
        tcp_close(tcp_of(connection->socket));
    else
        go_on(connection);
}

static void on_expired(void *owner, bool is_for_room)
{
    struct http1 *connection = owner;
    struct http1_input *input = connection->input;
    if (input && input->parser.progress == HTTP1_PARTIAL) {
        request_reader_expire(&input->parser.reader, is_for_room);
        input->parser.progress = HTTP1_DONE;
        read_input(connection, SLICE_NONE);
    } else if (!connection->is_fresh) {
        keep_alive_end(give_up_socket(connection), is_for_room);
        free_if_unused(connection);
    }
}

void http_accept(struct socket *socket, const struct service *service)
{
    static const struct socket_handler handler = {on_received, go_on, on_closed, on_input_ended,
                                                  on_expired};
    struct http1 *connection = xmalloc(sizeof *connection);
    *connection = (struct http1){.socket = socket,
                                 .service = container_of(service, struct http_service, service),
                                 .is_fresh = true};
    socket_take(socket, &handler, connection);
    socket_set_deadline(socket, net_options.handshake_timeout_ms);
    socket_set_idle(socket);
}
