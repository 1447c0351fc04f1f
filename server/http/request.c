#include "server/http/request.h"

#include <libwebsockets.h>

#include "base/alloc.h"

static const struct {
    enum lws_token_indexes token;
    const char *name;
} methods[] = {
    {WSI_TOKEN_GET_URI, "GET"},         {WSI_TOKEN_POST_URI, "POST"},
    {WSI_TOKEN_OPTIONS_URI, "OPTIONS"}, {WSI_TOKEN_HEAD_URI, "HEAD"},
    {WSI_TOKEN_PUT_URI, "PUT"},         {WSI_TOKEN_PATCH_URI, "PATCH"},
    {WSI_TOKEN_DELETE_URI, "DELETE"},
};

/* lws finds a header by its token or, if it has none for it, by its name with the colon. */
#define KNOWN(name, token)                                                                         \
    {                                                                                              \
        {name, sizeof(name) - 1}, token, NULL                                                      \
    }
#define CUSTOM(name)                                                                               \
    {                                                                                              \
        {name, sizeof(name) - 1}, WSI_TOKEN_COUNT, name ":"                                        \
    }
static const struct header_source {
    struct slice name;
    enum lws_token_indexes token;
    const char *custom;
} sources[] = {
    KNOWN("accept-language", WSI_TOKEN_HTTP_ACCEPT_LANGUAGE),
    KNOWN("authorization", WSI_TOKEN_HTTP_AUTHORIZATION),
    KNOWN("connection", WSI_TOKEN_CONNECTION),
    KNOWN("content-length", WSI_TOKEN_HTTP_CONTENT_LENGTH),
    KNOWN("content-type", WSI_TOKEN_HTTP_CONTENT_TYPE),
    KNOWN("cookie", WSI_TOKEN_HTTP_COOKIE),
    KNOWN("expect", WSI_TOKEN_HTTP_EXPECT),
    KNOWN("host", WSI_TOKEN_HOST),
    KNOWN("origin", WSI_TOKEN_ORIGIN),
    KNOWN("referer", WSI_TOKEN_HTTP_REFERER),
    KNOWN("transfer-encoding", WSI_TOKEN_HTTP_TRANSFER_ENCODING),
    KNOWN("user-agent", WSI_TOKEN_HTTP_USER_AGENT),
    KNOWN("x-forwarded-for", WSI_TOKEN_X_FORWARDED_FOR),
    CUSTOM("idempotency-key"),
    CUSTOM("last-event-id"),
    CUSTOM("sec-fetch-site"),
    CUSTOM("x-request-id"),
};

static int header_length(struct lws *wsi, const struct header_source *source)
{
    return source->custom ? lws_hdr_custom_length(wsi, source->custom, (int)source->name.len + 1)
                          : lws_hdr_total_length(wsi, source->token);
}

/* Where the next text goes. lws wants a little more room than a text takes. */
enum {
    SLACK = 4
};
struct space {
    char *at, *end;
};

static int room(const struct space *space)
{
    return (int)(space->end - space->at);
}

static struct slice keep(struct space *space, int len)
{
    struct slice text = {space->at, len > 0 ? (size_t)len : 0};
    space->at[text.len] = '\0';
    space->at += text.len + 1;
    return text;
}

static struct slice copy_header(struct lws *wsi, const struct header_source *source,
                                struct space *space)
{
    return keep(space, source->custom
                           ? lws_hdr_custom_copy(wsi, space->at, room(space), source->custom,
                                                 (int)source->name.len + 1)
                           : lws_hdr_copy(wsi, space->at, room(space), source->token));
}

static struct request_pair copy_arg(struct lws *wsi, int index, struct space *space)
{
    char *text = space->at;
    struct request_pair arg;
    arg.value =
        keep(space, lws_hdr_copy_fragment(wsi, text, room(space), WSI_TOKEN_HTTP_URI_ARGS, index));
    arg.name = slice_split(&arg.value, '=');
    text[arg.name.len] = '\0';
    return arg;
}

