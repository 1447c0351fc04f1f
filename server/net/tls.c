#include "server/net/tls.h"

#include <string.h>

#include <openssl/err.h>

#include "base/crypto.h"

/* It only holds the pair: lws's own reload would take a mismatched one, and report success. */
static SSL_CTX *loaded;

static unsigned char ticket_keys[80]; /* a name and two keys, as OpenSSL lays them out */
static bool has_ticket_keys;

void tls_make_ticket_keys(void)
{
    if (!has_ticket_keys)
        crypto_random(ticket_keys, sizeof ticket_keys);
    has_ticket_keys = true;
}

static bool fail(struct error *error, const char *setting, const char *file)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code);
    if (ERR_GET_LIB(code) == ERR_LIB_SYS)
        reason = strerror(ERR_GET_REASON(code));
    ERR_clear_error();
    return error_set(error, "%s: cannot use %s: %s", setting, file, reason ? reason : "not PEM");
}

static bool read_pair(SSL_CTX *pair, const char *cert_file, const char *key_file,
                      struct error *error)
{
    /* An encrypted key must fail, not prompt. */
    SSL_CTX_set_default_passwd_cb_userdata(pair, "");
    if (SSL_CTX_use_PrivateKey_file(pair, key_file, SSL_FILETYPE_PEM) != 1)
        return fail(error, "tls-key", key_file);
    if (SSL_CTX_use_certificate_chain_file(pair, cert_file) != 1)
        return fail(error, "tls-cert", cert_file);
    if (SSL_CTX_check_private_key(pair) != 1)
        return error_set(error, "tls-key: %s does not match the certificate in %s", key_file,
                         cert_file);
    return true;
}

SSL_CTX *tls_read(const char *cert_file, const char *key_file, struct error *error)
{
    ERR_clear_error();
    SSL_CTX *pair = SSL_CTX_new(TLS_server_method());
    bool is_good =
        pair ? read_pair(pair, cert_file, key_file, error) : fail(error, "tls-cert", cert_file);
    ERR_clear_error();
    if (is_good)
        return pair;
    SSL_CTX_free(pair);
    return NULL;
}

void tls_use(SSL_CTX *pair)
{
    SSL_CTX_free(loaded);
    loaded = pair;
}

bool tls_load(const char *cert_file, const char *key_file, struct error *error)
{
    SSL_CTX *pair = tls_read(cert_file, key_file, error);
    if (pair)
        tls_use(pair);
    return pair != NULL;
}

void tls_unload(void)
{
    SSL_CTX_free(loaded);
    loaded = NULL;
}

static int use_loaded_pair(SSL *connection, void *unused)
{
    (void)unused;
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(loaded, &chain);
    SSL_certs_clear(connection);
    return SSL_use_cert_and_key(connection, SSL_CTX_get0_certificate(loaded),
                                SSL_CTX_get0_privatekey(loaded), chain, 1);
}

/* The connection keeps the object, but a change of type frees the key in it. */
static void empty_key_share(EVP_PKEY *share)
{
    if (share)
        EVP_PKEY_set_type(share, EVP_PKEY_EC);
    EVP_PKEY_free(share);
}

void tls_free_handshake(SSL *connection)
{
    EVP_PKEY *own = NULL, *peers = NULL;
    SSL_get_tmp_key(connection, &own);
    SSL_get_peer_tmp_key(connection, &peers);
    empty_key_share(own);
    empty_key_share(peers);
    SSL_certs_clear(connection);
}

void tls_configure(SSL_CTX *context)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* lws's own choice is P-384, which costs several times the CPU and often another round trip. */
#if OPENSSL_VERSION_PREREQ(3, 5)
    SSL_CTX_set1_groups_list(context, "DEFAULT");
#else
    SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384:P-521");
#endif
    /* Tickets let clients resume; a cache would hold memory for each of them. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    tls_make_ticket_keys();
    SSL_CTX_set_tlsext_ticket_keys(context, ticket_keys, sizeof ticket_keys);
    /* lws's own would look for a host to move the connection to. */
    SSL_CTX_set_tlsext_servername_callback(context, NULL);
    SSL_CTX_clear_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_cert_cb(context, use_loaded_pair, NULL);
}
