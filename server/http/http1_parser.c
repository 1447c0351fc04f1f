#include "server/http/http1_parser.h"

#include <stdio.h>

static struct http1_parser *parser_of(llhttp_t *llhttp)
{
    return container_of(llhttp, struct http1_parser, llhttp);
}

static int go_on_if(bool is_good)
{
    return is_good ? HPE_OK : -1;
}

/* llhttp 8 lets a header be folded, and in places takes a bare LF for the end of a line. This looks
 * at all that is not the body's own bytes, up to `end`. */
static bool check_line_ends(struct http1_parser *parser, const char *end)
{
    const char *at = parser->unchecked;
    parser->unchecked = end;
    while (at < end) {
        if (parser->previous == '\n' && (*at == ' ' || *at == '\t'))
            return request_reader_refuse(&parser->reader, 400, "a header may not be folded");
        const char *line_feed = memchr(at, '\n', (size_t)(end - at));
        if (line_feed && (line_feed > at ? line_feed[-1] : parser->previous) != '\r')
            return request_reader_refuse(&parser->reader, 400, "each line must end in CR LF");
        at = line_feed ? line_feed + 1 : end;
        parser->previous = at[-1];
    }
    return true;
}

static int on_begin(llhttp_t *llhttp)
{
    parser_of(llhttp)->progress = HTTP1_PARTIAL;
    return HPE_OK;
}

/* Trailers come this way too, and are dropped. */
static int on_piece(llhttp_t *llhttp, const char *at, size_t len)
{
    struct request_reader *reader = &parser_of(llhttp)->reader;
    return go_on_if(reader->request || request_reader_add(reader, (struct slice){at, len}));
}

static int on_part_end(llhttp_t *llhttp)
{
    struct request_reader *reader = &parser_of(llhttp)->reader;
    if (!reader->request)
        request_reader_end_part(reader);
    return HPE_OK;
}

static int on_name_end(llhttp_t *llhttp)
{
    struct request_reader *reader = &parser_of(llhttp)->reader;
    if (!reader->request && !reader->head.data[reader->head.len - 1])
        return go_on_if(request_reader_refuse(reader, 400, "a header has no name"));
    return on_part_end(llhttp);
}

static bool check_head(struct http1_parser *parser)
{
    struct request_reader *reader = &parser->reader;
    struct slice host = request_header(reader->request, "host");
    struct slice coding = request_header(reader->request, "transfer-encoding");
    struct slice length = request_header(reader->request, "content-length");
    uint64_t number = 0;
    if (host.data ? strpbrk(host.data, " \t") != NULL : !parser->is_version_1_0)
        return request_reader_refuse(reader, 400, "a request must have one Host header");
    if (length.data && (!slice_to_u64(length, &number) || number != parser->llhttp.content_length))
        return request_reader_refuse(reader, 400, "Content-Length must be one whole number");
    if (!coding.data)
        return true;
    if (length.data || parser->is_version_1_0)
        return request_reader_refuse(reader, 400,
                                     "Transfer-Encoding cannot go with Content-Length or HTTP/1.0");
    bool is_chunked = parser->llhttp.flags & F_CHUNKED;
    return (is_chunked && slice_is_nocase(coding, "chunked")) ||
           request_reader_refuse(reader, is_chunked ? 501 : 400,
                                 "Transfer-Encoding may only be chunked");
}

static int on_head_end(llhttp_t *llhttp)
{
    struct http1_parser *parser = parser_of(llhttp);
    struct slice method = slice_of(llhttp_method_name(llhttp->method));
    if (llhttp->http_major != 1)
        return go_on_if(request_reader_refuse(&parser->reader, 505, "that is not HTTP/1.1"));
    parser->is_version_1_0 = !llhttp->http_minor;
    if (!request_reader_end_head(&parser->reader, method, parser->fd))
        return -1;
    /* llhttp misses a `close` that has a tab after it. */
    parser->keeps_alive = llhttp_should_keep_alive(llhttp) &&
                          !request_header_has(parser->reader.request, "connection", "close");
    return go_on_if(check_head(parser));
}

static int on_body(llhttp_t *llhttp, const char *at, size_t len)
{
    struct http1_parser *parser = parser_of(llhttp);
    if (!check_line_ends(parser, at))
        return -1;
    parser->unchecked = at + len;
    parser->previous = '\0';
    return go_on_if(request_reader_add_body(&parser->reader, (struct slice){at, len}));
}

static int on_end(llhttp_t *llhttp)
{
    (void)llhttp;
    return HPE_PAUSED;
}

void http1_parser_start(struct http1_parser *parser, int fd)
{
    static const llhttp_settings_t settings = {
        .on_message_begin = on_begin,
        .on_url = on_piece,
        .on_url_complete = on_part_end,
        .on_header_field = on_piece,
        .on_header_field_complete = on_name_end,
        .on_header_value = on_piece,
        .on_header_value_complete = on_part_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    llhttp_init(&parser->llhttp, HTTP_REQUEST, &settings);
    parser->progress = HTTP1_NOTHING;
    parser->fd = fd;
    parser->keeps_alive = false;
    parser->previous = '\0';
}

static void refuse_syntax(struct http1_parser *parser, llhttp_errno_t error)
{
    const char *reason = llhttp_get_error_reason(&parser->llhttp);
    if (error == HPE_INVALID_URL)
        reason = "the URL holds a character that must be percent-encoded";
    request_reader_refuse(&parser->reader, 400, "the request is not valid HTTP: %s", reason);
}

static void execute(struct http1_parser *parser, struct slice *bytes)
{
    parser->unchecked = bytes->data;
    llhttp_errno_t error = llhttp_execute(&parser->llhttp, bytes->data, bytes->len);
    const char *end = bytes->data + bytes->len;
    if (error == HPE_PAUSED || error == HPE_PAUSED_H2_UPGRADE)
        end = llhttp_get_error_pos(&parser->llhttp);
    else if (error != HPE_OK)
        refuse_syntax(parser, error);
    *bytes = slice_skip(*bytes, (size_t)(end - bytes->data));

    /* Blank lines may come before a request. */
    if (parser->reader.refusal || (parser->progress && !check_line_ends(parser, end)) ||
        error == HPE_PAUSED)
        parser->progress = HTTP1_DONE;
    else if (error == HPE_PAUSED_H2_UPGRADE)
        parser->progress = HTTP1_PREFACE;
}

/* How many bytes come before the first line's first one that is not ASCII; all, if it has none. */
static size_t ascii_len(struct slice bytes)
{
    for (size_t i = 0; i < bytes.len && bytes.data[i] != '\n'; i++)
        if (bytes.data[i] & 0x80)
            return i;
    return bytes.len;
}

/* curl and many devices send a URL's UTF-8 as it is. llhttp takes it only when escaped. */
void http1_parse(struct http1_parser *parser, struct slice *bytes)
{
    const struct request_reader *reader = &parser->reader;
    size_t len = reader->part_count ? bytes->len : ascii_len(*bytes);
    if (!len && reader->head.len) {
        char escape[sizeof "%XX"];
        snprintf(escape, sizeof escape, "%%%02X", (unsigned char)bytes->data[0]);
        execute(parser, &(struct slice){escape, sizeof escape - 1});
        *bytes = slice_skip(*bytes, 1);
        return;
    }
    struct slice piece = {bytes->data, len ? len : bytes->len};
    execute(parser, &piece);
    *bytes = slice_skip(*bytes, (size_t)(piece.data - bytes->data));
}
