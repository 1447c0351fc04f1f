#include "server/http/exchange.h"

#include <libwebsockets.h>

#include "base/loop.h"
#include "base/rawjson.h"
#include "server/http/response_head.h"
#include "server/net/net.h"

enum {
    MAX_TOTAL_BODY_BYTES = 128 * 1024 * 1024, /* of all the requests that a worker holds */
    SMALL_BODY_BYTES = 4096,                  /* what is taken even then */
    SLOWEST_READER_BYTES_A_MS = 8,
};

struct exchange {
    struct socket *socket; /* NULL once the client has gone */
    struct request *request;
    struct buffer body;
    size_t body_bytes_to_come;
    struct task dispatch;
    void (*gone)(void *context);
    void *context;
    char *trusted_origin;
    bool allows_pages;
    bool keeps_alive;
    bool has_body;
    bool wants_head_only;
    bool is_dispatched;
};

static size_t total_body_bytes;

struct request *exchange_request(const struct exchange *exchange)
{
    return exchange->request;
}

void exchange_drop_request(struct exchange *exchange)
{
    total_body_bytes -= exchange->body.len;
    buffer_free(&exchange->body);
    free(exchange->request);
    exchange->request = NULL;
}

static void exchange_free(struct exchange *exchange)
{
    task_cancel(&exchange->dispatch);
    exchange_drop_request(exchange);
    free(exchange->trusted_origin);
    free(exchange);
}

void exchange_allow_pages(struct exchange *exchange, struct slice trusted_origin)
{
    exchange->allows_pages = true;
    free(exchange->trusted_origin);
    exchange->trusted_origin = NULL;
    for (size_t i = 0; i < trusted_origin.len; i++)
        if (trusted_origin.data[i] <= ' ')
            return;
    if (trusted_origin.len)
        exchange->trusted_origin = slice_dup(trusted_origin);
}

void exchange_watch(struct exchange *exchange, void (*gone)(void *context), void *context)
{
    exchange->gone = gone;
    exchange->context = context;
}

bool exchange_is_gone(const struct exchange *exchange)
{
    return !exchange->socket;
}

static void write_response(const struct exchange *exchange, const struct response *response,
                           bool is_stream)
{
    static struct buffer out;
    const char *origin = exchange->trusted_origin ? exchange->trusted_origin : "*";
    out.len = 0;
    response_head_add(&out, &(struct response_head){
                                .response = response,
                                .allowed_origin = exchange->allows_pages ? origin : NULL,
                                .is_stream = is_stream,
                                .keeps_alive = exchange->keeps_alive && !is_stream,
                            });
    struct slice body = exchange->wants_head_only ? SLICE_NONE : response->body;
    bool fits = body.len <= SOCKET_WRITE_BYTES;
    if (fits)
        buffer_add(&out, body);
    socket_write(exchange->socket, buffer_slice(&out));
    if (!fits)
        socket_write(exchange->socket, body);
}

/* After a request without a body lws reads the next one unasked, so the cost of telling it (two
 * changes to the poll set, and a timer) is paid only after a body. */
static bool await_next_request(const struct exchange *exchange)
{
    struct socket *socket = exchange->socket;
    if (!exchange->keeps_alive || socket->is_broken ||
        (exchange->has_body && lws_http_transaction_completed(socket->wsi)))
        return false;
    if (exchange->has_body)
        lws_set_timeout(socket->wsi, NO_PENDING_TIMEOUT, 0);
    socket_set_idle(socket, (uint64_t)KEEP_ALIVE_SECONDS * 1000);
    return true;
}

void exchange_respond(struct exchange *exchange, const struct response *response)
{
    if (exchange->socket) {
        write_response(exchange, response, false);
        if (!await_next_request(exchange))
            socket_finish(exchange->socket,
                          FAREWELL_PATIENCE_MS + response->body.len / SLOWEST_READER_BYTES_A_MS,
                          true);
    }
    exchange_free(exchange);
}

struct socket *exchange_stream(struct exchange *exchange, const struct response *response)
{
    struct socket *socket = exchange->socket;
    if (socket) {
        write_response(exchange, response, true);
        socket_take(socket, NULL, NULL);
    }
    exchange_free(exchange);
    return socket;
}

void exchange_json(struct exchange *exchange, int status, struct slice body)
{
    exchange_respond(
        exchange,
        &(struct response){.status = status, .content_type = "application/json", .body = body});
}

static void fail(struct exchange *exchange, int status, const char *cause, const char *headers)
{
    struct buffer body = {0};
    buffer_add(&body, SLICE("{\"error\":"));
    rawjson_quote(&body, slice_of(cause));
    buffer_add(&body, SLICE("}\n"));
    exchange_respond(exchange,
                     &(struct response){status, "application/json", headers, buffer_slice(&body)});
    buffer_free(&body);
}

void exchange_fail(struct exchange *exchange, int status, const char *cause)
{
    fail(exchange, status, cause, status == 503 ? "Retry-After: 1\r\n" : NULL);
}

