#include "server/net/lws.h"

#include <libwebsockets.h>

#include "base/log.h"
#include "server/net/net.h"
#include "server/net/tls.h"
#include "server/net/tls_stream.h"
#include "server/net/websocket_input.h"

enum {
    /* Every WebSocket keeps a buffer of this size, and reads no more at a time. lws would take a
     * ping that does not fit for two, and a ping may have 125 bytes. */
    PLAIN_READ_BYTES = 132,
    /* Later versions of lws close a socket if ten reads do not finish a TLS record. */
    TLS_READ_BYTES = LWS_LIBRARY_VERSION_NUMBER < 4002000 ? PLAIN_READ_BYTES : 1700,
    MAX_READS_A_TURN = 64,
    MAX_PACED_READS_A_TURN = 512,
    MAX_UPGRADE_STEPS = 4,
    MAX_HEAD_BYTES = 512,
};

static struct lws_context *context;
static struct lws_vhost *plain_host, *tls_host;
static SSL_CTX *tls_context;
static struct tcp_socket *adopting;
static bool has_read; /* in the latest call into lws */

static void serve(struct tcp_socket *tcp, short events)
{
    if (tcp->wsi)
        lws_service_fd(context, &(struct lws_pollfd){tcp->socket.fd, events, events});
}

/* Moves the end of lws's answer back to where it starts, less the blank line that lws then adds. */
static void drop_answer(struct lws_process_html_args *answer)
{
    do
        answer->p--;
    while (strncmp(answer->p, "HTTP/1.1 101", strlen("HTTP/1.1 101")) != 0);
    answer->p -= strlen("\r\n");
}

/* False closes the socket. */
static bool dispatch(struct tcp_socket *tcp, enum lws_callback_reasons reason, void *in, size_t len)
{
    switch (reason) {
    case LWS_CALLBACK_CONFIRM_EXTENSION_OKAY:
        return tcp->compression != WEBSOCKET_UNCOMPRESSED;
    case LWS_CALLBACK_ADD_HEADERS:
        drop_answer(in);
        return true;
    case LWS_CALLBACK_ESTABLISHED:
        tcp->is_websocket = tcp->has_spoken = true;
        return true;
    case LWS_CALLBACK_RECEIVE:
        has_read = true;
        websocket_on_fragment(tcp, (struct slice){in, len});
        return true;
    case LWS_CALLBACK_RECEIVE_PONG:
        websocket_on_pong(tcp);
        return true;
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE:
        return websocket_on_close_frame(tcp, (struct slice){in, len});
    case LWS_CALLBACK_WS_SERVER_DROP_PROTOCOL:
        /* lws has begun to close, as it does for a bad frame. Its own timers never fire. */
        if (tcp->is_websocket && !tcp->socket.is_finishing) {
            websocket_end_input(tcp);
            socket_finish(&tcp->socket, CLOSE_TIMEOUT_MS, false);
        }
        return true;
    case LWS_CALLBACK_CLOSED:
        tcp_close(tcp);
        return true;
    case LWS_CALLBACK_WSI_DESTROY:
        websocket_drop_partial(tcp);
        tcp->wsi = NULL;
        tcp_close(tcp);
        return true;
    default:
        return true;
    }
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t len)
{
    if (reason == LWS_CALLBACK_OPENSSL_LOAD_EXTRA_SERVER_VERIFY_CERTS) {
        tls_context = user;
        return 0;
    }
    /* These come with a stand-in for a socket, only part of which exists. */
    if (!wsi || reason == LWS_CALLBACK_PROTOCOL_INIT || reason == LWS_CALLBACK_PROTOCOL_DESTROY)
        return 0;
    if (reason == LWS_CALLBACK_WSI_CREATE && adopting) {
        adopting->wsi = wsi;
        lws_set_wsi_user(wsi, adopting);
    }
    struct tcp_socket *tcp = lws_wsi_user(wsi);
    return !tcp || dispatch(tcp, reason, in, len) ? 0 : -1;
}

#ifndef LWS_WITHOUT_EXTENSIONS
/* An extension that does nothing: lws then lets compressed frames through, and has no zlib state.
 */
static int on_extension_event(struct lws_context *unused, const struct lws_extension *extension,
                              struct lws *wsi, enum lws_extension_callback_reasons reason,
                              void *user, void *in, size_t len)
{
    (void)unused, (void)extension, (void)wsi, (void)user, (void)len;
    static const struct lws_ext_options no_options[1];
    if (reason == LWS_EXT_CB_CONSTRUCT)
        *(const struct lws_ext_options **)in = no_options;
    return 0;
}

static const struct lws_extension extensions[] = {{"deflate", on_extension_event, ""}, {0}};
#else
static const struct lws_extension *const extensions = NULL;
#endif

static void on_log_line(int level, const char *line)
{
    (void)level;
    /* It logs this, as an error, for each socket that it adopts. */
    if (!strstr(line, "calling service"))
        log_debug("libwebsockets: %.*s", SLICE_ARGS(slice_trim(slice_of(line))));
}

