#include "base/rawjson.h"

#include <endian.h>

#include "base/utf8.h"

/* Each skip_ function takes the position `at` and returns the one after what it names, or NULL. */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int hex_value(char c)
{
    if (is_digit(c))
        return c - '0';
    return (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : -1;
}

static bool is_at(const char *at, const char *end, char c)
{
    return at && at < end && *at == c;
}

static const char *skip_space(const char *at, const char *end)
{
    while (at && at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* Skips bytes that need no escape in a string, a word at a time. With `stop_mask` 0x80 it also
 * stops at bytes outside ASCII. */
static inline const char *skip_plain(const char *at, const char *end, unsigned char stop_mask)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t below =
            (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
        /* A borrow can mark a byte wrongly, but only after one that is rightly marked. */
        uint64_t stops = (below & ~word & ones * 0x80) | (word & ones * stop_mask);
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\' &&
           !((unsigned char)*at & stop_mask))
        at++;
    return at;
}

static const char *skip_string(const char *at, const char *end)
{
    if (!is_at(at, end, '"'))
        return NULL;
    for (at++;;) {
        at = skip_plain(at, end, 0);
        if (is_at(at, end, '"'))
            return at + 1;
        if (end - at < 2 || *at != '\\')
            return NULL;
        if (at[1] == 'u') {
            if (end - at < 6 ||
                (hex_value(at[2]) | hex_value(at[3]) | hex_value(at[4]) | hex_value(at[5])) < 0)
                return NULL;
            at += 6;
        } else if (at[1] == '"' || memchr("\\/bfnrt", at[1], 7)) {
            at += 2;
        } else {
            return NULL;
        }
    }
}

static const char *skip_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

static const char *skip_number(const char *at, const char *end)
{
    at += is_at(at, end, '-');
    at = is_at(at, end, '0') ? at + 1 : skip_digits(at, end);
    if (is_at(at, end, '.'))
        at = skip_digits(at + 1, end);
    if (is_at(at, end, 'e') || is_at(at, end, 'E')) {
        at++;
        at = skip_digits(at + (is_at(at, end, '+') || is_at(at, end, '-')), end);
    }
    return at;
}

static const char *skip_scalar(const char *at, const char *end)
{
    if (*at == '"')
        return skip_string(at, end);
    struct slice rest = {at, (size_t)(end - at)};
    if (slice_take(&rest, SLICE("true")) || slice_take(&rest, SLICE("false")) ||
        slice_take(&rest, SLICE("null")))
        return rest.data;
    return skip_number(at, end);
}

/* Skips `"name":` and the space after it. */
static const char *skip_name(const char *at, const char *end, struct slice *name)
{
    const char *after = skip_string(at, end);
    if (after)
        *name = (struct slice){at, (size_t)(after - at)};
    after = skip_space(after, end);
    return is_at(after, end, ':') ? skip_space(after + 1, end) : NULL;
}

/* Keeps the closing brackets that are due in a buffer, so depth costs no stack. */
static const char *skip_nested(const char *at, const char *end, struct buffer *closers)
{
    struct slice name;
    while (at && at < end) {
        bool opened = *at == '{' || *at == '[';
        if (opened) {
            buffer_add_char(closers, *at == '{' ? '}' : ']');
            at++;
        } else {
            at = skip_scalar(at, end);
        }
        for (;; at++, opened = false) {
            if (!closers->len)
                return at;
            at = skip_space(at, end);
            if (!is_at(at, end, closers->data[closers->len - 1]))
                break;
            closers->len--;
        }
        if (!opened)
            at = is_at(at, end, ',') ? skip_space(at + 1, end) : NULL;
        if (closers->data[closers->len - 1] == '}')
            at = skip_name(at, end, &name);
    }
    return NULL;
}

static const char *skip_value(const char *at, const char *end, struct slice *value)
{
    struct buffer closers = {0};
    const char *after = skip_nested(at, end, &closers);
    buffer_free(&closers);
    *value = after ? (struct slice){at, (size_t)(after - at)} : SLICE_NONE;
    return skip_space(after, end);
}

struct slice rawjson_parse(struct slice text)
{
    if (!text.len)
        return SLICE_NONE;
    const char *end = text.data + text.len;
    struct slice value;
    return skip_value(skip_space(text.data, end), end, &value) == end ? value : SLICE_NONE;
}

static void clear_fields(const struct rawjson_field *fields)
{
    for (; fields->name; fields++)
        *fields->value = SLICE_NONE;
}

static void keep_member(const struct rawjson_field *fields, struct slice name, struct slice value)
{
    struct buffer storage = {0};
    name = rawjson_text(name, &storage);
    for (; fields->name; fields++)
        if ((!name.len || name.data[0] == fields->name[0]) && slice_is(name, fields->name))
            *fields->value = value;
    buffer_free(&storage);
}

static bool scan_object(struct slice text, const struct rawjson_field *fields)
{
    const char *end = text.data + text.len;
    const char *at = skip_space(text.data, end);
    if (!is_at(at, end, '{'))
        return false;
    at = skip_space(at + 1, end);
    for (bool more = !is_at(at, end, '}'); more;) {
        struct slice name = SLICE_NONE, value;
        at = skip_value(skip_name(at, end, &name), end, &value);
        if (!at)
            return false;
        keep_member(fields, name, value);
        more = is_at(at, end, ',');
        at = skip_space(at + more, end);
    }
    return is_at(at, end, '}') && skip_space(at + 1, end) == end;
}

bool rawjson_pick(struct slice text, const struct rawjson_field *fields)
{
    clear_fields(fields);
    if (text.len && scan_object(text, fields))
        return true;
    clear_fields(fields);
    return false;
}

struct slice rawjson_member(struct slice text, const char *name)
{
    struct slice value;
    rawjson_pick(text, (struct rawjson_field[]){{name, &value}, {0}});
    return value;
}

bool rawjson_next_item(struct slice *rest, struct slice *item)
{
    if (!rest->len || (rest->data[0] != '[' && rest->data[0] != ','))
        return false;
    const char *end = rest->data + rest->len;
    const char *after = skip_value(skip_space(rest->data + 1, end), end, item);
    *rest = after ? (struct slice){after, (size_t)(end - after)} : SLICE_NONE;
    return after != NULL;
}

/* The escapes that are one letter, and what each stands for. */
static const char escape_letters[] = "\"\\bfnrt/";
static const char escape_values[] = "\"\\\b\f\n\r\t/";

static uint32_t take_hex4(struct slice *text)
{
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++)
        unit = unit << 4 | (uint32_t)hex_value(text->data[i]);
    *text = slice_skip(*text, 4);
    return unit;
}

/* Takes what follows a backslash. */
static uint32_t take_escape(struct slice *text)
{
    char letter = text->data[0];
    *text = slice_skip(*text, 1);
    if (letter != 'u')
        return (uint32_t)escape_values[strchr(escape_letters, letter) - escape_letters];
    uint32_t high = take_hex4(text);
    if (high < 0xd800 || high > 0xdfff)
        return high;
    struct slice rest = *text;
    uint32_t low = high < 0xdc00 && slice_take(&rest, SLICE("\\u")) ? take_hex4(&rest) : 0;
    if (low < 0xdc00 || low > 0xdfff)
        return UTF8_REPLACEMENT;
    *text = rest;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

struct slice rawjson_text(struct slice value, struct buffer *storage)
{
    if (!rawjson_is_string(value))
        return value;
    struct slice rest = {value.data + 1, value.len - 2};
    if (!memchr(rest.data, '\\', rest.len))
        return rest;
    storage->len = 0;
    buffer_reserve(storage, rest.len);
    for (;;) {
        buffer_add(storage, slice_split(&rest, '\\'));
        if (!rest.data)
            return buffer_slice(storage);
        utf8_encode(storage, take_escape(&rest));
    }
}

struct slice rawjson_string(struct slice value, struct buffer *storage)
{
    return rawjson_is_string(value) ? rawjson_text(value, storage) : SLICE_NONE;
}

static void add_escape(struct buffer *out, uint32_t character)
{
    for (size_t i = 0; escape_values[i]; i++) {
        if (character == (uint32_t)escape_values[i]) {
            buffer_add(out, (struct slice){(char[]){'\\', escape_letters[i]}, 2});
            return;
        }
    }
    if (character >= 0x10000) {
        buffer_printf(out, "\\u%04x", 0xd800 + ((character - 0x10000) >> 10));
        character = 0xdc00 + (character & 0x3ff);
    }
    buffer_printf(out, "\\u%04x", character);
}

static void quote(struct buffer *out, struct slice text, bool ascii_only)
{
    buffer_reserve(out, text.len + text.len / 8 + 2);
    buffer_add_char(out, '"');
    while (text.len) {
        size_t plain = (size_t)(skip_plain(text.data, text.data + text.len, 0x80) - text.data);
        buffer_add(out, (struct slice){text.data, plain});
        text = slice_skip(text, plain);
        if (!text.len)
            break;
        uint32_t character = UTF8_REPLACEMENT;
        size_t len = utf8_decode(text, &character);
        if (len > 1 && !ascii_only)
            buffer_add(out, (struct slice){text.data, len});
        else
            add_escape(out, character);
        text = slice_skip(text, len ? len : 1);
    }
    buffer_add_char(out, '"');
}

void rawjson_quote(struct buffer *out, struct slice text)
{
    quote(out, text, false);
}

void rawjson_quote_ascii(struct buffer *out, struct slice text)
{
    quote(out, text, true);
}

void rawjson_add_name(struct buffer *out, const char *name)
{
    rawjson_separate(out);
    buffer_add_char(out, '"');
    buffer_add_text(out, name);
    buffer_add(out, SLICE("\":"));
}

void rawjson_add_string(struct buffer *out, const char *name, struct slice text)
{
    rawjson_add_name(out, name);
    rawjson_quote(out, text);
}

void rawjson_add_number(struct buffer *out, const char *name, uint64_t number)
{
    rawjson_add_name(out, name);
    buffer_add_u64(out, number);
}
