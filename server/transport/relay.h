/* server/transport/relay.h: takes an HTTP request to the connection that it is about.
 *
 * A connection lives in the worker that opened it, which holds it under a key. A request for it is
 * a visit. One that lands on another worker travels there and back through the broker, so nothing
 * needs sticky routing. */
#ifndef CRIER_SERVER_TRANSPORT_RELAY_H
#define CRIER_SERVER_TRANSPORT_RELAY_H

#include "base/table.h"
#include "server/app.h"

/* A token is a key that starts with its worker's id. Any other key has a dot in it. */
enum {
    TOKEN_BYTES = 28,
    MAX_KEY_BYTES = 32
};

/* These numbers cross between workers, so new ones go at the end. */
enum visit_kind {
    VISIT_PROBE,    /* asks whether the visit with the same id still waits there */
    VISIT_ABANDON,  /* the client of the visit whose id is `number` has gone */
    VISIT_SEND,     /* `body` is a client's message */
    VISIT_POLL,     /* `number` is the cursor's, and `amount` the time-out in milliseconds */
    VISIT_XHR_SEND, /* `body` is an array of messages, and `number` the request's serial */
    VISIT_XHR_READ, /* `amount` is how many bytes to stop after */
};

enum visit_outcome {
    VISIT_ANSWERED,
    VISIT_LAST_ANSWER, /* and the connection has closed */
    VISIT_GONE,        /* there is no such connection */
    VISIT_FAILED,      /* its worker could not be reached */
};

/* Borrowed until the visit is parked or answered. */
struct visit_request {
    enum visit_kind kind;
    struct slice key;
    uint64_t number;
    uint64_t amount;
    struct slice body;
};

/* Embedded in the visitor, who sets the callbacks and zeroes the rest. */
struct visit {
    /* Called exactly once, perhaps before relay_visit() returns. It may free the visit or use it
     * again. `body` is borrowed. */
    void (*answered)(struct visit *visit, enum visit_outcome outcome, struct slice body);
    /* It has begun to wait at a connection of this worker. May be NULL. */
    void (*parked)(struct visit *visit);
    uint64_t id;
    struct journey *journey; /* NULL unless it is away at another worker */
    struct held *host;       /* NULL unless it waits at a connection of this worker */
};

/* Embedded in a connection's transport. */
struct held {
    struct table_entry entry;
    const struct held_ops *ops;
};

struct held_ops {
    /* It must answer the visit, now or later. */
    void (*visit)(struct held *held, struct visit *visit, const struct visit_request *request);
    /* It must end, and let go of its key. */
    void (*evict)(struct held *held);
};

struct relay *relay_new(struct broker *broker);
/* Evicts what is still held and fails the visits that are away. Accepts NULL. */
void relay_free(struct relay *relay);

void relay_make_token(const struct relay *relay, char token[TOKEN_BYTES]);

/* `key` must be new, and last until relay_let_go(). */
void relay_hold(struct relay *relay, struct held *held, const struct held_ops *ops,
                struct slice key);
void relay_let_go(struct relay *relay, struct held *held);
bool relay_holds(const struct relay *relay, struct slice key);

/* Other workers find a token by the id in it, but a key that a client chose needs a channel of its
 * own. `ready` is called once that works, and again after each lost link. */
struct doorbell *doorbell_new(struct relay *relay, struct slice key, void (*ready)(void *context),
                              void *context);
void doorbell_free(struct doorbell *doorbell);

/* A visit to another worker fails if it is not answered within `wait_ms` and a margin. */
void relay_visit(struct relay *relay, struct visit *visit, const struct visit_request *request,
                 uint64_t wait_ms);

/* Has a visit that is still unanswered answered now, with VISIT_GONE. */
void relay_abandon(struct visit *visit);

static inline void visit_answer(struct visit *visit, enum visit_outcome outcome, struct slice body)
{
    visit->host = NULL;
    visit->answered(visit, outcome, body);
}

#endif
