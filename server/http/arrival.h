/* server/http/arrival.h: takes in an HTTP request, steering lws round the cases that it mishandles,
 * and hands it to the socket's service as an exchange. */
#ifndef CRIER_SERVER_HTTP_ARRIVAL_H
#define CRIER_SERVER_HTTP_ARRIVAL_H

#include "server/net/socket.h"

/* lws's HTTP callbacks. Each returns false if lws must close the socket. */
bool arrival_on_head(struct socket *socket);
bool arrival_on_body(struct socket *socket, struct slice bytes);
bool arrival_on_body_end(struct socket *socket);

#endif
