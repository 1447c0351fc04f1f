/* server/net/tls.h: the certificate that new TLS connections get. */
#ifndef CRIER_SERVER_NET_TLS_H
#define CRIER_SERVER_NET_TLS_H

#include <openssl/ssl.h>

#include "base/error.h"

/* Reads and checks a pair, which the caller frees or gives to tls_use(). NULL on failure. */
SSL_CTX *tls_read(const char *cert_file, const char *key_file, struct error *error);
void tls_use(SSL_CTX *pair);

/* Both at once. On failure the one loaded before stays in use. */
bool tls_load(const char *cert_file, const char *key_file, struct error *error);
void tls_unload(void);

/* Called before workers are forked, it lets a client resume its session with any of them. */
void tls_make_ticket_keys(void);

/* Makes `context` serve the loaded pair, over TLS 1.2 or later. */
void tls_configure(SSL_CTX *context);

/* Frees what OpenSSL would keep of a finished handshake and never use again, as far as it can be.
 */
void tls_free_handshake(SSL *connection);

#endif
