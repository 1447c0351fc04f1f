#include "base/glob.h"

bool glob_match(struct slice pattern, struct slice text)
{
    if (!slice_take(&text, slice_split(&pattern, '*')))
        return false;
    if (!pattern.data)
        return text.len == 0;
    for (;;) {
        struct slice part = slice_split(&pattern, '*');
        if (part.len > text.len)
            return false;
        if (!pattern.data)
            return slice_equal(slice_skip(text, text.len - part.len), part);
        if (!part.len)
            continue;
        /* The earliest place leaves the most for later parts, so nothing needs backtracking. */
        const char *found = memmem(text.data, text.len, part.data, part.len);
        if (!found)
            return false;
        text = slice_skip(text, (size_t)(found - text.data) + part.len);
    }
}
