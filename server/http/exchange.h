/* server/http/exchange.h: one HTTP request and its answer, in either version.
 *
 * A handler owns the exchange until it answers, which it does exactly once, at once or later. If
 * the client has gone by then, the answer is dropped; so a handler that is waiting for a callback
 * need not watch the socket. */
#ifndef CRIER_SERVER_HTTP_EXCHANGE_H
#define CRIER_SERVER_HTTP_EXCHANGE_H

#include "server/http/request.h"

struct batch;
struct exchange;
struct socket;

/* The end of a body that is no stream's, whose large first part is sent from where it lies. Zeroed,
 * it is empty. */
struct body_tail {
    struct slice shared;
    struct batch *batch; /* keeps `shared` alive, or is NULL; a socket takes its own reference */
    struct slice rest;   /* only after `shared` */
};

struct response {
    int status;
    const char *content_type; /* NULL if there is no body */
    const char *headers;      /* more lines, each ending in CR LF, or NULL */
    struct slice body;
    struct body_tail tail;
};

/* Borrowed until the answer or exchange_drop_request(). */
struct request *exchange_request(const struct exchange *exchange);

/* Each of these answers, and frees the exchange. */
void exchange_respond(struct exchange *exchange, const struct response *response);
void exchange_json(struct exchange *exchange, int status, struct slice body);
/* The body is {"error":"CAUSE"}. It is reported as an incident, unless the caller has just reported
 * that cause as one of another kind. */
void exchange_fail(struct exchange *exchange, int status, const char *cause);
/* The same, with more header lines. */
void exchange_fail_with(struct exchange *exchange, int status, const char *cause,
                        const char *headers);
/* 405, for a path that takes only `allowed`. */
void exchange_wrong_method(struct exchange *exchange, const char *allowed);

/* Answers with a body that lasts until the socket closes, and frees the exchange. The caller must
 * give the socket a handler; NULL if the client has gone. */
struct socket *exchange_stream(struct exchange *exchange, const struct response *response);

/* Lets pages elsewhere read the answer: any page without cookies, or the page at `trusted_origin`
 * (if not SLICE_NONE) with them. */
void exchange_allow_pages(struct exchange *exchange, struct slice trusted_origin);

/* For an exchange that may wait long: frees the request, and asks to be told if the client goes.
 * `gone` must still answer. */
void exchange_drop_request(struct exchange *exchange);
void exchange_watch(struct exchange *exchange, void (*gone)(void *context), void *context);
bool exchange_is_gone(const struct exchange *exchange);

#endif
