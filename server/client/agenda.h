/* server/client/agenda.h: what a connection has asked for, done one step at a time and in order,
 * however long a hook or Redis takes. Any step may close the
 * connection, which frees the agenda and cancels whatever it waits for. */
#ifndef CRIER_SERVER_CLIENT_AGENDA_H
#define CRIER_SERVER_CLIENT_AGENDA_H

#include "server/client/connection.h"

/* It must, now or later, call agenda_then() or close the connection. `text` is borrowed until the
 * step ends. */
typedef void step_fn(struct connection *connection, struct slice text);

/* Queues a step with a copy of `text`. */
void agenda_add(struct connection *connection, step_fn *run, struct slice text);

/* The same for a client's message, which runs at once unless it has to wait for earlier steps or
 * for message-rate. False if that closed the connection, as too many waiting messages do. */
bool agenda_add_message(struct connection *connection, step_fn *run, struct slice text);

/* Spends what a message costs under message-rate, if the connection can afford it now. */
bool agenda_afford_message(struct connection *connection);

/* Makes the first step the current one without running it: its work has begun elsewhere. */
void agenda_hold(struct connection *connection);

/* The current step's text. */
struct slice agenda_text(const struct connection *connection);

/* Keeps the result of an access_ call, so that it can be cancelled. With NULL, the connection is
 * not touched: the verdict has come already, and may have closed it. */
void agenda_await(struct connection *connection, struct access_check *check);

/* The verdict has come. */
void agenda_decided(struct connection *connection);

/* Subscribes on the current step's behalf. */
void agenda_subscribe(struct connection *connection, const struct hub_request *request);

/* Once the step's subscriptions are live, runs `next` on the same text, or with NULL ends it. */
void agenda_then(struct connection *connection, step_fn *next);

/* For server/client/connection.c. */
void agenda_on_subscribed(struct connection *connection);
void agenda_free(struct connection *connection);

#endif
