/* server/transport/transports.h: where each transport takes a request. Each HTTP handler answers
 * its exchange, at once or later. */
#ifndef CRIER_SERVER_TRANSPORT_TRANSPORTS_H
#define CRIER_SERVER_TRANSPORT_TRANSPORTS_H

#include "server/app/app.h"
#include "server/http/exchange.h"

/* Takes or finishes the socket. `request` is borrowed for the call. */
void websocket_serve(struct app *app, struct socket *socket, const struct request *request);

/* Sends pusher:error and closes. */
void websocket_refuse(struct socket *socket, int code, const char *reason);

void sse_serve(struct app *app, struct exchange *exchange);

/* Like exchange_fail(). But any status but 200 stops an EventSource for good, so a 503 becomes a
 * short stream. */
void sse_refuse(struct exchange *exchange, int status, const char *reason);

void poll_serve(struct app *app, struct exchange *exchange);

/* A message from an SSE or long-poll client. */
void send_serve(struct app *app, struct exchange *exchange);

/* pusher-js's fallbacks. `path` is SERVER/SESSION/ACTION. */
void xhr_serve(struct app *app, struct exchange *exchange, struct slice path);

#endif
