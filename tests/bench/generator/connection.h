/* tests/bench/generator/connection.h: one client socket to this machine's loopback address, plain
 * or TLS. Its protocol turns bytes into messages. */
#ifndef CRIER_BENCH_CONNECTION_H
#define CRIER_BENCH_CONNECTION_H

#include <openssl/ssl.h>
#include <zlib.h>

#include "base/buffer.h"
#include "tests/bench/generator/stats.h"

struct connection;

struct protocol {
    const char *name;
    /* Handles the first whole units of `input` and returns their length; 0 to wait for more. */
    size_t (*parse)(struct connection *connection, struct slice input);
    /* Appends `message` to the output. NULL if it goes as it is. */
    void (*frame)(struct connection *connection, struct slice message);
};

struct endpoint {
    uint16_t port;
    uint32_t source; /* the local address is 127.0.0.1 plus this */
    bool tls;
};

/* Owns all that it points to, but for `protocol` and `reply`. */
struct connection {
    size_t number;
    int fd; /* -1 for a stream of an earlier connection */
    SSL *tls;
    const struct protocol *protocol;
    struct reader reader;
    struct buffer input;  /* the start of a unit whose end has not come */
    struct buffer output; /* not yet taken by the kernel */
    bool awaits_room;
    bool only_counts; /* its WebSocket messages, neither inflating nor checking them */
    char *ack;        /* how its acks start; NULL if it sends none */

    const char *reply;          /* text that marks an awaited reply; NULL for a response's head */
    uint32_t awaited;           /* replies still to come */
    uint64_t asked_us;          /* when they were asked for */
    uint32_t unanswered;        /* HTTP requests in flight */
    struct buffer askers;       /* over HTTP/2, each request's connection number, as a uint32_t */
    uint32_t window_used;       /* bytes of HTTP/2 bodies since the socket's window was widened */
    struct buffer partial_body; /* of an HTTP/2 stream */
    z_stream *inflater;         /* from the first compressed message */

    bool in_body; /* past the head of a WebSocket's or a stream's response */
    bool chunked;
    size_t body_bytes;
    bool starts_over; /* set by `parse`: connect again and repeat the request */
    bool hangs_up;    /* set by `parse` */

    struct endpoint endpoint;
    char *request; /* the first bytes sent */
    char socket_id[48];
};

/* `epoll_fd` is borrowed; each event's pointer is a connection, for connection_ready(). */
void connections_start(int epoll_fd);
/* Resets and frees every connection. */
void connections_stop(void);

/* Connections are numbered in the order that they were opened. Exits on an unknown number. */
struct connection *connection_at(size_t number);

/* Copies `request`. The result lives until connections_stop(). */
struct connection *connection_open(const struct protocol *protocol, struct endpoint endpoint,
                                   struct slice request);

/* The same for one with no socket, whose requests are streams of an HTTP/2 connection. */
struct connection *connection_open_stream(const struct protocol *protocol, struct slice request);

void connection_queue(struct connection *connection, struct slice message);
void connection_flush(struct connection *connection);
/* Returns false if the socket may have more to read. */
bool connection_ready(struct connection *connection, uint32_t epoll_events);

#endif
