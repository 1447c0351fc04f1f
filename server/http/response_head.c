#include "server/http/response_head.h"

static const char *status_text(int status)
{
    static const struct {
        int status;
        const char *text;
    } texts[] = {
        {200, "OK"},
        {204, "No Content"},
        {302, "Found"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {409, "Conflict"},
        {411, "Length Required"},
        {413, "Content Too Large"},
        {429, "Too Many Requests"},
        {503, "Service Unavailable"},
        {0, ""},
    };
    size_t i = 0;
    while (texts[i].status && texts[i].status != status)
        i++;
    return texts[i].text;
}

static void add_header(struct buffer *out, const char *name_and_colon, const char *value)
{
    buffer_add_text(out, name_and_colon);
    buffer_add_text(out, value);
    buffer_add(out, SLICE("\r\n"));
}

void response_head_add(struct buffer *out, const struct response_head *head)
{
    const struct response *response = head->response;
    buffer_add(out, SLICE("HTTP/1.1 "));
    buffer_add_u64(out, (uint64_t)response->status);
    add_header(out, " ", status_text(response->status));
    if (response->content_type) {
        add_header(out, "Content-Type: ", response->content_type);
        buffer_add(out, SLICE("X-Content-Type-Options: nosniff\r\n"));
    }
    if (!head->is_stream && response->status != 204) {
        buffer_add(out, SLICE("Content-Length: "));
        buffer_add_u64(out, response->body.len);
        buffer_add(out, SLICE("\r\n"));
    }
    buffer_add(out, SLICE("Cache-Control: no-store, no-transform\r\n"));
    if (head->allowed_origin) {
        add_header(out,
                   "X-Accel-Buffering: no\r\nAccess-Control-Allow-Origin: ", head->allowed_origin);
        if (strcmp(head->allowed_origin, "*") != 0)
            buffer_add(out, SLICE("Access-Control-Allow-Credentials: true\r\nVary: Origin\r\n"));
    }
    buffer_add_text(out, response->headers);
    add_header(out, "Connection: ", head->keeps_alive ? "keep-alive" : "close");
    buffer_add(out, SLICE("\r\n"));
}
