/* channels/broker/redis/link/tls.h: the client's side of TLS on a non-blocking socket. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_LINK_TLS_H
#define CRIER_CHANNELS_BROKER_REDIS_LINK_TLS_H

#include <openssl/ssl.h>

#include "base/error.h"

/* Trusts the authorities in `ca_file`, or the system's if it is NULL. NULL on failure; the caller
 * releases the result with SSL_CTX_free(). */
SSL_CTX *redis_tls_context_new(const char *ca_file, struct error *error);

/* Accepts only a certificate for `host`, a name or an IP address. The caller releases the result
 * with SSL_free(), and still owns `fd`. */
SSL *redis_tls_new(SSL_CTX *context, int fd, const char *host);

/* After a call on `tls` gave `result`, 0 or less: the libuv event to wait for before trying again,
 * or 0, with `error` set, if it failed for good. OpenSSL's error queue must have been empty. */
int redis_tls_awaited_event(SSL *tls, int result, struct error *error);

#endif
