/* server/http/service.h: what a listener does with HTTP requests, of either version. */
#ifndef CRIER_SERVER_HTTP_SERVICE_H
#define CRIER_SERVER_HTTP_SERVICE_H

#include "server/http/exchange.h"
#include "server/net/net.h"

struct http_service {
    struct service service; /* HTTP_SERVICE() */

    /* It must answer the exchange. */
    void (*request)(struct exchange *exchange);
    size_t (*max_body_bytes)(const struct request *request);

    /* The rest may be NULL. */
    /* The app whose incident a refusal of it is: an id or UNKNOWN_APP. NULL makes it none. */
    const char *(*app_of)(const struct request *request);
    /* Answers a request that is refused before it reaches `request`, in place of exchange_fail().
     */
    void (*refuse)(struct exchange *exchange, int status, const char *cause);
    /* Whether the head proves who sent it, so that strangers cannot crowd it out. */
    bool (*is_trusted)(struct request *request);
    /* Whether it may start while earlier ones of its kind, pipelined on the same socket, await
     * their answers. Such requests must take effect in the order that they start, and never stream.
     */
    bool (*can_overlap)(const struct request *request);
    /* Without it, upgrades are ignored. It must take or finish the socket; `request` is borrowed.
     */
    void (*websocket)(struct socket *socket, struct request *request);
    const char *const *subprotocols; /* ends with NULL */
};

void http_accept(struct socket *socket, const struct service *service);

#define HTTP_SERVICE(with_tls)                                                                     \
    {                                                                                              \
        .uses_tls = (with_tls), .speaks_http = true, .accepted = http_accept                       \
    }

#endif