/* lws splits a path at each semicolon, as if it were a query. */
static struct slice copy_path(struct lws *wsi, enum lws_token_indexes token, struct space *space)
{
    struct slice path = {space->at, (size_t)lws_hdr_total_length(wsi, token)};
    for (int i = 0; space->at <= path.data + path.len; i++) {
        if (i)
            space->at[-1] = ';';
        keep(space, lws_hdr_copy_fragment(wsi, space->at, room(space), token, i));
    }
    return path;
}

static bool is_http_1_1(struct lws *wsi)
{
    char version[16];
    return lws_hdr_copy(wsi, version, sizeof version, WSI_TOKEN_HTTP) > 0 &&
           strcmp(version, "HTTP/1.1") == 0;
}

bool request_line_is_cut(struct lws *wsi)
{
    return !lws_hdr_total_length(wsi, WSI_TOKEN_HTTP);
}

struct request *request_copy(struct lws *wsi)
{
    size_t method = 0;
    while (method < ARRAY_LEN(methods) - 1 && !lws_hdr_total_length(wsi, methods[method].token))
        method++;
    size_t text_bytes = (size_t)lws_hdr_total_length(wsi, methods[method].token) + SLACK;

    size_t arg_count = 0;
    for (int left = lws_hdr_total_length(wsi, WSI_TOKEN_HTTP_URI_ARGS); left > 0; arg_count++) {
        int len = lws_hdr_fragment_length(wsi, WSI_TOKEN_HTTP_URI_ARGS, (int)arg_count);
        text_bytes += (size_t)len + SLACK;
        left -= len + 1;
    }
    const struct header_source *present[ARRAY_LEN(sources)];
    size_t header_count = 0;
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        int len = header_length(wsi, &sources[i]);
        if (len > 0) {
            present[header_count++] = &sources[i];
            text_bytes += (size_t)len + SLACK;
        }
    }

    size_t pair_count = arg_count + header_count;
    struct request *request =
        xmalloc(sizeof *request + pair_count * sizeof(struct request_pair) + text_bytes);
    struct request_pair *args = (struct request_pair *)(request + 1);
    struct request_pair *headers = args + arg_count;
    struct space space = {(char *)(args + pair_count), (char *)(args + pair_count) + text_bytes};
    *request = (struct request){
        .method = methods[method].name,
        .path = copy_path(wsi, methods[method].token, &space),
        .body = SLICE(""),
        .args = args,
        .headers = headers,
        .header_count = header_count,
        .fd = lws_get_socket_fd(wsi),
        .is_http_1_1 = is_http_1_1(wsi),
    };
    for (size_t i = 0; i < arg_count; i++) {
        args[request->arg_count] = copy_arg(wsi, (int)i, &space);
        request->arg_count += args[request->arg_count].name.len > 0;
    }
    for (size_t i = 0; i < header_count; i++)
        headers[i] = (struct request_pair){present[i]->name, copy_header(wsi, present[i], &space)};
    return request;
}

static size_t total_body_bytes;

void request_add_body(struct request *request, struct slice bytes)
{
    buffer_reserve(&request->body_storage, bytes.len + 1);
    buffer_add(&request->body_storage, bytes);
    request->body = (struct slice){buffer_text(&request->body_storage), request->body_storage.len};
    total_body_bytes += bytes.len;
}

void request_free(struct request *request)
{
    if (!request)
        return;
    total_body_bytes -= request->body.len;
    buffer_free(&request->body_storage);
    free(request);
}

size_t requests_body_bytes(void)
{
    return total_body_bytes;
}

static struct slice find(const struct request_pair *pairs, size_t count, struct slice name)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equal(pairs[i].name, name))
            return pairs[i].value;
    return SLICE_NONE;
}

struct slice request_arg(const struct request *request, const char *name)
{
    return find(request->args, request->arg_count, slice_of(name));
}

struct slice request_header(const struct request *request, const char *name)
{
    return find(request->headers, request->header_count, slice_of(name));
}
