/* tests/unit/support/http_stub.h: a loopback port at which a test plays the HTTP server by hand. */
#ifndef CRIER_TESTS_UNIT_SUPPORT_HTTP_STUB_H
#define CRIER_TESTS_UNIT_SUPPORT_HTTP_STUB_H

#include "base/buffer.h"

struct http_stub {
    char url[40];
    int listener, peer;
    int connections;       /* accepted so far */
    struct buffer request; /* the latest, head and body */
};

void http_stub_open(struct http_stub *stub);
void http_stub_close(struct http_stub *stub);

/* Turns the loop until a whole request has come, and returns its body, borrowed from the stub. */
struct slice http_stub_receive(struct http_stub *stub);

/* `status` may be followed by header lines. */
void http_stub_answer(struct http_stub *stub, const char *status, const char *body);

#endif
