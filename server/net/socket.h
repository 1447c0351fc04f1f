/* server/net/socket.h: a stream of bytes to one peer: a TCP connection, plain or TLS, or the body
 * of one HTTP/2 response. Whoever set its handler may use it until `closed`, or until they finish
 * it. No call here calls that socket's handler. */
#ifndef CRIER_SERVER_NET_SOCKET_H
#define CRIER_SERVER_NET_SOCKET_H

#include <netinet/in.h>

#include "base/buffer.h"
#include "base/loop.h"
#include "base/timer.h"

struct batch;
struct socket;

enum {
    /* What the kernel does not take of a write is kept, so one should stop at about this size. */
    SOCKET_WRITE_BYTES = 64 * 1024,
    /* How long a peer gets to read its last words. */
    CLOSE_TIMEOUT_MS = 2000,
};

/* Any of them may be NULL. */
struct socket_handler {
    /* Bytes, or one whole message from a WebSocket, borrowed for the call. Without it, input closes
     * the socket. */
    void (*received)(void *owner, struct slice bytes);
    void (*writable)(void *owner);
    /* The socket must not be used again. */
    void (*closed)(void *owner);
    /* The peer will send no more, but may still read. Without it, that closes the socket. A
     * WebSocket closes anyway, once this returns. */
    void (*input_ended)(void *owner);
    /* Its deadline has passed, or its room is needed. It closes unless this finishes it. */
    void (*expired)(void *owner, bool is_for_room);
};

/* What TCP and HTTP/2 each do for the calls below. */
struct socket_ops {
    /* `batch` keeps `bytes` alive, or is NULL. */
    void (*write)(struct socket *socket, struct slice bytes, struct batch *batch);
    void (*finish)(struct socket *socket, uint64_t timeout_ms);
    void (*abort)(struct socket *socket);
};

struct socket {
    const struct socket_ops *ops;
    const struct socket_handler *handler;
    void *owner;
    struct socket_wait *wait; /* owned; may be NULL */
    int fd;                   /* an HTTP/2 stream's is its connection's */
    bool is_broken : 1;       /* nothing more can be written */
    bool is_blocked : 1;
    bool is_finishing : 1;
    bool must_send_fin : 1;
    bool is_multiplexed : 1; /* it shares `fd` */
};

/* Clears the deadline, and keeps the socket from being closed to make room. */
void socket_take(struct socket *socket, const struct socket_handler *handler, void *owner);

/* Takes all of `bytes`, which on a WebSocket must be whole frames. Write in bulk only while the
 * socket is not blocked. A failure shows as `closed`. */
void socket_write(struct socket *socket, struct slice bytes);

/* The same for bytes that last while `batch` does. What cannot be sent at once is not copied: the
 * socket takes a reference of its own. */
void socket_write_shared(struct socket *socket, struct slice bytes, struct batch *batch);

/* If so, `writable` or `closed` will follow. */
static inline bool socket_is_blocked(const struct socket *socket)
{
    return socket->is_broken || socket->is_blocked;
}

/* About how many bytes a write could pass on with none left over; 0 if it is blocked. If the peer
 * lags, the kernel holds little for it from now on, so that its messages wait where they can still
 * be replaced. On HTTP/2, flow control sees to that. */
size_t socket_room(struct socket *socket);

/* Gives the socket up. It closes when the peer has read everything and closed its end, or else
 * after `timeout_ms`. Without `send_fin`, the peer must have been asked to close. */
void socket_finish(struct socket *socket, uint64_t timeout_ms, bool send_fin);

/* Drops what is unsent and closes; `closed` follows. */
void socket_break(struct socket *socket);

static inline int socket_fd(const struct socket *socket)
{
    return socket->fd;
}

/* How long the peer has sent nothing, as the kernel saw it. */
uint64_t socket_silence_ms(const struct socket *socket);

/* The peer's address, with IPv4 mapped into IPv6. False, and zeros, if it has none. */
bool peer_ip(int fd, struct in6_addr *ip);

enum {
    ADDRESS_BYTES = 46
};
void ip_format(const struct in6_addr *ip, char address[ADDRESS_BYTES]);

/* For the kinds of socket. The second calls `closed` now, while the socket may have more to say. */
void socket_notify_writable(struct socket *socket);
void socket_dismiss_owner(struct socket *socket);

#endif
