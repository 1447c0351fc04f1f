/* tests/bench/generator/protocols.h: the client's side of each wire protocol. */
#ifndef CRIER_BENCH_PROTOCOLS_H
#define CRIER_BENCH_PROTOCOLS_H

#include "tests/bench/generator/connection.h"

extern const struct protocol websocket_protocol;

extern const struct protocol http_protocol; /* requests whose responses only matter if they fail */
extern const struct protocol one_shot_protocol; /* one request, and then it hangs up */
extern const struct protocol sse_protocol;
extern const struct protocol xhr_streaming_protocol;
extern const struct protocol xhr_polling_protocol;
extern const struct protocol cursor_poll_protocol; /* crier's long-poll */
extern const struct protocol etag_poll_protocol;   /* Nchan's */

extern const struct protocol http2_protocol;      /* as http_protocol */
extern const struct protocol http2_sse_protocol;  /* see connection_open_stream() */
extern const struct protocol http2_poll_protocol; /* the same */

extern const struct protocol lines_protocol; /* IRC, among others */
extern const struct protocol redis_protocol;

/* A `parse` for the head of a response whose body never ends. It sets `in_body`. */
size_t http_parse_stream_head(struct connection *connection, struct slice input);

/* Appends `first_request` to `out`, with the cursor that the answer's `body` gave. */
void http_add_next_poll(struct buffer *out, const char *first_request, struct slice body);

/* Queues `request`, given as HTTP/1.1, on `carrier`. Its answer goes to `asker`. */
void http2_request(struct connection *carrier, struct connection *asker, struct slice request);

/* A `parse` for messages that end in a newline. */
size_t lines_parse(struct connection *connection, struct slice input);

#endif
