/* Key sets: a line that stands for a signature, then the set. */
#include "auth/jwt_keys.h"
#include "tests/fuzz/fuzz.h"

void fuzz_jwks(struct slice input)
{
    struct slice signature = slice_split(&input, '\n');
    struct jwt_keys keys = {0};
    jwt_keys_add_set(&keys, input);
    for (enum jwt_algorithm algorithm = JWT_HS256; algorithm < JWT_UNSUPPORTED; algorithm++) {
        struct jwt_proof proof = {algorithm, SLICE("k1"), SLICE("text"), signature};
        /* A set may hold a key so weak that anything verifies, but never a shared secret. */
        require(jwt_keys_verify(&keys, &proof) != JWT_VERIFIED || algorithm != JWT_HS256);
    }
    jwt_keys_free(&keys);
}
