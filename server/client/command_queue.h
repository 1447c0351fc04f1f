/* server/client/command_queue.h: what a connection has asked for, done one command at a time and in
 * order, however long a hook or Redis takes. Any command may close the connection, which frees the
 * command queue and cancels whatever it waits for. */
#ifndef CRIER_SERVER_CLIENT_COMMAND_QUEUE_H
#define CRIER_SERVER_CLIENT_COMMAND_QUEUE_H

#include "server/client/connection.h"

/* It must, now or later, call command_queue_then() or close the connection. `text` is borrowed
 * until the command ends. */
typedef void command_fn(struct connection *connection, struct slice text);

/* Queues a command with a copy of `text`. */
void command_queue_add(struct connection *connection, command_fn *run, struct slice text);

/* Whether more waits in it than a connection may now hold. */
bool command_queue_is_overfull(const struct connection *connection);

/* Queues a client's message, which runs at once unless it has to wait for earlier commands or
 * for message-rate. False if that closed the connection, as too many waiting messages do. */
bool command_queue_add_message(struct connection *connection, command_fn *run, struct slice text);

/* Spends what a message costs under message-rate, if the connection can afford it now. */
bool command_queue_afford_message(struct connection *connection);

/* Spends as much as that many messages cost, so that later ones may have to wait. */
void command_queue_charge(struct connection *connection, size_t messages);

/* Makes the first command the current one without running it: its work has begun elsewhere. */
void command_queue_hold(struct connection *connection);

/* The current command's text. */
struct slice command_queue_text(const struct connection *connection);

/* Keeps the result of an access_ call, so that it can be cancelled. With NULL, the connection is
 * not touched: the verdict has come already, and may have closed it. */
void command_queue_await(struct connection *connection, struct access_check *check);

/* The verdict has come. */
void command_queue_decided(struct connection *connection);

/* Subscribes on the current command's behalf. */
void command_queue_subscribe(struct connection *connection, const struct hub_request *request);

/* Holds the current command until command_wait_end(). The result outlives the connection, so it can
 * be the context of a call that cannot be cancelled. */
struct command_wait *command_queue_wait(struct connection *connection, void *owner);

/* Frees `wait` and returns its owner, or NULL if the connection has closed. The command goes on
 * only after the caller has returned. */
void *command_wait_end(struct command_wait *wait);

/* Holds the current command for a tick of the timers. */
void command_queue_delay(struct connection *connection);

/* Once the command's subscriptions are live and nothing holds it, runs `next` on the same text, or
 * with NULL ends it. */
void command_queue_then(struct connection *connection, command_fn *next);

/* Ends the current command, which has subscribed. Following commands that run `alike` start at
 * once, so that their trips to the store overlap; their subscriptions still go live in order. */
void command_queue_overlap(struct connection *connection, command_fn *alike);

/* Whether the current command has started before the subscriptions of earlier ones are live. */
bool command_queue_is_early(const struct connection *connection);

/* For server/client/connection.c. `refuse` ends a connection that is not yet open, with a 503 and a
 * static `reason`. */
void command_queue_on_subscribed(struct connection *connection, struct slice channel);
void command_queue_refuse(struct connection *connection, const char *reason);
void command_queue_free(struct connection *connection);

#endif
