/* server/transport/session.h: a connection that outlives its requests. Its backlog waits for the
 * next visit, and it is evicted if none comes within poll-grace. */
#ifndef CRIER_SERVER_TRANSPORT_SESSION_H
#define CRIER_SERVER_TRANSPORT_SESSION_H

#include "server/client/connection.h"
#include "server/transport/relay.h"

/* A response stops after the message that crosses this. */
enum {
    SESSION_RESPONSE_BYTES = 256 * 1024
};

/* Embedded in its transport, whose held_ops `evict` ends it with session_release(). */
struct session {
    struct connection connection;
    struct held held;
    struct visit *parked; /* the one that waits for messages, or NULL */
    struct timer timer;
    char key[MAX_KEY_BYTES];
};

static inline struct session *session_of(const struct connection *connection)
{
    return container_of(connection, struct session, connection);
}

/* Copies `key`, which must be new. */
void session_init(struct session *session, const struct transport *transport,
                  const struct held_ops *ops, struct app *app, struct slice key);

/* Starts the wait of poll-grace. Answering a visit does so too, unless that was the last answer. */
void session_await_visit(struct session *session);

/* No visit may be parked. `timed_out` must answer it, unless a flush has. */
void session_park(struct session *session, struct visit *visit, uint64_t timeout_ms,
                  void (*timed_out)(struct timer *timer));

/* Answers the parked visit, if there is one. The visitor may park another before this returns. */
void session_answer(struct session *session, enum visit_outcome outcome, struct slice body);

/* A visit that is still parked is told that the connection is gone. */
void session_release(struct session *session);

#endif
