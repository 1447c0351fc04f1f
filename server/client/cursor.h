/* server/client/cursor.h: what an SSE or long-poll client sends back in order to resume.
 *
 * Its text is TOKEN.NUMBER.POSITIONS: the connection, how many answers it has had, and 15
 * characters for each history channel (a digest of the name, and the position). */
#ifndef CRIER_SERVER_CLIENT_CURSOR_H
#define CRIER_SERVER_CLIENT_CURSOR_H

#include "base/buffer.h"

/* Slices of its text. */
struct cursor {
    struct slice token;
    uint64_t number;
    struct slice positions;
};

bool cursor_parse(struct cursor *cursor, struct slice text);
void cursor_add(struct buffer *out, const struct cursor *cursor);

/* The position of the channel with this channel_key(), or 0. */
uint64_t cursor_position(struct slice positions, uint64_t channel_key);

/* A connection's positions, kept as their text. Zeroed, it is empty. */
struct positions {
    char *text; /* owned; free() it */
    size_t len;
};

static inline struct slice positions_slice(const struct positions *positions)
{
    return (struct slice){positions->text, positions->len};
}

/* Adds a channel, unless it is known or there is no room: a cursor has to fit in a header. The
 * channels in a URL always fit. */
void positions_track(struct positions *positions, uint64_t channel_key, uint64_t position);

/* Moves a channel on, if it is tracked. */
void positions_advance(struct positions *positions, uint64_t channel_key, uint64_t position);

/* Whether every byte is a letter, a digit, `-` or `_`. */
bool is_url_safe(struct slice text);

#endif
