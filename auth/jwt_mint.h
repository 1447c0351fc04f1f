/* auth/jwt_mint.h: makes the HS256 tokens that an app accepts. Needs no loop. */
#ifndef CRIER_AUTH_JWT_MINT_H
#define CRIER_AUTH_JWT_MINT_H

#include "auth/access.h"
#include "base/buffer.h"

/* What a token says. Borrowed for the call. */
struct jwt_grant {
    struct slice user_id;               /* or SLICE_NONE */
    struct slice user_info;             /* valid JSON text, or SLICE_NONE */
    const struct string_list *channels; /* names or globs; may be NULL */
    uint64_t lifetime_ms;               /* the expiry is rounded up to a whole second */
};

/* Appends a token signed with the app's `jwt_secret`, or without one its first secret, and naming
 * its audience and issuer if it has them. */
void jwt_mint(const struct access_options *app, const struct jwt_grant *grant, struct buffer *out);

#endif