bool lws_engine_open(struct error *error)
{
    static const struct lws_protocols plain_protocols[] = {
        {.name = "crier", .callback = on_event, .rx_buffer_size = PLAIN_READ_BYTES}, {0}};
    static const struct lws_protocols tls_protocols[] = {
        {.name = "crier", .callback = on_event, .rx_buffer_size = TLS_READ_BYTES}, {0}};
    /* lws keeps its timers in one sorted list, so a ping timer on every socket would make each
     * connect cost as much as there are connections. */
    static const lws_retry_bo_t no_pings = {0};

    const struct lws_extension *offered = net_options.offers_compression ? extensions : NULL;
    if (net_options.offers_compression && !offered)
        return error_set(error, "compression: this libwebsockets was built without extensions");
    lws_set_log_level(LLL_ERR, on_log_line);
    struct lws_context_creation_info info = {
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   (net_options.tls_cert ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0),
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .vhost_name = "plain",
        .protocols = plain_protocols,
        .extensions = offered,
        .retry_and_idle_policy = &no_pings,
        .max_http_header_data = MAX_HEAD_BYTES,
        .uid = -1,
        .gid = -1,
    };
    context = lws_create_context(&info);
    plain_host = context ? lws_create_vhost(context, &info) : NULL;
    if (plain_host && net_options.tls_cert) {
        info.vhost_name = "tls";
        info.protocols = tls_protocols;
        info.ssl_cert_filepath = net_options.tls_cert;
        info.ssl_private_key_filepath = net_options.tls_key;
        tls_host = lws_create_vhost(context, &info);
    }
    if (!plain_host || (net_options.tls_cert && !tls_host))
        return error_set(error, "libwebsockets could not start; log-level debug shows why");
    if (tls_host) {
        tls_configure(tls_context);
        tls_streams_configure(tls_context);
    }
    return true;
}

void lws_engine_close(void)
{
    if (context)
        lws_context_destroy(context);
    context = NULL;
    plain_host = tls_host = NULL;
    tls_streams_close();
}

#define UPGRADE_REQUEST(host)                                                                      \
    SLICE("GET / HTTP/1.1\r\nHost:" host "\r\nUpgrade:websocket\r\nConnection:upgrade\r\n"         \
          "Sec-WebSocket-Key:0\r\nSec-WebSocket-Version:13\r\n"                                    \
          "Sec-WebSocket-Extensions:deflate\r\n\r\n")

static void adopt(struct tcp_socket *tcp, struct lws_vhost *host, struct slice input)
{
    tcp->is_adopted = true;
    adopting = tcp;
    tls_stream_set_adopting(tcp);
    tcp->wsi = lws_adopt_socket_vhost_readbuf(host, tcp->socket.fd, input.data, input.len);
    tls_stream_set_adopting(NULL);
    adopting = NULL;
    if (!tcp->wsi) {
        log_warn("closed a socket that libwebsockets would not take; log-level debug shows why");
        tcp_close(tcp);
    }
}

void lws_engine_adopt_tls(struct tcp_socket *tcp)
{
    adopt(tcp, tls_host, UPGRADE_REQUEST("tls"));
    if (!tcp->wsi)
        return;
    /* Timers and header tables are in lists that lws walks, so a dormant socket has neither. */
    lws_set_timeout(tcp->wsi, NO_PENDING_TIMEOUT, 0);
    lws_http_headers_detach(tcp->wsi);
}

void lws_engine_upgrade(struct tcp_socket *tcp, struct slice early)
{
    if (tcp->is_tls) {
        tls_stream_consume(tcp, early.len);
    } else {
        struct buffer input = {0};
        buffer_add(&input, UPGRADE_REQUEST("plain"));
        buffer_add(&input, early);
        adopt(tcp, plain_host, buffer_slice(&input));
        buffer_free(&input);
    }
    /* Under TLS, lws first finds that the handshake is over. */
    for (int step = 0; step < MAX_UPGRADE_STEPS && !tcp->is_websocket; step++)
        serve(tcp, LWS_POLLIN);
    if (!tcp->is_websocket)
        socket_break(&tcp->socket);
    else if (tcp->wsi)
        lws_set_timeout(tcp->wsi, NO_PENDING_TIMEOUT, 0);
}

static void write_control_frame(struct tcp_socket *tcp)
{
    if (!tcp->socket.is_broken)
        serve(tcp, LWS_POLLOUT);
    if (!tcp->socket.is_broken && lws_partial_buffered(tcp->wsi))
        tcp_await_room(tcp);
}

void lws_engine_flush(struct tcp_socket *tcp)
{
    if (lws_partial_buffered(tcp->wsi))
        write_control_frame(tcp);
}

void lws_engine_give_turn(struct tcp_socket *tcp)
{
    tcp->is_lws_owed_turn = !tcp->has_sent_close && (tcp->is_full || tcp->unsent);
    if (tcp->is_lws_owed_turn) {
        tcp_await_room(tcp);
    } else if (!tcp->has_sent_close) {
        write_control_frame(tcp);
        tcp->has_sent_close = tcp->has_failed;
        if (tcp->has_failed)
            socket_finish(&tcp->socket, CLOSE_TIMEOUT_MS, true);
    }
}

void lws_engine_read(struct tcp_socket *tcp)
{
    /* lws reads one small buffer a call, so a long message would take a turn for each. */
    int reads = 0, most = tcp->sends_in_bulk ? MAX_PACED_READS_A_TURN : MAX_READS_A_TURN;
    do {
        has_read = false;
        serve(tcp, LWS_POLLIN);
        if (tcp->socket.is_broken)
            return;
        websocket_after_read(tcp);
        lws_engine_give_turn(tcp);
    } while (has_read && !tcp->socket.is_broken && websocket_is_mid_message(tcp) && ++reads < most);
    tcp->sends_in_bulk = reads >= MAX_READS_A_TURN;
}

void lws_engine_release(struct tcp_socket *tcp)
{
    /* After a hang-up lws says no goodbye. Version 4.3 still waits if it has input unread. */
    serve(tcp, LWS_POLLHUP);
    if (tcp->wsi)
        lws_set_timeout(tcp->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
}
