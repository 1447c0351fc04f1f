#include "base/slice.h"

#include <strings.h>

#include "base/alloc.h"

bool slice_is_nocase(struct slice a, const char *text)
{
    return a.len == strlen(text) && (!a.len || !strncasecmp(a.data, text, a.len));
}

struct slice slice_split(struct slice *rest, char separator)
{
    struct slice part = *rest;
    const char *found = part.len ? memchr(part.data, separator, part.len) : NULL;
    if (found) {
        part.len = (size_t)(found - part.data);
        *rest = slice_skip(*rest, part.len + 1);
    } else {
        *rest = SLICE_NONE;
    }
    return part;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct slice slice_trim(struct slice text)
{
    while (text.len && is_space(text.data[0]))
        text = slice_skip(text, 1);
    while (text.len && is_space(text.data[text.len - 1]))
        text.len--;
    return text;
}

bool slice_to_u64(struct slice text, uint64_t *value)
{
    uint64_t total = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (unsigned char)text.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, digit, &total))
            return false;
    }
    if (text.len)
        *value = total;
    return text.len > 0;
}

char *u64_format_before(char *end, uint64_t value)
{
    do {
        *--end = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    return end;
}

char *slice_dup(struct slice text)
{
    char *copy = xmalloc(text.len + 1);
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return copy;
}
