/* server/http/client_address.h: who made a request, seen through the proxies that are trusted. */
#ifndef CRIER_SERVER_HTTP_CLIENT_ADDRESS_H
#define CRIER_SERVER_HTTP_CLIENT_ADDRESS_H

#include "base/string_list.h"
#include "server/http/request.h"
#include "server/net/socket.h"

/* `trusted_proxies` are addresses or ranges. The result is an IP address, or empty. */
void client_address(const struct request *request, const struct string_list *trusted_proxies,
                    char address[ADDRESS_BYTES]);

#endif
