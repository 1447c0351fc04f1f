#include "server/net/tls_stream.h"

#include <errno.h>

#include <libwebsockets.h>
#include <openssl/err.h>

#include "base/incident.h"
#include "server/net/socket_wait.h"
#include "server/net/tls.h"

enum {
    MAX_WRITE_BYTES = SOCKET_WRITE_BYTES + TLS_RECORD_BYTES,
};

static BIO_METHOD *method;
static struct tcp_socket *adopting;

static char input[TLS_RECORD_BYTES];
static size_t peeked_bytes;

/* The records of one tls_stream_write(), which share a send. */
static struct buffer records;
static bool is_gathering;

static SSL *ssl_of(const struct tcp_socket *tcp)
{
    return lws_get_ssl(tcp->wsi);
}

static int write_records(BIO *bio, const char *bytes, int len)
{
    if (is_gathering)
        buffer_add(&records, (struct slice){bytes, (size_t)len});
    else
        tcp_send_records(BIO_get_data(bio), (struct slice){bytes, (size_t)len});
    return len;
}

static int read_records(BIO *bio, char *bytes, int room)
{
    const struct tcp_socket *tcp = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    ssize_t got = adopting ? -1 : recv(tcp->socket.fd, bytes, (size_t)room, 0);
    if (got < 0 && (adopting || errno == EAGAIN || errno == EINTR))
        BIO_set_retry_read(bio);
    return (int)got;
}

static long control(BIO *bio, int command, long number, void *result)
{
    (void)number;
    if (command != BIO_C_GET_FD)
        return command == BIO_CTRL_FLUSH;
    /* lws closes the file that the SSL object names. */
    const struct tcp_socket *tcp = BIO_get_data(bio);
    if (result)
        *(int *)result = tcp->socket.fd;
    return tcp->socket.fd;
}

static void on_state_change(const SSL *ssl, int where, int value)
{
    (void)value;
    if (where & SSL_CB_HANDSHAKE_DONE)
        tls_free_handshake((SSL *)ssl);
    /* lws starts the handshake while it adopts, before it has shown the SSL object to anyone. */
    if (!adopting || !(where & SSL_CB_HANDSHAKE_START))
        return;
    BIO *bio = BIO_new(method);
    if (!bio)
        abort();
    BIO_set_data(bio, adopting);
    BIO_set_init(bio, 1);
    SSL_set_bio((SSL *)ssl, bio, bio);
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *len,
                           const unsigned char *offered, unsigned offered_len, void *unused)
{
    (void)unused;
    static const unsigned char http[] = "\2h2\10http/1.1";
    const struct tcp_socket *tcp = BIO_get_data(SSL_get_rbio(ssl));
    bool has_agreed = tcp->speaks_http &&
                      SSL_select_next_proto((unsigned char **)chosen, len, http, sizeof http - 1,
                                            offered, offered_len) == OPENSSL_NPN_NEGOTIATED;
    return has_agreed ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

void tls_streams_configure(SSL_CTX *context)
{
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK | BIO_TYPE_DESCRIPTOR, "tcp");
    if (!method)
        abort();
    BIO_meth_set_write(method, write_records);
    BIO_meth_set_read(method, read_records);
    BIO_meth_set_ctrl(method, control);
    SSL_CTX_set_info_callback(context, on_state_change);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
}

void tls_streams_close(void)
{
    BIO_meth_free(method);
    method = NULL;
    buffer_free(&records);
}

void tls_stream_set_adopting(struct tcp_socket *tcp)
{
    adopting = tcp;
}

bool tls_stream_is_established(const struct tcp_socket *tcp)
{
    return SSL_is_init_finished(ssl_of(tcp));
}

bool tls_stream_has_chosen_http2(const struct tcp_socket *tcp)
{
    const unsigned char *name = NULL;
    unsigned len = 0;
    SSL_get0_alpn_selected(ssl_of(tcp), &name, &len);
    return slice_is((struct slice){(const char *)name, len}, "h2");
}

static void refuse(struct tcp_socket *tcp)
{
#define NOT_TLS "this port speaks TLS: use https or wss"
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code);
    bool is_plain_http = tcp->speaks_http && ERR_GET_REASON(code) == SSL_R_HTTP_REQUEST;
    struct error cause;
    error_set(&cause, "TLS failed: %s", is_plain_http ? NOT_TLS : reason ? reason : "no reason");
    incident_report(METRIC_REFUSED_CONNECTIONS, UNKNOWN_APP, SLICE_NONE, cause.text);
    ERR_clear_error();
    if (!is_plain_http) {
        socket_break(&tcp->socket);
        return;
    }
    tcp->is_tls = false;
    socket_dismiss_owner(&tcp->socket);
    socket_write(&tcp->socket,
                 SLICE("HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\n"
                       "Connection: close\r\n\r\n{\"error\":\"" NOT_TLS "\"}\n"));
    socket_finish(&tcp->socket, CLOSE_TIMEOUT_MS, true);
}

struct slice tls_stream_peek(struct tcp_socket *tcp, bool *has_ended)
{
    SSL *ssl = ssl_of(tcp);
    bool was_established = SSL_is_init_finished(ssl);
    ERR_clear_error();
    int got = SSL_peek(ssl, input, sizeof input);
    peeked_bytes = got > 0 ? (size_t)got : 0;
    int outcome = SSL_get_error(ssl, got);
    *has_ended = outcome == SSL_ERROR_ZERO_RETURN || outcome == SSL_ERROR_SYSCALL;
    if (outcome == SSL_ERROR_SSL) {
        refuse(tcp);
    } else if (*has_ended && !SSL_is_init_finished(ssl)) {
        tcp_close(tcp);
    } else if (!was_established && tcp->socket.wait && !tcp->socket.is_finishing) {
        if (SSL_is_init_finished(ssl))
            socket_set_idle(&tcp->socket);
        else
            socket_set_arriving(&tcp->socket);
    }
    return (struct slice){input, peeked_bytes};
}

bool tls_stream_is_peeked(struct slice bytes)
{
    return peeked_bytes && bytes.data + bytes.len == input + peeked_bytes;
}

void tls_stream_consume(struct tcp_socket *tcp, size_t kept)
{
    if (peeked_bytes > kept && tcp->wsi)
        SSL_read(ssl_of(tcp), input, (int)(peeked_bytes - kept));
    peeked_bytes = 0;
}

size_t tls_stream_write(struct tcp_socket *tcp, struct slice bytes)
{
    SSL *ssl = ssl_of(tcp);
    size_t len = bytes.len > MAX_WRITE_BYTES ? SOCKET_WRITE_BYTES : bytes.len;
    is_gathering = len > TLS_RECORD_BYTES;
    records.len = 0;
    int written = SSL_write(ssl, bytes.data, (int)len);
    is_gathering = false;
    if (written <= 0) {
        ERR_clear_error();
        socket_break(&tcp->socket);
        return len;
    }
    if (records.len)
        tcp_send_records(tcp, buffer_slice(&records));
    return (size_t)written;
}

void tls_stream_send_close(struct tcp_socket *tcp)
{
    if (!(SSL_get_shutdown(ssl_of(tcp)) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(ssl_of(tcp));
    ERR_clear_error();
}
