#include "base/crypto.h"

#include <stdlib.h>

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "base/alloc.h"

void crypto_random(void *bytes, size_t len)
{
    if (RAND_bytes(bytes, (int)len) != 1)
        abort();
}

uint32_t crypto_random_below(uint32_t bound)
{
    uint32_t value;
    crypto_random(&value, sizeof value);
    return (uint32_t)((uint64_t)value * bound >> 32);
}

struct hmac_key {
    EVP_MAC_CTX *keyed;
};

struct hmac_key *hmac_key_new(struct slice secret)
{
    const OSSL_PARAM sha256[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6),
                                 OSSL_PARAM_END};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    struct hmac_key *key = xmalloc(sizeof *key);
    key->keyed = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    const char *bytes = secret.data ? secret.data : "";
    if (!key->keyed || !EVP_MAC_init(key->keyed, (const unsigned char *)bytes, secret.len, sha256))
        abort();
    return key;
}

void hmac_key_free(struct hmac_key *key)
{
    if (key)
        EVP_MAC_CTX_free(key->keyed);
    free(key);
}

void hmac_key_sign(const struct hmac_key *key, const struct slice *parts, size_t count,
                   unsigned char digest[SHA256_BYTES])
{
    EVP_MAC_CTX *mac = EVP_MAC_CTX_dup(key->keyed);
    bool ok = mac != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = EVP_MAC_update(mac, (const unsigned char *)parts[i].data, parts[i].len);
    size_t len;
    if (!ok || !EVP_MAC_final(mac, digest, &len, SHA256_BYTES))
        abort();
    EVP_MAC_CTX_free(mac);
}

void crypto_hmac_sha256(struct slice key, struct slice text, unsigned char digest[SHA256_BYTES])
{
    struct hmac_key *prepared = hmac_key_new(key);
    hmac_key_sign(prepared, &text, 1, digest);
    hmac_key_free(prepared);
}

bool crypto_equal(struct slice a, struct slice b)
{
    return a.len == b.len && CRYPTO_memcmp(a.data, b.data, a.len) == 0;
}

void hex_encode(struct buffer *out, const void *bytes, size_t len)
{
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *byte = bytes; len; len--, byte++) {
        buffer_add_char(out, digits[*byte >> 4]);
        buffer_add_char(out, digits[*byte & 15]);
    }
}

void base64url_encode(struct buffer *out, const void *bytes, size_t len)
{
    char *text = buffer_reserve(out, len / 3 * 4 + 5);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)len);
    size_t unpadded = (len * 4 + 2) / 3;
    for (size_t i = 0; i < unpadded; i++) {
        if (text[i] == '+')
            text[i] = '-';
        else if (text[i] == '/')
            text[i] = '_';
    }
    out->len += unpadded;
}

bool base64url_decode(struct buffer *out, struct slice text)
{
    if (text.len % 4 == 1)
        return false;
    struct buffer padded = {0};
    buffer_add(&padded, text);
    bool valid = true;
    for (size_t i = 0; i < padded.len; i++) {
        char c = padded.data[i];
        if (c == '-')
            padded.data[i] = '+';
        else if (c == '_')
            padded.data[i] = '/';
        else /* OpenSSL would pass over white space and padding. */
            valid &= (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
    }
    while (padded.len % 4)
        buffer_add_char(&padded, '=');
    valid = valid && EVP_DecodeBlock((unsigned char *)buffer_reserve(out, padded.len),
                                     (unsigned char *)buffer_text(&padded), (int)padded.len) >= 0;
    if (valid)
        out->len += text.len * 3 / 4;
    buffer_free(&padded);
    return valid;
}
