/* server/client/credentials.h: what happens to a connection as its credentials age or change. */
#ifndef CRIER_SERVER_CLIENT_CREDENTIALS_H
#define CRIER_SERVER_CLIENT_CREDENTIALS_H

#include "server/client/connection.h"

/* Waits for its token to expire or, under require-auth, for something to vouch for it. */
void credentials_watch(struct connection *connection);

/* Whether a token, a signature or a hook has vouched for it. */
bool credentials_are_vouched(const struct connection *connection);

/* Ends a subscription, live or not, and tells the client. `reason` is a word of the protocol. */
void credentials_unsubscribe(struct connection *connection, struct slice channel,
                             const char *reason);

/* Records what now lets a subscription in, or with GRANT_NONE ends it as not allowed. */
void credentials_regrant(struct connection *connection, struct slice channel, enum grant grant);

/* Judges again what was public or opened by its token, by the settings now in force. */
void credentials_review(struct connection *connection);

/* Closes it as the backend asked. It may be gone when this returns. */
void credentials_terminate(struct connection *connection, enum termination termination,
                           const char *reason);
bool credentials_close_if_revoked(struct connection *connection);

/* Queues a message whose data is the token's `exp`. */
void credentials_send_expiry(struct connection *connection, const char *name);

#endif
