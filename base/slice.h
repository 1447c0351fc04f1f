/* base/slice.h: a borrowed view of bytes, not NUL-terminated. NULL `data` means "absent". */
#ifndef CRIER_BASE_SLICE_H
#define CRIER_BASE_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t len;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})
#define SLICE_NONE ((struct slice){NULL, 0})
/* The arguments for printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).len, (slice).data ? (slice).data : ""

/* NULL gives SLICE_NONE. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text ? strlen(text) : 0};
}

static inline bool slice_starts(struct slice text, struct slice prefix)
{
    return text.len >= prefix.len && (!prefix.len || !memcmp(text.data, prefix.data, prefix.len));
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && slice_starts(a, b);
}

static inline bool slice_is(struct slice a, const char *text)
{
    return slice_equal(a, slice_of(text));
}

/* `count` must not exceed the length. */
static inline struct slice slice_skip(struct slice text, size_t count)
{
    return count ? (struct slice){text.data + count, text.len - count} : text;
}

/* Removes `prefix` from `text` if it is there, and says whether it was. */
static inline bool slice_take(struct slice *text, struct slice prefix)
{
    bool found = slice_starts(*text, prefix);
    if (found)
        *text = slice_skip(*text, prefix.len);
    return found;
}

/* Compares without regard to ASCII case. */
bool slice_is_nocase(struct slice a, const char *text);

/* Returns what precedes the first `separator` and leaves what follows it in `rest`.
 * After the last part, `rest` is SLICE_NONE. */
struct slice slice_split(struct slice *rest, char separator);

/* Drops ASCII white space from both ends. */
struct slice slice_trim(struct slice text);

/* Accepts decimal digits only; false if empty or too large. */
bool slice_to_u64(struct slice text, uint64_t *value);

/* Writes the decimal digits so that they end just before `end`, and returns where they start. */
char *u64_format_before(char *end, uint64_t value);

/* A NUL-terminated copy, which the caller frees. */
char *slice_dup(struct slice text);

#endif
