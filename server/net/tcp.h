/* server/net/tcp.h: the kind of socket that is a whole connection, plain or TLS. It frees itself,
 * from a task, once it is broken. */
#ifndef CRIER_SERVER_NET_TCP_H
#define CRIER_SERVER_NET_TCP_H

#include "base/error.h"
#include "server/net/socket.h"

/* Each idle client has one, so it is kept small. */
struct tcp_socket {
    struct socket socket;
    struct tcp_unsent *unsent; /* owned; NULL while everything is sent */
    struct lws *wsi;           /* lws's record of a WebSocket or of a TLS socket, or NULL */
    uint8_t watched;           /* EPOLL events */
    bool is_tls : 1;
    bool speaks_http : 1;
    bool is_adopted : 1; /* lws closes the file */
    bool is_full : 1;    /* the kernel takes no more */
    bool is_paused : 1;
    bool has_input_ended : 1;
    bool has_been_read : 1;
    bool sends_in_bulk : 1; /* its last read was large */
    bool awaits_read : 1;   /* see paced_reads.h */

    /* For a WebSocket. */
    bool is_websocket : 1;
    bool is_lws_owed_turn : 1;     /* it may have a pong or a close frame to write */
    bool has_sent_close : 1;       /* so lws may write nothing more */
    bool has_failed : 1;           /* what the peer sends is no longer read as frames */
    bool has_spoken : 1;           /* see websocket_take_sign_of_life() */
    bool is_binary : 1;            /* the message being received */
    bool was_frame_compressed : 1; /* the latest data frame */
    uint8_t compression;           /* enum websocket_compression */
};

/* `socket` must not be multiplexed. */
static inline struct tcp_socket *tcp_of(const struct socket *socket)
{
    return container_of(socket, struct tcp_socket, socket);
}

/* Like socket_write(), but the bytes wait until the end of this turn, to share one send with
 * whatever is written by then. */
void tcp_queue(struct socket *socket, struct slice bytes);

enum {
    WRITE_PARTS = 4
};

struct write_part {
    struct slice bytes;  /* may be empty */
    struct batch *batch; /* keeps them alive, or is NULL */
};

/* Like socket_write_shared() for each, but without TLS they share one send. */
void tcp_write_parts(struct socket *socket, const struct write_part parts[WRITE_PARTS]);

/* While it is paused, input stays in the kernel, and a peer that leaves may go unnoticed. */
void tcp_pause(struct socket *socket, bool is_paused);

/* What has been written and has not left, whether it waits here or in the kernel. */
size_t tcp_unsent_bytes(const struct socket *socket);

/* Whether TLS agreed on HTTP/2. */
bool tcp_has_chosen_http2(const struct socket *socket);

/* The rest is for server/net/. */
bool tcp_open(struct error *error);
void tcp_close_all(void);
size_t tcp_count(void);

/* Takes the descriptor. The result may be broken already. */
struct tcp_socket *tcp_new(int fd);

/* Sends bytes as they are, after any earlier ones: TLS's own records. */
void tcp_send_records(struct tcp_socket *tcp, struct slice records);

/* Blocks the socket until the kernel has room. */
void tcp_await_room(struct tcp_socket *tcp);

/* Like socket_break(), but the kernel still delivers what it has taken. */
void tcp_close(struct tcp_socket *tcp);

#endif
