#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

enum {
    MIN_CAPACITY = 120
};

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->len + extra;
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : MIN_CAPACITY;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = xrealloc(buffer->data, buffer->capacity);
}

void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
    char digits[20];
    char *end = digits + sizeof digits, *start = u64_format_before(end, value);
    buffer_add(buffer, (struct slice){start, (size_t)(end - start)});
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = 1;;) {
        char *at = buffer_reserve(buffer, needed);
        size_t room = buffer->capacity - buffer->len;
        va_list args;
        va_start(args, format);
        int written = vsnprintf(at, room, format, args);
        va_end(args);
        if (written < 0)
            return;
        if ((size_t)written < room) {
            buffer->len += (size_t)written;
            return;
        }
        needed = (size_t)written + 1;
    }
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void buffer_drop(struct buffer *buffer, size_t count)
{
    buffer->len -= count;
    if (buffer->len)
        memmove(buffer->data, buffer->data + count, buffer->len);
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->data) /* most are never used, and this spares them a call into the C library */
        free(buffer->data);
    *buffer = (struct buffer){0};
}
