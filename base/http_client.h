/* base/http_client.h: outbound HTTP and HTTPS on the loop, with connections reused.
 * It follows no redirect. Event-loop thread only. */
#ifndef CRIER_BASE_HTTP_CLIENT_H
#define CRIER_BASE_HTTP_CLIENT_H

#include "base/http_url.h"
#include "base/slice.h"

/* Borrowed for the call that sends it. */
struct http_client_request {
    const char *url;
    const char *const *headers; /* "Name: value" lines ending with NULL; or NULL */
    struct slice body;          /* SLICE_NONE makes it a GET, anything else a POST */
    uint64_t timeout_ms;        /* from when it leaves the queue */
    size_t max_reply_bytes;     /* a longer body is an error; 0 discards the body instead */
};

/* Borrowed for the callback. */
struct http_client_reply {
    const char *error; /* NULL only for a whole reply with a 2xx status */
    long status;       /* 0 if none came */
    struct slice body;
};

typedef void http_client_reply_fn(void *context, const struct http_client_reply *reply);

struct http_client;
struct http_client_call;

/* Requests beyond `max_active` wait their turn; the caller bounds their number. */
struct http_client *http_client_new(size_t max_active);

/* Every call must have finished or been cancelled. Accepts NULL, and may be called from a reply's
 * callback. */
void http_client_free(struct http_client *client);

/* `done` runs once, on a later turn. The result is valid until then, or until it is cancelled. */
struct http_client_call *http_client_send(struct http_client *client,
                                          const struct http_client_request *request,
                                          http_client_reply_fn *done, void *context);

/* `done` will not be called. */
void http_client_cancel(struct http_client_call *call);

#endif
