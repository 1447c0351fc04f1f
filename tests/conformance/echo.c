/* tests/conformance/echo.c: conformance-echo PORT sends each WebSocket message back, through
 * server/net/ as crier's own messages go, so that a conformance suite can be run against it. It
 * listens on loopback until it is killed. */
#include <signal.h>
#include <stdio.h>

#include "base/address.h"
#include "base/loop.h"
#include "server/http/service.h"
#include "server/net/listener.h"
#include "server/net/websocket.h"

struct echo {
    struct socket *socket;
    struct buffer frames; /* held while the socket is blocked */
};

static void flush(void *owner)
{
    struct echo *echo = owner;
    if (socket_is_blocked(echo->socket))
        return;
    socket_write(echo->socket, buffer_slice(&echo->frames));
    echo->frames.len = 0;
}

static void on_message(void *owner, struct slice message)
{
    struct echo *echo = owner;
    enum websocket_opcode opcode =
        websocket_is_binary(echo->socket) ? WEBSOCKET_BINARY : WEBSOCKET_TEXT;
    if (websocket_compression(echo->socket) >= WEBSOCKET_DEFLATE_ALONE)
        websocket_add_deflated_frame(&echo->frames, opcode, message, false);
    else
        websocket_add_frame(&echo->frames, opcode, message);
    flush(echo);
}

static void on_closed(void *owner)
{
    struct echo *echo = owner;
    buffer_free(&echo->frames);
    free(echo);
}

static void on_websocket(struct socket *socket, struct request *request)
{
    (void)request;
    static const struct socket_handler handler = {
        .received = on_message, .writable = flush, .closed = on_closed, .input_ended = flush};
    struct echo *echo = xmalloc(sizeof *echo);
    *echo = (struct echo){.socket = socket};
    socket_take(socket, &handler, echo);
}

static void on_request(struct exchange *exchange)
{
    exchange_fail(exchange, 400, "only WebSockets are served");
}

static size_t no_body(const struct request *request)
{
    (void)request;
    return 0;
}

int main(int count, char **words)
{
    union address address;
    if (count != 2 || !address_parse(words[1], &address) || !address_is_loopback(&address)) {
        fprintf(stderr, "usage: conformance-echo PORT\n");
        return 2;
    }
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (bind(fd, &address.any, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
        perror(words[1]);
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    loop_open();
    struct error error;
    if (!net_open(&(struct net_options){.handshake_timeout_ms = 30000, .offers_compression = true},
                  &error)) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    static const struct http_service service = {.service = HTTP_SERVICE(false),
                                                .request = on_request,
                                                .max_body_bytes = no_body,
                                                .websocket = on_websocket};
    listener_start(fd, &service.service);
    return uv_run(loop_uv(), UV_RUN_DEFAULT);
}
