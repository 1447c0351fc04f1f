/* base/rawjson.h: JSON read as slices of its own text and written into buffers.
 *
 * Events pass through byte for byte, which a tree cannot promise (it rewrites numbers and refuses
 * large ones) and would cost an allocation per value. A "value" below is the exact text of one
 * valid JSON value, borrowed from the input; SLICE_NONE stands for a missing one.
 * Only the syntax is checked: the caller checks UTF-8. */
#ifndef CRIER_BASE_RAWJSON_H
#define CRIER_BASE_RAWJSON_H

#include "base/buffer.h"

/* The value that is the whole of `text` but for white space, or SLICE_NONE. */
struct slice rawjson_parse(struct slice text);

struct rawjson_field {
    const char *name;
    struct slice *value;
};

/* Checks that `text` is one object and finds the members named in `fields`, a list that ends with
 * {0}. Of repeated names the last counts. On failure every field is SLICE_NONE. */
bool rawjson_pick(struct slice text, const struct rawjson_field *fields);

/* One member of an object, or SLICE_NONE. */
struct slice rawjson_member(struct slice text, const char *name);

/* Steps through an array value: pass the array in `rest`, then call until it returns false. */
bool rawjson_next_item(struct slice *rest, struct slice *item);

static inline bool rawjson_is_string(struct slice value)
{
    return value.len && value.data[0] == '"';
}

static inline bool rawjson_is_array(struct slice value)
{
    return value.len && value.data[0] == '[';
}

static inline bool rawjson_is_object(struct slice value)
{
    return value.len && value.data[0] == '{';
}

static inline bool rawjson_is_number(struct slice value)
{
    return value.len && (value.data[0] == '-' || (value.data[0] >= '0' && value.data[0] <= '9'));
}

/* Whether the value is missing or null. */
static inline bool rawjson_is_absent(struct slice value)
{
    return !value.len || value.data[0] == 'n';
}

/* A string's own value, or any other value's text. It is borrowed from `value`, or from `storage`
 * (which it replaces, and the caller frees) if there were escapes. It may hold NUL bytes.
 * A lone surrogate becomes U+FFFD. */
struct slice rawjson_text(struct slice value, struct buffer *storage);

/* The same, but SLICE_NONE for any value that is not a string. */
struct slice rawjson_string(struct slice value, struct buffer *storage);

/* Appends a comma, unless what comes next is the first in its object or array. */
static inline void rawjson_separate(struct buffer *out)
{
    char last = out->data[out->len - 1];
    if (last != '{' && last != '[')
        buffer_add_char(out, ',');
}

/* Appends `text` as a JSON string. Malformed UTF-8 becomes U+FFFD. */
void rawjson_quote(struct buffer *out, struct slice text);

/* The same in ASCII only, so that bytes can be counted as characters. */
void rawjson_quote_ascii(struct buffer *out, struct slice text);

/* Each appends one member to an open object. `name` needs no escapes. */
void rawjson_add_name(struct buffer *out, const char *name);
void rawjson_add_string(struct buffer *out, const char *name, struct slice text);
void rawjson_add_number(struct buffer *out, const char *name, uint64_t number);

#endif