void exchange_wrong_method(struct exchange *exchange, const char *allowed)
{
    char cause[80], header[64];
    snprintf(cause, sizeof cause, "this path takes only %s", allowed);
    snprintf(header, sizeof header, "Allow: %s\r\n", allowed);
    fail(exchange, 405, cause, header);
}

static void on_socket_closed(void *owner)
{
    struct exchange *exchange = owner;
    exchange->socket = NULL;
    if (exchange->request)
        exchange->request->fd = -1;
    if (!exchange->is_dispatched)
        exchange_free(exchange);
    else if (exchange->gone)
        exchange->gone(exchange->context);
}

static const struct socket_handler handler = {.closed = on_socket_closed};

static struct exchange *exchange_of(const struct socket *socket)
{
    return socket->handler == &handler ? socket->owner : NULL;
}

/* Handlers run from a task, never from lws's callback: lws can hang if answered there, and by the
 * time of the task it has shown whether another request was pipelined behind this one. */
static void dispatch(struct task *task)
{
    struct exchange *exchange = container_of(task, struct exchange, dispatch);
    exchange->is_dispatched = true;
    timer_stop(&exchange->socket->deadline);
    if (exchange->has_body)
        exchange->request->body = (struct slice){buffer_text(&exchange->body), exchange->body.len};
    exchange->socket->service->request(exchange);
}

/* What is left of the request cannot be told from the next one, so the socket ends too. */
static void refuse(struct exchange *exchange, int status, const char *cause)
{
    exchange->keeps_alive = false;
    exchange->allows_pages = true;
    exchange_fail(exchange, status, cause);
}

/* lws gives a pipelined request the wrong body, or loops on it for ever. */
static bool refuse_pipelining(struct socket *socket)
{
    struct exchange *exchange = exchange_of(socket);
    if (exchange && !exchange->is_dispatched)
        refuse(exchange, 400, "pipelining is not supported: wait for each response");
    return false;
}

static void expect_body(struct exchange *exchange, uint64_t length)
{
    struct socket *socket = exchange->socket;
    size_t limit = socket->service->max_body_bytes(exchange->request);
    if (length > limit) {
        char cause[96];
        snprintf(cause, sizeof cause, "the body is larger than %zu bytes", limit);
        refuse(exchange, 413, cause);
        return;
    }
    exchange->has_body = true;
    exchange->body_bytes_to_come = length;
    socket_set_deadline(socket, net_options.handshake_timeout_ms);
    if (slice_is_nocase(request_header(exchange->request, "expect"), "100-continue"))
        socket_write(socket, SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
}

static void read_framing(struct exchange *exchange)
{
    const struct request *request = exchange->request;
    struct slice connection = request_header(request, "connection");
    exchange->keeps_alive = request->is_http_1_1 ? !slice_is_nocase(connection, "close")
                                                 : slice_is_nocase(connection, "keep-alive");
    exchange->wants_head_only = request_is(request, "HEAD");

    struct slice declared = slice_trim(request_header(request, "content-length"));
    uint64_t length = 0;
    if (request_header(request, "transfer-encoding").data) {
        refuse(exchange, 411, "a chunked body is not supported: send Content-Length");
    } else if (declared.data && (declared.len > 19 || !slice_to_u64(declared, &length))) {
        refuse(exchange, 400, "Content-Length is not a number");
    } else if (length) {
        expect_body(exchange, length);
    } else {
        /* Given no length, lws takes all that follows a POST, PUT or PATCH for its body. */
        if (!declared.data && request->method[0] == 'P')
            exchange->keeps_alive = false;
        lws_http_headers_detach(exchange->socket->wsi);
        task_defer(&exchange->dispatch);
    }
}

bool exchange_on_head(struct socket *socket)
{
    if (socket->handler || socket->is_finishing || socket_is_blocked(socket))
        return refuse_pipelining(socket);
    lws_set_timeout(socket->wsi, NO_PENDING_TIMEOUT, 0);
    socket->has_body_end = false;
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){
        .socket = socket, .request = request_copy(socket->wsi), .dispatch.run = dispatch};
    socket_take(socket, &handler, exchange);
    read_framing(exchange);
    return true;
}

bool exchange_on_body(struct socket *socket, struct slice bytes)
{
    struct exchange *exchange = exchange_of(socket);
    if (!exchange)
        return socket->is_finishing;
    if (bytes.len > exchange->body_bytes_to_come) {
        if (exchange->is_dispatched)
            return false;
        refuse(exchange, 411, "a body needs Content-Length");
    } else if (total_body_bytes > MAX_TOTAL_BODY_BYTES &&
               exchange->body.len + bytes.len > SMALL_BODY_BYTES) {
        refuse(exchange, 503, "too many large requests are arriving at once");
    } else {
        exchange->body_bytes_to_come -= bytes.len;
        total_body_bytes += bytes.len;
        buffer_add(&exchange->body, bytes);
    }
    return true;
}

bool exchange_on_body_end(struct socket *socket)
{
    if (socket->has_body_end)
        return refuse_pipelining(socket);
    socket->has_body_end = true;
    struct exchange *exchange = exchange_of(socket);
    if (exchange && exchange->has_body)
        task_defer(&exchange->dispatch);
    return true;
}
