/* server/net/socket_wait.h: sockets that wait for their peer: their deadlines, and which of them go
 * first when room is needed. A socket that carries a quiet connection holds none of this. */
#ifndef CRIER_SERVER_NET_SOCKET_WAIT_H
#define CRIER_SERVER_NET_SOCKET_WAIT_H

#include "server/net/socket.h"

/* The socket expires unless it stops waiting within `delay_ms`. */
void socket_set_deadline(struct socket *socket, uint64_t delay_ms);

/* Counts it among those that hold a file and little else, which may expire sooner to make room. */
void socket_set_idle(struct socket *socket);

/* Counts it among those whose request or TLS handshake has begun and is not yet whole. Each may
 * hold tens of kilobytes, so when they are too many the oldest expires. */
void socket_set_arriving(struct socket *socket);

/* Counts it among those that would be idle, but that their peer has yet to take an answer. */
void socket_set_sending(struct socket *socket);

/* Undoes all of the above. */
void socket_stop_waiting(struct socket *socket);

/* The files of those that are idle, arriving or sending, and have no close message to deliver. */
size_t sockets_resting(void);

/* Closes the socket that has been idle for longest, or else arriving, or else sending. False if
 * there is none. */
bool sockets_make_room(void);

#endif
