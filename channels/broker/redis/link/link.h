/* channels/broker/redis/link/link.h: one connection to Redis: async hiredis on the loop, plain or
 * under TLS. The link reads and writes the socket itself, so that it can drain it, write once a
 * turn and use TLS with any hiredis. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_LINK_LINK_H
#define CRIER_CHANNELS_BROKER_REDIS_LINK_LINK_H

#include <hiredis/async.h>

#include "channels/broker/redis/link/resp.h"
#include "channels/broker/redis/link/tls.h"
#include "channels/broker/redis/link/url.h"

struct redis_link;

/* Neither is called from inside a call on the link. */
struct redis_link_listener {
    /* Commands may be sent from now on. */
    void (*opened)(void *owner, struct redis_link *link);
    /* The owner must free the link, and may do so here. */
    void (*failed)(void *owner, const char *why);
};

/* Copies `address`; borrows `listener`, and `tls`, which is NULL for a plain link. */
struct redis_link *redis_link_new(const struct redis_address *address, SSL_CTX *tls,
                                  const struct redis_link_listener *listener, void *owner);

/* Unanswered commands get a NULL reply. Accepts NULL. Not to be called from `opened`, a reply or a
 * push: those use redis_link_fail(). */
void redis_link_free(struct redis_link *link);

/* Stops all traffic now, and calls `failed` later in the turn. The first reason counts. */
__attribute__((format(printf, 2, 3))) void redis_link_fail(struct redis_link *link,
                                                           const char *format, ...);

/* Accepts NULL. Replies that had arrived are still given out after a link has failed. */
bool redis_link_is_open(const struct redis_link *link);

/* Queues a command, which is written when the turn ends. `more` and `replied` may be NULL.
 * False if the link is not open; `replied` is then never called. */
bool redis_link_send(struct redis_link *link, const struct slice *words, size_t count,
                     const struct resp_arguments *more, redisCallbackFn *replied, void *context);

/* Logs in, unless `login` is empty. A refusal fails the link. */
void redis_link_log_in(struct redis_link *link, const struct redis_login *login);

/* Fails the link if `reply` is an error. True if it is an ordinary reply on a link still open. */
bool redis_link_accept(struct redis_link *link, const redisReply *reply);

/* A `replied` that only does the above; its context is the link. */
void redis_link_expect_success(redisAsyncContext *hiredis, void *reply, void *link);

/* From now on all that arrives goes to `pushed`, and nothing to a `replied`. This spares each
 * message hiredis's allocations, and each channel an entry in its table. No reply may be due. */
void redis_link_divert(struct redis_link *link,
                       void (*pushed)(void *owner, const struct resp_push *push));

/* Whether anything has arrived since the last call. */
bool redis_link_was_heard(struct redis_link *link);

size_t redis_link_unsent_bytes(const struct redis_link *link);

/* The text of a string, status or error; SLICE_NONE for any other reply. */
static inline struct slice redis_reply_text(const redisReply *reply)
{
    return reply->str ? (struct slice){reply->str, reply->len} : SLICE_NONE;
}

#endif
