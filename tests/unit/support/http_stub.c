#include "tests/unit/support/http_stub.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"

enum {
    READ_BYTES = 65536
};

void http_stub_open(struct http_stub *stub)
{
    *stub =
        (struct http_stub){.listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), .peer = -1};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    assert_int_equal(bind(stub->listener, (struct sockaddr *)&address, len), 0);
    assert_int_equal(listen(stub->listener, 8), 0);
    getsockname(stub->listener, (struct sockaddr *)&address, &len);
    snprintf(stub->url, sizeof stub->url, "http://127.0.0.1:%d/", ntohs(address.sin_port));
}

void http_stub_close(struct http_stub *stub)
{
    close(stub->listener);
    close(stub->peer);
    buffer_free(&stub->request);
}

/* SLICE_NONE until the request is whole. A new connection replaces the one before. */
static struct slice read_some(struct http_stub *stub)
{
    int fresh = accept4(stub->listener, NULL, NULL, SOCK_NONBLOCK);
    if (fresh >= 0) {
        close(stub->peer);
        stub->peer = fresh;
        stub->connections++;
    }
    ssize_t count = read(stub->peer, buffer_reserve(&stub->request, READ_BYTES), READ_BYTES);
    if (count > 0)
        stub->request.len += (size_t)count;

    const char *head = buffer_text(&stub->request);
    const char *end = strstr(head, "\r\n\r\n");
    const char *length = strstr(head, "Content-Length:");
    struct slice body = slice_of(end ? end + 4 : NULL);
    return length && body.len < strtoul(strchr(length, ' '), NULL, 10) ? SLICE_NONE : body;
}

struct slice http_stub_receive(struct http_stub *stub)
{
    struct slice body;
    stub->request.len = 0;
    RUN_UNTIL((body = read_some(stub)).data);
    return body;
}

void http_stub_answer(struct http_stub *stub, const char *status, const char *body)
{
    dprintf(stub->peer, "HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s", status, strlen(body), body);
}
