/* base/utf8.h: strict UTF-8, with no overlong forms and no surrogates. */
#ifndef CRIER_BASE_UTF8_H
#define CRIER_BASE_UTF8_H

#include "base/buffer.h"

enum {
    UTF8_REPLACEMENT = 0xfffd
};

bool utf8_valid(struct slice text);

/* Reads the character that starts non-empty `text` and returns its length, or 0 if malformed. */
size_t utf8_decode(struct slice text, uint32_t *character);

void utf8_encode(struct buffer *out, uint32_t character);

/* The longest start of `text` that fits `max_bytes` and cuts no character in two. */
struct slice utf8_truncate(struct slice text, size_t max_bytes);

/* The number of characters in valid `text`. */
size_t utf8_count(struct slice text);

#endif
