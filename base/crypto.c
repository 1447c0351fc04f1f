#include "base/crypto.h"

#include <stdlib.h>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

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

void crypto_hmac_sha256(struct slice key, struct slice text, unsigned char digest[SHA256_BYTES])
{
    if (!HMAC(EVP_sha256(), key.data ? key.data : "", (int)key.len,
              (const unsigned char *)text.data, text.len, digest, NULL))
        abort();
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
