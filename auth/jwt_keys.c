#include "auth/jwt_keys.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "auth/jwk.h"
#include "base/alloc.h"
#include "base/crypto.h"
#include "base/rawjson.h"

enum {
    MIN_RSA_BITS = 2048,
    ES256_HALF_BYTES = 32,
    ES256_SIGNATURE_BYTES = 2 * ES256_HALF_BYTES
};

struct jwt_key {
    enum jwt_algorithm algorithm;
    char *id;                /* NULL if it answers to any */
    struct hmac_key *secret; /* one of these two */
    EVP_PKEY *public_key;
};

enum jwt_algorithm jwt_algorithm_named(struct slice name)
{
    static const char *const names[JWT_UNSUPPORTED] = {"HS256", "RS256", "ES256", "EdDSA"};
    for (enum jwt_algorithm algorithm = 0; algorithm < JWT_UNSUPPORTED; algorithm++)
        if (slice_is(name, names[algorithm]))
            return algorithm;
    return JWT_UNSUPPORTED;
}

static enum jwt_algorithm algorithm_of(const EVP_PKEY *key)
{
    char curve[64];
    if (EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_bits(key) >= MIN_RSA_BITS)
        return JWT_RS256;
    if (EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) &&
        !strcmp(curve, SN_X9_62_prime256v1))
        return JWT_ES256;
    return EVP_PKEY_is_a(key, "ED25519") ? JWT_EDDSA : JWT_UNSUPPORTED;
}

static void add(struct jwt_keys *keys, struct jwt_key key)
{
    keys->items = xrealloc(keys->items, (keys->count + 1) * sizeof key);
    keys->items[keys->count++] = key;
}

void jwt_keys_add_secret(struct jwt_keys *keys, struct slice secret)
{
    add(keys, (struct jwt_key){.algorithm = JWT_HS256, .secret = hmac_key_new(secret)});
}

bool jwt_keys_add_file(struct jwt_keys *keys, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "jwt-key: cannot read %s: %m", path);
    size_t before = keys->count;
    bool fit = true;
    /* The empty pass phrase keeps OpenSSL from prompting for an encrypted key's. */
    for (EVP_PKEY *key; fit && (key = PEM_read_PUBKEY(file, NULL, NULL, ""));) {
        enum jwt_algorithm algorithm = algorithm_of(key);
        fit = algorithm != JWT_UNSUPPORTED;
        if (fit)
            add(keys, (struct jwt_key){.algorithm = algorithm, .public_key = key});
        else
            EVP_PKEY_free(key);
    }
    fclose(file);
    ERR_clear_error();
    if (!fit)
        return error_set(error,
                         "jwt-key: a key in %s is not RSA of %d bits or more, P-256 or Ed25519",
                         path, MIN_RSA_BITS);
    return keys->count > before ||
           error_set(error, "jwt-key: %s holds no PEM public key (BEGIN PUBLIC KEY)", path);
}

static void add_jwk(struct jwt_keys *keys, struct slice jwk)
{
    struct slice use;
    struct slice named;
    struct slice id;
    rawjson_pick(jwk, (struct rawjson_field[]){{"use", &use}, {"alg", &named}, {"kid", &id}, {0}});
    EVP_PKEY *key = rawjson_is_absent(use) || slice_is(use, "\"sig\"") ? jwk_public_key(jwk) : NULL;
    if (!key)
        return;
    struct buffer storage = {0};
    enum jwt_algorithm algorithm = algorithm_of(key);
    if (algorithm != JWT_UNSUPPORTED &&
        (rawjson_is_absent(named) ||
         jwt_algorithm_named(rawjson_string(named, &storage)) == algorithm)) {
        id = rawjson_string(id, &storage);
        add(keys, (struct jwt_key){algorithm, id.data ? slice_dup(id) : NULL, NULL, key});
    } else {
        EVP_PKEY_free(key);
    }
    buffer_free(&storage);
}

bool jwt_keys_add_set(struct jwt_keys *keys, struct slice text)
{
    struct slice rest = rawjson_member(text, "keys");
    if (!rawjson_is_array(rest))
        return false;
    for (struct slice jwk; rawjson_next_item(&rest, &jwk);)
        add_jwk(keys, jwk);
    ERR_clear_error();
    return true;
}

static bool public_key_verifies(const struct jwt_key *key, struct slice text,
                                struct slice signature)
{
    const char *digest = key->algorithm == JWT_EDDSA ? NULL : "SHA256";
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool valid =
        context &&
        EVP_DigestVerifyInit_ex(context, NULL, digest, NULL, NULL, key->public_key, NULL) == 1 &&
        EVP_DigestVerify(context, (const unsigned char *)signature.data, signature.len,
                         (const unsigned char *)text.data, text.len) == 1;
    EVP_MD_CTX_free(context);
    /* An error left in the thread's queue would be taken for the next TLS call's. */
    ERR_clear_error();
    return valid;
}

/* A token holds the two numbers side by side, where OpenSSL wants DER. */
static bool es256_verifies(const struct jwt_key *key, const struct jwt_proof *proof)
{
    if (proof->signature.len != ES256_SIGNATURE_BYTES)
        return false;
    const unsigned char *halves = (const unsigned char *)proof->signature.data;
    ECDSA_SIG *pair = ECDSA_SIG_new();
    if (!pair || !ECDSA_SIG_set0(pair, BN_bin2bn(halves, ES256_HALF_BYTES, NULL),
                                 BN_bin2bn(halves + ES256_HALF_BYTES, ES256_HALF_BYTES, NULL)))
        abort();
    unsigned char *der = NULL;
    int len = i2d_ECDSA_SIG(pair, &der);
    bool valid = len > 0 && public_key_verifies(key, proof->signed_text,
                                                (struct slice){(char *)der, (size_t)len});
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
    return valid;
}

static bool verifies(const struct jwt_key *key, const struct jwt_proof *proof)
{
    if (key->algorithm != proof->algorithm)
        return false;
    if (key->algorithm == JWT_ES256)
        return es256_verifies(key, proof);
    if (key->public_key)
        return public_key_verifies(key, proof->signed_text, proof->signature);
    char digest[SHA256_BYTES];
    hmac_key_sign(key->secret, &proof->signed_text, 1, (unsigned char *)digest);
    return crypto_equal((struct slice){digest, sizeof digest}, proof->signature);
}

enum jwt_match jwt_keys_verify(const struct jwt_keys *keys, const struct jwt_proof *proof)
{
    enum jwt_match match = JWT_UNKNOWN_KEY;
    for (size_t i = 0; i < keys->count; i++) {
        const struct jwt_key *key = &keys->items[i];
        bool both_named = key->id && proof->key_id.data;
        if (both_named && !slice_is(proof->key_id, key->id))
            continue;
        if (verifies(key, proof))
            return JWT_VERIFIED;
        if (both_named)
            match = JWT_FORGED;
    }
    return match;
}

void jwt_keys_free(struct jwt_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        free(keys->items[i].id);
        hmac_key_free(keys->items[i].secret);
        EVP_PKEY_free(keys->items[i].public_key);
    }
    free(keys->items);
    *keys = (struct jwt_keys){0};
}
