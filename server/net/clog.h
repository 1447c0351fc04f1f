/* server/net/clog.h: bounds the copies that lws keeps of what the kernel did not take.
 *
 * Each is one write at most, but there can be one for every socket. While they total more than
 * `max_unsent_bytes`, large writes wait their turn and readers that have stalled are closed. Some
 * writes cannot wait, so at twice that total the oldest copies go at once. */
#ifndef CRIER_SERVER_NET_CLOG_H
#define CRIER_SERVER_NET_CLOG_H

#include "server/net/socket.h"

/* Whether about `bytes` may be written now. If not, `writable` or `closed` will follow. */
bool clog_admits(struct socket *socket, size_t bytes);

/* For server/net/socket.c: lws has kept up to `bytes` more; and it keeps nothing. */
void clog_add(struct socket *socket, size_t bytes);
void clog_clear(struct socket *socket);

#endif
