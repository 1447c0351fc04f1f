/* Just enough of HTTP/1.1 for the servers under test. A chunk is taken to hold whole messages; if
 * one did not, the event that it split would count as lost. */
#include <stdlib.h>

#include "tests/bench/generator/protocols.h"
#include "tests/bench/generator/replies.h"

/* pusher-js drops a streamed response that has grown past this, and asks again. */
enum {
    XHR_ROLLOVER_BYTES = 262144
};

struct response {
    struct slice head;
    struct slice body; /* with its chunks' headers, if it has any */
};

static struct slice header_value(struct slice head, const char *name)
{
    while (head.len) {
        struct slice line = slice_split(&head, '\n');
        if (slice_is_nocase(slice_split(&line, ':'), name))
            return slice_trim(line);
    }
    return SLICE_NONE;
}

/* Each reader returns the length of what starts `input`, or 0 if that has not all come. */
static size_t read_head(struct slice input, struct slice *head)
{
    struct slice body = text_after(input, "\r\n\r\n");
    if (!body.data)
        return 0;
    *head = (struct slice){input.data, input.len - body.len};
    if (!slice_starts(input, SLICE("HTTP/1.1 20")) && !slice_starts(input, SLICE("HTTP/1.1 101")))
        stats_fault("the server answered %.*s", SLICE_ARGS(input));
    return head->len;
}

static size_t read_chunk(struct slice input, struct slice *content)
{
    const char *newline = input.data ? memchr(input.data, '\n', input.len) : NULL;
    if (!newline)
        return 0;
    *content = (struct slice){newline + 1, strtoul(input.data, NULL, 16)};
    size_t len = (size_t)(content->data - input.data) + content->len + 2;
    return len <= input.len ? len : 0;
}

static size_t read_response(struct slice input, struct response *response)
{
    if (!read_head(input, &response->head))
        return 0;
    struct slice rest = slice_skip(input, response->head.len);
    uint64_t len = 0;
    if (!slice_to_u64(header_value(response->head, "content-length"), &len) &&
        header_value(response->head, "transfer-encoding").data) {
        struct slice content;
        do {
            size_t chunk = read_chunk(slice_skip(rest, len), &content);
            if (!chunk)
                return 0;
            len += chunk;
        } while (content.len);
    }
    response->body = (struct slice){rest.data, len};
    return len <= rest.len ? response->head.len + len : 0;
}

size_t http_parse_stream_head(struct connection *connection, struct slice input)
{
    struct slice head;
    if (!read_head(input, &head))
        return 0;
    connection->in_body = true;
    connection->chunked = header_value(head, "transfer-encoding").data;
    replies_saw_head(connection);
    return head.len;
}

static size_t parse_stream(struct connection *connection, struct slice input)
{
    if (!connection->in_body)
        return http_parse_stream_head(connection, input);
    struct slice content = SLICE_NONE;
    size_t used;
    if (!connection->chunked)
        used = content.len = lines_parse(connection, input);
    else if ((used = read_chunk(input, &content)))
        messages_scan(connection, content);
    connection->body_bytes += used ? content.len : 0;
    return used;
}

static size_t parse_xhr_stream(struct connection *connection, struct slice input)
{
    size_t used = parse_stream(connection, input);
    connection->starts_over = used == input.len && connection->body_bytes > XHR_ROLLOVER_BYTES;
    return used;
}

static size_t parse_answer(struct connection *connection, struct slice input)
{
    struct response response;
    size_t used = read_response(input, &response);
    connection->unanswered -= used > 0;
    return used;
}

static size_t parse_only_answer(struct connection *connection, struct slice input)
{
    struct response response;
    size_t used = read_response(input, &response);
    connection->hangs_up = used;
    if (used)
        replies_saw_head(connection);
    return used;
}

static void frame_request(struct connection *connection, struct slice request)
{
    connection->unanswered++;
    buffer_add(&connection->output, request);
}

static size_t take_poll(struct connection *connection, struct slice input,
                        struct response *response)
{
    size_t used = read_response(input, response);
    if (used)
        messages_scan(connection, response->body);
    return used;
}

static size_t parse_xhr_poll(struct connection *connection, struct slice input)
{
    struct response response;
    size_t used = take_poll(connection, input, &response);
    if (used)
        buffer_add_text(&connection->output, connection->request);
    return used;
}

void http_add_next_poll(struct buffer *out, const char *first_request, struct slice body)
{
    struct slice cursor = text_after(body, "\"cursor\":\"");
    const char *version = strstr(first_request, " HTTP/");
    buffer_add(out, (struct slice){first_request, (size_t)(version - first_request)});
    buffer_add_text(out, "&cursor=");
    buffer_add(out, slice_split(&cursor, '"'));
    buffer_add_text(out, version);
}

static size_t parse_cursor_poll(struct connection *connection, struct slice input)
{
    struct response response;
    size_t used = take_poll(connection, input, &response);
    if (used)
        http_add_next_poll(&connection->output, connection->request, response.body);
    return used;
}

static size_t parse_etag_poll(struct connection *connection, struct slice input)
{
    struct response response;
    size_t used = take_poll(connection, input, &response);
    if (!used)
        return 0;
    struct slice modified = header_value(response.head, "last-modified");
    struct slice etag = header_value(response.head, "etag");
    buffer_printf(&connection->output, "%.*sIf-Modified-Since: %.*s\r\nIf-None-Match: %.*s\r\n\r\n",
                  (int)strlen(connection->request) - 2, connection->request, SLICE_ARGS(modified),
                  SLICE_ARGS(etag));
    return used;
}

const struct protocol http_protocol = {"http", parse_answer, frame_request};
const struct protocol one_shot_protocol = {"one-shot", parse_only_answer, NULL};
const struct protocol sse_protocol = {"sse", parse_stream, NULL};
const struct protocol xhr_streaming_protocol = {"xhr-streaming", parse_xhr_stream, NULL};
const struct protocol xhr_polling_protocol = {"xhr-polling", parse_xhr_poll, NULL};
const struct protocol cursor_poll_protocol = {"cursor-poll", parse_cursor_poll, NULL};
const struct protocol etag_poll_protocol = {"etag-poll", parse_etag_poll, NULL};
