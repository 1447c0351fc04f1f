/* server/http/request.h: a copy of one HTTP request. Every slice is borrowed from the request and
 * has a NUL after it; a missing header or argument is SLICE_NONE. */
#ifndef CRIER_SERVER_HTTP_REQUEST_H
#define CRIER_SERVER_HTTP_REQUEST_H

#include "base/buffer.h"

struct lws;

struct request_pair {
    struct slice name, value;
};

struct request {
    const char *method; /* static, such as "GET" */
    struct slice path;  /* decoded; it may hold any bytes, as may all the rest */
    struct slice body;
    const struct request_pair *args; /* decoded, in order; one with no `=` has SLICE_NONE */
    size_t arg_count;
    const struct request_pair *headers; /* only those that crier or a hook uses */
    size_t header_count;
    int fd; /* -1 once the client has gone */
    bool is_http_1_1;
    struct buffer body_storage;
};

/* lws ends a URL at an escaped line break, and takes the rest of it for a header. */
bool request_line_is_cut(struct lws *wsi);

/* Copies what lws has parsed, but for the body. The caller owns the result. */
struct request *request_copy(struct lws *wsi);

void request_add_body(struct request *request, struct slice bytes);

/* Accepts NULL. */
void request_free(struct request *request);

/* The size of all the bodies that this worker holds. */
size_t requests_body_bytes(void);

/* The first argument of that name. */
struct slice request_arg(const struct request *request, const char *name);

/* `name` is in lower case. */
struct slice request_header(const struct request *request, const char *name);

static inline bool request_is(const struct request *request, const char *method)
{
    return strcmp(request->method, method) == 0;
}

#endif
