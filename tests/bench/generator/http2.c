/* Just enough of HTTP/2 for crier. Requests are given as HTTP/1.1 and sent as plain literals, which
 * spares the server nothing. Its windows are taken to be wide enough for what a load has in flight.
 */
#include <arpa/inet.h>
#include <ctype.h>

#include "base/alloc.h"
#include "tests/bench/generator/protocols.h"
#include "tests/bench/generator/replies.h"

enum {
    HEADER_BYTES = 9,
    DATA = 0,
    HEADERS = 1,
    RST_STREAM = 3,
    SETTINGS = 4,
    GOAWAY = 7,
    WINDOW_UPDATE = 8,
    END_STREAM = 1,
    ACK = 1,
    END_HEADERS = 4,
    STATUS_200 = 0x88,
    MAX_SHORT_LENGTH = 127,
    MAX_FRAME_BYTES = 16384,
    WINDOW_STEP = 0x10000000,
};

/* The preface, and the widest window for each stream and for the socket. */
#define OPENING                                                                                    \
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"                                                             \
    "\0\0\6\4\0\0\0\0\0\0\4\x7f\xff\xff\xff"                                                       \
    "\0\0\4\10\0\0\0\0\0\x7f\0\0\0"

static void add_frame(struct buffer *out, int type, int flags, uint32_t id, struct slice payload)
{
    uint8_t header[HEADER_BYTES] = {payload.len >> 16, payload.len >> 8, payload.len, type, flags,
                                    id >> 24,          id >> 16,         id >> 8,     id};
    buffer_add(out, (struct slice){(const char *)header, sizeof header});
    buffer_add(out, payload);
}

static void add_text(struct buffer *block, struct slice text)
{
    buffer_add_char(block, (char)(text.len < MAX_SHORT_LENGTH ? text.len : MAX_SHORT_LENGTH));
    for (size_t rest = text.len - MAX_SHORT_LENGTH; text.len >= MAX_SHORT_LENGTH; rest >>= 7) {
        buffer_add_char(block, (char)((rest & 0x7f) | (rest >> 7 ? 0x80 : 0)));
        if (!(rest >> 7))
            break;
    }
    buffer_add(block, text);
}

static void add_field(struct buffer *block, struct slice name, struct slice value)
{
    buffer_add_char(block, 0);
    add_text(block, name);
    for (size_t i = block->len - name.len; i < block->len; i++)
        block->data[i] = (char)tolower((unsigned char)block->data[i]);
    add_text(block, value);
}

void http2_request(struct connection *carrier, struct connection *asker, struct slice request)
{
    static struct buffer block;
    block.len = 0;
    struct slice line = slice_split(&request, '\n');
    add_field(&block, SLICE(":method"), slice_split(&line, ' '));
    add_field(&block, SLICE(":path"), slice_split(&line, ' '));
    add_field(&block, SLICE(":scheme"), SLICE("http"));
    while ((line = slice_trim(slice_split(&request, '\n'))).len) {
        struct slice name = slice_split(&line, ':');
        add_field(&block, name, slice_trim(line));
    }
    if (!carrier->askers.len)
        buffer_add(&carrier->output, SLICE(OPENING));
    uint32_t number = (uint32_t)asker->number;
    uint32_t id = 2 * (uint32_t)(carrier->askers.len / sizeof number) + 1;
    buffer_add(&carrier->askers, (struct slice){(const char *)&number, sizeof number});
    add_frame(&carrier->output, HEADERS, END_HEADERS | (request.len ? 0 : END_STREAM), id,
              buffer_slice(&block));
    while (request.len) {
        struct slice part = {request.data,
                             request.len < MAX_FRAME_BYTES ? request.len : MAX_FRAME_BYTES};
        request = slice_skip(request, part.len);
        add_frame(&carrier->output, DATA, request.len ? 0 : END_STREAM, id, part);
    }
    carrier->unanswered++;
}

static void frame_request(struct connection *connection, struct slice request)
{
    http2_request(connection, connection, request);
}

static void take_lines(struct connection *stream, struct slice bytes)
{
    struct buffer *input = &stream->partial_body;
    if (input->len) {
        buffer_add(input, bytes);
        buffer_drop(input, lines_parse(stream, buffer_slice(input)));
    } else {
        buffer_add(input, slice_skip(bytes, lines_parse(stream, bytes)));
    }
}

static void take_poll(struct connection *carrier, struct connection *stream, struct slice bytes,
                      bool is_last)
{
    static struct buffer request;
    buffer_add(&stream->partial_body, bytes);
    if (!is_last)
        return;
    struct slice body = buffer_slice(&stream->partial_body);
    messages_scan(stream, body);
    request.len = 0;
    http_add_next_poll(&request, stream->request, body);
    http2_request(carrier, stream, buffer_slice(&request));
    stream->partial_body.len = 0;
}

/* `index` counts the carrier's requests. */
static void take_data(struct connection *carrier, size_t index, struct slice bytes, bool is_last)
{
    uint32_t number;
    if (index >= carrier->askers.len / sizeof number) {
        stats_fault("the server answered an HTTP/2 request that was never made");
        return;
    }
    memcpy(&number, carrier->askers.data + index * sizeof number, sizeof number);
    if (carrier->protocol == &http2_poll_protocol)
        take_poll(carrier, connection_at(number), bytes, is_last);
    else if (carrier->protocol == &http2_sse_protocol && bytes.len)
        take_lines(connection_at(number), bytes);

    carrier->window_used += (uint32_t)bytes.len;
    if (carrier->window_used >= WINDOW_STEP) {
        carrier->window_used -= WINDOW_STEP;
        uint32_t step = htonl(WINDOW_STEP);
        add_frame(&carrier->output, WINDOW_UPDATE, 0, 0,
                  (struct slice){(const char *)&step, sizeof step});
    }
}

static size_t parse(struct connection *connection, struct slice input)
{
    const uint8_t *header = (const uint8_t *)input.data;
    size_t len = input.len < HEADER_BYTES ? 0 : header[0] << 16 | header[1] << 8 | header[2];
    if (input.len < HEADER_BYTES + len)
        return 0;
    struct slice payload = {input.data + HEADER_BYTES, len};
    int type = header[3], flags = header[4];
    size_t index = (size_t)(header[5] << 24 | header[6] << 16 | header[7] << 8 | header[8]) / 2;
    if (type == SETTINGS && !(flags & ACK))
        add_frame(&connection->output, SETTINGS, ACK, 0, SLICE_NONE);
    else if (type == RST_STREAM || type == GOAWAY)
        stats_fault("the server sent an HTTP/2 frame of type %d", type);
    else if (type == HEADERS && (!len || (uint8_t)payload.data[0] != STATUS_200))
        stats_fault("the server's answer over HTTP/2 was not 200");
    else if (type == DATA)
        take_data(connection, index, payload, flags & END_STREAM);
    connection->unanswered -= type <= HEADERS && flags & END_STREAM;
    return HEADER_BYTES + len;
}

const struct protocol http2_protocol = {"http2", parse, frame_request};
const struct protocol http2_sse_protocol = {"http2-sse", parse, frame_request};
const struct protocol http2_poll_protocol = {"http2-poll", parse, frame_request};
