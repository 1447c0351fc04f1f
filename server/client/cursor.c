#include "server/client/cursor.h"

#include "base/alloc.h"

enum {
    KEY_DIGITS = 6,
    POSITION_DIGITS = 9,
    ENTRY_DIGITS = KEY_DIGITS + POSITION_DIGITS,
    MAX_ENTRIES = 128,
    MAX_TOKEN_BYTES = 32,
};

static const char digits[64] = {"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_"};

static const char *find_digit(char c)
{
    return memchr(digits, c, sizeof digits);
}

bool is_url_safe(struct slice text)
{
    bool is_safe = true;
    for (size_t i = 0; i < text.len; i++) {
        unsigned c = (unsigned char)text.data[i];
        is_safe &= ((c | 32) - 'a' < 26) | (c - '0' < 10) | (c == '-') | (c == '_');
    }
    return is_safe;
}

static void write_digits(char *text, size_t count, uint64_t value)
{
    for (; count--; value >>= 6)
        text[count] = digits[value & 63];
}

bool cursor_parse(struct cursor *cursor, struct slice text)
{
    cursor->token = slice_split(&text, '.');
    struct slice number = slice_split(&text, '.');
    cursor->positions = text;
    return text.data && cursor->token.len <= MAX_TOKEN_BYTES && is_url_safe(cursor->token) &&
           slice_to_u64(number, &cursor->number) && text.len % ENTRY_DIGITS == 0 &&
           text.len / ENTRY_DIGITS <= MAX_ENTRIES && is_url_safe(text);
}

void cursor_add(struct buffer *out, const struct cursor *cursor)
{
    buffer_add(out, cursor->token);
    buffer_add_char(out, '.');
    buffer_add_u64(out, cursor->number);
    buffer_add_char(out, '.');
    buffer_add(out, cursor->positions);
}

/* The offset of the channel's entry, or the length if it has none. */
static size_t find_entry(struct slice positions, uint64_t channel_key)
{
    char key[KEY_DIGITS];
    write_digits(key, KEY_DIGITS, channel_key);
    size_t at = 0;
    while (at < positions.len && memcmp(positions.data + at, key, KEY_DIGITS) != 0)
        at += ENTRY_DIGITS;
    return at;
}

uint64_t cursor_position(struct slice positions, uint64_t channel_key)
{
    size_t at = find_entry(positions, channel_key);
    uint64_t position = 0;
    for (size_t i = KEY_DIGITS; at < positions.len && i < ENTRY_DIGITS; i++)
        position = position << 6 | (uint64_t)(find_digit(positions.data[at + i]) - digits);
    return position;
}

void positions_track(struct positions *positions, uint64_t channel_key, uint64_t position)
{
    size_t at = find_entry(positions_slice(positions), channel_key);
    if (!position || at < positions->len || at / ENTRY_DIGITS >= MAX_ENTRIES)
        return;
    positions->len += ENTRY_DIGITS;
    positions->text = xrealloc(positions->text, positions->len);
    write_digits(positions->text + at, KEY_DIGITS, channel_key);
    write_digits(positions->text + at + KEY_DIGITS, POSITION_DIGITS, position);
}

void positions_advance(struct positions *positions, uint64_t channel_key, uint64_t position)
{
    size_t at = find_entry(positions_slice(positions), channel_key);
    if (at < positions->len)
        write_digits(positions->text + at + KEY_DIGITS, POSITION_DIGITS, position);
}
