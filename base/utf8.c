#include "base/utf8.h"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t utf8_decode(struct slice text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text.data[0];
    if (lead < 0x80) {
        *character = lead;
        return 1;
    }
    size_t len = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || len > text.len)
        return 0;
    uint32_t value = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if (!is_continuation(text.data[i]))
            return 0;
        value = value << 6 | ((unsigned char)text.data[i] & 0x3f);
    }
    if (value < smallest[len] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return len;
}

bool utf8_valid(struct slice text)
{
    while (text.len) {
        uint64_t word;
        if (text.len >= sizeof word) {
            memcpy(&word, text.data, sizeof word);
            if (!(word & 0x8080808080808080)) {
                text = slice_skip(text, sizeof word);
                continue;
            }
        }
        uint32_t character;
        size_t len = utf8_decode(text, &character);
        if (!len)
            return false;
        text = slice_skip(text, len);
    }
    return true;
}

void utf8_encode(struct buffer *out, uint32_t character)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_add_char(out, (char)(leads[more] | character >> (6 * more)));
    while (more--)
        buffer_add_char(out, (char)(0x80 | (character >> (6 * more) & 0x3f)));
}

struct slice utf8_truncate(struct slice text, size_t max_bytes)
{
    if (text.len > max_bytes) {
        text.len = max_bytes;
        for (int back = 0; back < 3 && text.len && is_continuation(text.data[text.len]); back++)
            text.len--;
    }
    return text;
}

size_t utf8_count(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += !is_continuation(text.data[i]);
    return count;
}
