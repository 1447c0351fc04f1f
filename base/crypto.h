/* base/crypto.h: randomness, digests and their text forms, on OpenSSL. Event-loop thread only. */
#ifndef CRIER_BASE_CRYPTO_H
#define CRIER_BASE_CRYPTO_H

#include "base/buffer.h"

enum {
    SHA256_BYTES = 32
};

/* Unguessable bytes. Safe across fork(). */
void crypto_random(void *bytes, size_t len);

/* A number below `bound`, for jitter. */
uint32_t crypto_random_below(uint32_t bound);

/* An HMAC-SHA256 key, prepared once: OpenSSL takes several times longer to look the algorithm up
 * and key it than to sign a short text. The caller owns it; hmac_key_free() accepts NULL. */
struct hmac_key;
struct hmac_key *hmac_key_new(struct slice secret);
void hmac_key_free(struct hmac_key *key);
/* Signs `parts` as if they were joined. */
void hmac_key_sign(const struct hmac_key *key, const struct slice *parts, size_t count,
                   unsigned char digest[SHA256_BYTES]);

/* For a key that is used once. */
void crypto_hmac_sha256(struct slice key, struct slice text, unsigned char digest[SHA256_BYTES]);

/* Takes the same time wherever equally long inputs differ. */
bool crypto_equal(struct slice a, struct slice b);

/* Each appends to `out`. Hex is lower case; base64url has no padding. */
void hex_encode(struct buffer *out, const void *bytes, size_t len);
void base64url_encode(struct buffer *out, const void *bytes, size_t len);
/* False, leaving `out` as it was, if `text` is not unpadded base64url. */
bool base64url_decode(struct buffer *out, struct slice text);

#endif
