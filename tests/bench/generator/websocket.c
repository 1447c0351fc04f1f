#include <err.h>

#include "base/alloc.h"
#include "tests/bench/generator/protocols.h"
#include "tests/bench/generator/replies.h"
#include "tests/bench/websocket_frame.h"

/* Where the last message had its stamp, which is where the next one is likely to. */
static size_t stamp_offset;

static void take_other(struct connection *connection, int kind, struct slice payload)
{
    if (kind == FRAME_TEXT) {
        const char *mark = memchr(payload.data, STAMP_MARK, payload.len);
        if (!mark) {
            replies_scan(connection, payload);
            return;
        }
        stamp_offset = (size_t)(mark - payload.data);
        stats_scan(&connection->reader, slice_skip(payload, stamp_offset));
    } else if (kind == FRAME_PING) {
        frame_write(&connection->output, FRAME_PONG, payload, true);
    } else if (kind == FRAME_CLOSE && payload.len >= 2) {
        int code = (uint8_t)payload.data[0] << 8 | (uint8_t)payload.data[1];
        stats_fault("the server closed a WebSocket with %d %.*s", code,
                    SLICE_ARGS(slice_skip(payload, 2)));
    } else {
        stats_fault("the server sent a WebSocket frame that starts with 0x%02x", kind);
    }
}

/* Borrowed until the next call. */
static struct slice inflated(struct connection *connection, struct slice payload)
{
    static Bytef text[128 * 1024];
    if (!connection->inflater) {
        connection->inflater = xcalloc(1, sizeof *connection->inflater);
        if (inflateInit2(connection->inflater, -MAX_WBITS) != Z_OK)
            errx(1, "cannot start zlib");
    }
    z_stream *inflater = connection->inflater;
    inflater->next_out = text;
    inflater->avail_out = sizeof text;
    const struct slice parts[] = {payload, SLICE("\0\0\xff\xff")};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        inflater->next_in = (Bytef *)parts[i].data;
        inflater->avail_in = (uInt)parts[i].len;
        int outcome = inflate(inflater, Z_SYNC_FLUSH);
        if (outcome == Z_STREAM_END) {
            inflateReset(inflater);
            break;
        }
        if (outcome != Z_OK)
            stats_fault("the server sent a message that cannot be inflated");
    }
    return (struct slice){(const char *)text, sizeof text - inflater->avail_out};
}

/* `frames` are whole. An ack covers all earlier events, so only the last needs one. */
static void acknowledge(struct connection *connection, struct slice frames)
{
    static struct buffer ack;
    struct slice payload, event = SLICE_NONE;
    for (size_t len; (len = frame_read(frames, &payload)); frames = slice_skip(frames, len)) {
        if (memchr(payload.data, STAMP_MARK, payload.len))
            event = payload;
    }
    if (!event.data)
        return;
    struct slice id = text_after(event, "\"id\":\"");
    ack.len = 0;
    buffer_add_text(&ack, connection->ack);
    buffer_add(&ack, slice_split(&id, '"'));
    buffer_add_text(&ack, "\"}}");
    connection_queue(connection, buffer_slice(&ack));
}

static size_t parse(struct connection *connection, struct slice input)
{
    if (!connection->in_body)
        return http_parse_stream_head(connection, input);
    struct slice rest = input;
    struct slice payload;
    for (size_t len; (len = frame_read(rest, &payload)); rest = slice_skip(rest, len)) {
        int kind = (uint8_t)rest.data[0];
        if (connection->only_counts && !connection->awaited &&
            (kind == FRAME_TEXT || kind == FRAME_COMPRESSED_TEXT)) {
            stats.delivered++;
            continue;
        }
        if (kind == FRAME_COMPRESSED_TEXT) {
            payload = inflated(connection, payload);
            kind = FRAME_TEXT;
        }
        struct stamp stamp;
        if (kind == FRAME_TEXT && stamp_offset + STAMP_SIZE <= payload.len &&
            stamp_read(payload.data + stamp_offset, &stamp))
            stats_delivery(&connection->reader, stamp);
        else
            take_other(connection, kind, payload);
    }
    if (connection->ack)
        acknowledge(connection, (struct slice){input.data, input.len - rest.len});
    return input.len - rest.len;
}

static void frame(struct connection *connection, struct slice message)
{
    frame_write(&connection->output, FRAME_TEXT, message, true);
}

const struct protocol websocket_protocol = {"websocket", parse, frame};
