/* auth/jwk.h: reads one JSON Web Key (RFC 7517). */
#ifndef CRIER_AUTH_JWK_H
#define CRIER_AUTH_JWK_H

#include <openssl/types.h>

#include "base/slice.h"

/* An RSA, P-256 or Ed25519 public key, which the caller frees; NULL for anything else. */
EVP_PKEY *jwk_public_key(struct slice jwk);

#endif
