/* server/http/response_head.h: the text that starts an HTTP response. */
#ifndef CRIER_SERVER_HTTP_RESPONSE_HEAD_H
#define CRIER_SERVER_HTTP_RESPONSE_HEAD_H

#include "server/http/exchange.h"

struct response_head {
    const struct response *response;
    const char *allowed_origin; /* NULL for no CORS; "*" for any page; else one, with its cookies */
    bool is_stream;
    bool keeps_alive;
};

void response_head_add(struct buffer *out, const struct response_head *head);

#endif
