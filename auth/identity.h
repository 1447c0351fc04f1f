/* auth/identity.h: the inside of an identity, for auth/ alone. */
#ifndef CRIER_AUTH_IDENTITY_H
#define CRIER_AUTH_IDENTITY_H

#include "auth/access.h"
#include "auth/claims.h"
#include "base/buffer.h"
#include "base/timer.h"

/* Channels that the backend took from a connection, or gave back to it. The latest comes first. */
struct withdrawn {
    struct withdrawn *next;
    uint64_t serial; /* see struct withdrawals */
    uint64_t time_ms;
    uint64_t token_digest; /* of the claims that the connection then held */
    bool is_restored;
    char glob[];
};

/* It lasts as long as its connection, so each slice is an exact allocation that it owns, or
 * SLICE_NONE. */
struct identity {
    struct slice user_id;
    struct slice user_info;
    struct slice handshake; /* the "ip" and "headers" members of a hook's request */
    struct claims claims;
    struct withdrawn *withdrawn; /* owned */
    bool is_vouched;

    struct timer timer;
    uint64_t expiring_ms; /* when to report IDENTITY_EXPIRING; 0 once that is done */
    identity_event_fn *report;
    void *context;
};

struct identity *identity_new(void);

/* The text of a JSON string or number that is not empty, or else SLICE_NONE. Borrowed as from
 * rawjson_text(). */
struct slice user_id_from_json(struct slice value, struct buffer *storage);

/* Takes JSON values. Without `info`, a user who stays the same keeps theirs. False, changing
 * nothing, if `id` is no user id. */
bool identity_set_user(struct identity *identity, struct slice id, struct slice info);

/* Replaces one of an identity's slices with a copy of `text`. */
void identity_store(struct slice *field, struct slice text);

#endif
