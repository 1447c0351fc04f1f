#include "server/http/request_reader.h"

#include <stdarg.h>
#include <stdio.h>

#include "server/http/exchange_state.h"

enum {
    MAX_TOTAL_BYTES = 128 * 1024 * 1024, /* of all the requests that a worker holds */
    SMALL_REQUEST_BYTES = 8192,          /* what is taken even then */
    USUAL_HEAD_BYTES = 1000,
};

bool request_reader_refuse(struct request_reader *reader, int status, const char *format, ...)
{
    if (reader->refusal)
        return false;
    reader->refusal = status;
    va_list args;
    va_start(args, format);
    if (vasprintf(&reader->cause, format, args) < 0)
        abort();
    va_end(args);
    return false;
}

void request_reader_expire(struct request_reader *reader, bool is_for_room)
{
    if (is_for_room)
        request_reader_refuse(reader, 503, "too many requests are arriving at once");
    else
        request_reader_refuse(reader, 408, "the request did not arrive within handshake-timeout");
}

bool request_reader_add(struct request_reader *reader, struct slice piece)
{
    if (reader->refusal)
        return false;
    /* On the wire, each part has two bytes after it. */
    if (reader->head.len + reader->part_count + piece.len > MAX_HEAD_BYTES)
        return request_reader_refuse(reader, reader->part_count ? 431 : 414,
                                     "the URL and the headers together may be %d bytes at most",
                                     MAX_HEAD_BYTES);
    if (!reader->head.data)
        buffer_reserve(&reader->head, USUAL_HEAD_BYTES);
    buffer_add(&reader->head, piece);
    if (reader->part_count % 2) {
        char *end = reader->head.data + reader->head.len;
        for (char *at = end - piece.len; at < end; at++)
            *at = (char)(*at >= 'A' && *at <= 'Z' ? *at + ('a' - 'A') : *at);
    }
    return true;
}

void request_reader_end_part(struct request_reader *reader)
{
    if (reader->refusal)
        return;
    buffer_add_char(&reader->head, '\0');
    reader->part_count++;
}

/* Trusted requests have as much room again, which strangers cannot fill. */
static bool check_room(struct request_reader *reader, size_t more_bytes)
{
    if (requests_total_bytes() <= MAX_TOTAL_BYTES ||
        request_bytes(reader->request) + more_bytes <= SMALL_REQUEST_BYTES)
        return true;
    if (!reader->is_trusted && reader->service->is_trusted)
        reader->is_trusted = reader->service->is_trusted(reader->request);
    return (reader->is_trusted && requests_total_bytes() / 2 <= MAX_TOTAL_BYTES) ||
           request_reader_refuse(reader, 503, "too many large requests are arriving at once");
}

static bool check_body_size(struct request_reader *reader, uint64_t bytes)
{
    if (!reader->max_body_bytes)
        reader->max_body_bytes = reader->service->max_body_bytes(reader->request);
    return bytes <= reader->max_body_bytes ||
           request_reader_refuse(reader, 413, "the body is larger than %zu bytes",
                                 reader->max_body_bytes);
}

static const char *known_method(struct slice name)
{
    static const char *const methods[] = {"GET", "POST",  "OPTIONS", "HEAD",
                                          "PUT", "PATCH", "DELETE"};
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (slice_is(name, methods[i]))
            return methods[i];
    return NULL;
}

bool request_reader_end_head(struct request_reader *reader, struct slice method_name, int fd)
{
    const char *method = known_method(method_name), *problem = NULL;
    if (reader->refusal)
        return false;
    if (!method)
        return request_reader_refuse(reader, 501, "that method is not supported");
    struct request *request = reader->request =
        request_new(method, buffer_slice(&reader->head), reader->part_count / 2, &problem);
    buffer_free(&reader->head);
    if (!request)
        return request_reader_refuse(reader, 400, "%s", problem);
    request->fd = fd;

    if (request_header(request, "expect").len && !request_reader_expects_continue(reader))
        return request_reader_refuse(reader, 417, "Expect may only be 100-continue");
    uint64_t length = 0;
    slice_to_u64(request_header(request, "content-length"), &length);
    return (!length || check_body_size(reader, length)) && check_room(reader, 0);
}

bool request_reader_expects_continue(const struct request_reader *reader)
{
    return reader->request && request_header_has(reader->request, "expect", "100-continue");
}

bool request_reader_add_body(struct request_reader *reader, struct slice bytes)
{
    if (reader->refusal || !check_body_size(reader, reader->request->body.len + bytes.len) ||
        !check_room(reader, bytes.len))
        return false;
    request_add_body(reader->request, bytes);
    return true;
}

void request_reader_dispatch(struct request_reader *reader, struct exchange *exchange)
{
    if (!net_is_serving())
        request_reader_refuse(reader, 503, "the server is shutting down");
    struct request_reader taken = *reader;
    *reader = (struct request_reader){.service = taken.service};
    exchange->request = taken.request;
    exchange->service = taken.service;
    exchange->wants_head_only = taken.request && request_is(taken.request, "HEAD");
    if (!taken.refusal) {
        taken.service->request(exchange);
        return;
    }
    exchange_allow_pages(exchange, SLICE_NONE);
    if (taken.request && taken.service->refuse)
        taken.service->refuse(exchange, taken.refusal, taken.cause);
    else
        exchange_fail(exchange, taken.refusal, taken.cause);
    buffer_free(&taken.head);
    free(taken.cause);
}

void request_reader_clear(struct request_reader *reader)
{
    buffer_free(&reader->head);
    request_free(reader->request);
    free(reader->cause);
    *reader = (struct request_reader){.service = reader->service};
}
