/* server/client/connection.h: one client, whatever carries its messages. */
#ifndef CRIER_SERVER_CLIENT_CONNECTION_H
#define CRIER_SERVER_CLIENT_CONNECTION_H

#include "base/id_table.h"
#include "base/metrics.h"
#include "base/rate.h"
#include "base/timer.h"
#include "channels/event.h"
#include "channels/hub.h"
#include "server/app/app.h"

/* Pusher's: clients give up from 4000, retry after a pause from 4100, and at once from 4200. */
enum close_code {
    CLOSE_UNKNOWN_APP = 4001,
    CLOSE_BAD_PATH = 4005,
    CLOSE_BAD_VERSION = 4006,
    CLOSE_UNSUPPORTED_PROTOCOL = 4007,
    CLOSE_UNAUTHORIZED = 4009,
    CLOSE_OVERLOADED = 4100,
    CLOSE_RECONNECT = 4200,
    CLOSE_SILENT = 4201,
};

struct connection;

/* A transport frames messages, writes them and closes. It owns the connection's memory. */
struct transport {
    const char *name;
    enum metric gauge;
    /* As in subscriber_ops. */
    bool (*flush)(struct connection *connection);
    /* Sends what it can of the backlog and tells the client why; then, now or later, calls
     * connection_release(). The connection has already left its channels. */
    void (*close)(struct connection *connection, int code, const char *reason);

    /* The rest may be NULL. `subscribed` and `room` are as in subscriber_ops; `heartbeat` may
     * close. */
    void (*subscribed)(struct connection *connection, struct slice channel, uint64_t position);
    size_t (*room)(struct connection *connection);
    void (*heartbeat)(struct connection *connection);
    /* The secret by which later requests find the connection. Borrowed. */
    struct slice (*token)(const struct connection *connection);
    /* For a transport that holds its HTTP answer back until the channels in its URL are live.
     * One of the two is called; `refuse` must release the connection. */
    void (*opened)(struct connection *connection);
    void (*refuse)(struct connection *connection, int status, const char *reason);
};

/* Embedded in what must end with a connection, as a guest of the chat does. */
struct close_listener {
    void (*on_close)(struct close_listener *close_listener);
};

struct connection {
    struct subscriber subscriber;
    const struct transport *transport;
    struct app *app;
    struct identity *identity;             /* owned; may be NULL */
    struct command_queue *command_queue;   /* owned; NULL while there is nothing to do */
    struct close_listener *close_listener; /* borrowed; may be NULL */
    uint64_t connected_ms;                 /* since the Unix epoch */
    struct timer timer;
    /* These three last until it closes. */
    struct host *host;
    struct list link; /* among its host's connections */
    struct id_entry by_socket_id;
    struct rate_limit messages, client_events;
};

/* `address` is its client's address_key(). It is closed unless connection_set_open() follows in
 * time. */
void connection_init(struct connection *connection, const struct transport *transport,
                     struct app *app, uint64_t address);

/* The address_key() of its client; 0 once it has closed. */
uint64_t connection_address(const struct connection *connection);

/* Starts the heartbeat. */
void connection_set_open(struct connection *connection);

/* Whether it has been set open, even if it has closed since. */
bool connection_is_open(const struct connection *connection);

/* Ends it from the server's side. It may be gone when this returns, so this must not be called
 * from a flush or from `subscribed`. */
void connection_close(struct connection *connection, int code, const char *reason);

/* The same for one that is not yet open, with a reason numbered as an HTTP status. */
void connection_refuse(struct connection *connection, int status, const char *reason);

static inline bool connection_is_closed(const struct connection *connection)
{
    return !list_linked(&connection->link);
}

/* An IRC client has a protocol, and rules of admission, of its own. */
static inline bool connection_speaks_pusher(const struct connection *connection)
{
    return connection->transport->gauge != METRIC_CONNECTIONS_IRC;
}

/* A subscription that was not yet live is so now, or has been ended. */
void connection_end_wait(struct connection *connection, struct slice channel);

/* For its transport, which then frees the memory. */
void connection_release(struct connection *connection);

/* Queues one of the server's own messages; see message_add(). */
void connection_send(struct connection *connection, const char *name, struct slice data,
                     struct slice channel);

/* Queues pusher:subscription_error, with a reason numbered as an HTTP status. */
void connection_refuse_subscription(struct connection *connection, struct slice channel, int status,
                                    const char *reason);

/* Queues pusher:error. A `code` of 0 is sent as null. */
void connection_send_error(struct connection *connection, int code, const char *reason);
void error_message_add(struct buffer *out, int code, const char *reason);

/* `socket_id` is where the result keeps the id's text. */
struct access_client connection_as_client(struct connection *connection,
                                          char socket_id[SOCKET_ID_BYTES]);

size_t connections_count(void);

/* With the closed ones that wait to tell their client why. */
size_t connections_unreleased(void);

/* The first connection if `previous` is NULL; NULL after the last. */
struct connection *connections_next(const struct connection *previous);

/* NULL if there is none, or it has closed. */
struct connection *connections_find(uint64_t socket_id);

#endif
