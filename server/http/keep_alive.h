/* server/http/keep_alive.h: an HTTP socket, of either version, that has answered all its requests.
 * Its peer may still be reading those answers, and is given time for that. */
#ifndef CRIER_SERVER_HTTP_KEEP_ALIVE_H
#define CRIER_SERVER_HTTP_KEEP_ALIVE_H

#include "server/net/socket.h"

/* Waits for another request, within any deadline that it has. Call it again when the socket is
 * writable: only then does a blocked one become idle. */
void keep_alive_wait(struct socket *socket);

/* Gives the socket up. With `is_for_room` it closes now, and its answers arrive only if the kernel
 * has taken them all. */
void keep_alive_end(struct socket *socket, bool is_for_room);

#endif
