/* auth/jwt.h: takes a JSON Web Token apart, and reads its claims. A problem is static text that
 * is fit to show to the client. */
#ifndef CRIER_AUTH_JWT_H
#define CRIER_AUTH_JWT_H

#include "auth/access.h"
#include "auth/jwt_keys.h"
#include "base/buffer.h"

/* Starts zeroed, and owns the buffers that `proof` points into until jwt_free(). */
struct jwt {
    struct jwt_proof proof;
    struct buffer signed_text, header, claims, signature, key_id;
};

/* Returns the problem with the token's form, or NULL. Nothing in it is to be believed until a key
 * has verified `proof`. */
const char *jwt_parse(struct jwt *token, struct slice text);

/* Returns the problem with a verified token's claims, or NULL after putting them in `identity`. */
const char *jwt_read_claims(const struct jwt *token, const struct access_options *app,
                            uint64_t now_ms, struct identity *identity);

void jwt_free(struct jwt *token);

#endif
