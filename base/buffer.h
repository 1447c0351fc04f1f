/* base/buffer.h: growable bytes. A zeroed buffer is empty; it owns `data` until buffer_free(). */
#ifndef CRIER_BASE_BUFFER_H
#define CRIER_BASE_BUFFER_H

#include "base/slice.h"

struct buffer {
    char *data;
    size_t len;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` bytes and returns where they go; the caller then raises `len`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->capacity - buffer->len < extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

/* `bytes` must not point into the buffer. */
static inline void buffer_add(struct buffer *buffer, struct slice bytes)
{
    if (bytes.len) {
        memcpy(buffer_reserve(buffer, bytes.len), bytes.data, bytes.len);
        buffer->len += bytes.len;
    }
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, slice_of(text));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    *buffer_reserve(buffer, 1) = c;
    buffer->len++;
}

/* Valid until the buffer next changes; never SLICE_NONE. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : "", buffer->len};
}

void buffer_add_u64(struct buffer *buffer, uint64_t value);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);

/* The contents with a NUL after them, valid until the buffer next changes. */
char *buffer_text(struct buffer *buffer);

/* Removes the first `count` bytes. */
void buffer_drop(struct buffer *buffer, size_t count);

/* Leaves the buffer empty and ready for use. */
void buffer_free(struct buffer *buffer);

#endif
