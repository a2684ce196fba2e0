#include "rm/rpc/tls.h"

#include <openssl/err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/log.h"

/* The identity of a token's holder is the token's id. TLS allows no empty one. */
static const char key_holder[] = "cluster-key";

static const char cipher_name[] = "TLS_AES_128_GCM_SHA256";
static const uint8_t cipher_id[] = {0x13, 0x01};

enum {
    READ_AHEAD_BYTES = 64 * 1024
};

static SSL_CTX *context;

static void require(bool done)
{
    if (!done) {
        log_error("cannot set up TLS: OpenSSL error %lx", ERR_get_error());
        abort();
    }
}

/* The token's id rides in the session, so it is always that of the key which the handshake used,
 * however many identities the client offered. */
static SSL_SESSION *new_session(SSL *ssl, const struct credential *credential)
{
    SSL_SESSION *session = SSL_SESSION_new();
    require(session && SSL_SESSION_set1_master_key(session, credential->psk.bytes, SECRET_BYTES) &&
            SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, cipher_id)) &&
            SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) &&
            SSL_SESSION_set1_ticket_appdata(session, credential->token_id,
                                            sizeof credential->token_id));
    return session;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const uint8_t **identity, size_t *size,
                     SSL_SESSION **session)
{
    (void)digest;
    const struct credential *credential = SSL_get_app_data(ssl);
    const char *name = credential->token_id[0] ? credential->token_id : key_holder;
    *identity = (const uint8_t *)name;
    *size = strlen(name);
    *session = new_session(ssl, credential);
    return 1;
}

/* With no session, and no certificate to fall back on, the handshake fails. */
static int find_key(SSL *ssl, const uint8_t *identity, size_t size, SSL_SESSION **session)
{
    char name[TOKEN_ID_CHARS + 1] = "";
    if (size < sizeof name)
        memcpy(name, identity, size);
    bool holds_key = strcmp(name, key_holder) == 0;
    *session = NULL;
    if (holds_key || token_id_is_valid(name)) {
        struct credential credential = key_credential(SSL_get_app_data(ssl), holds_key ? "" : name);
        *session = new_session(ssl, &credential);
    }
    return 1;
}

static void create_context(void)
{
    crypto_start();
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    context = SSL_CTX_new(TLS_method());
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
            SSL_CTX_set_ciphersuites(context, cipher_name) &&
            SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
}

static SSL *new_end(const void *secret)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_context);
    SSL *ssl = SSL_new(context);
    require(ssl && SSL_set_app_data(ssl, (void *)secret));
    return ssl;
}

SSL *tls_new_client(const struct credential *credential)
{
    SSL *ssl = new_end(credential);
    SSL_set_psk_use_session_callback(ssl, offer_key);
    /* A server may ignore the key and show a certificate. None is trusted, so that fails. */
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    SSL_set_connect_state(ssl);
    return ssl;
}

SSL *tls_new_server(const struct secret *key)
{
    SSL *ssl = new_end(key);
    SSL_set_psk_find_session_callback(ssl, find_key);
    SSL_set_accept_state(ssl);
    return ssl;
}

const char *tls_token_id(const SSL *ssl)
{
    void *id = NULL;
    size_t size = 0;
    SSL_SESSION_get0_ticket_appdata(SSL_get_session(ssl), &id, &size);
    require(size == TOKEN_ID_CHARS + 1);
    return id;
}

bool tls_hello_had_key(const SSL *ssl)
{
    return SSL_session_reused(ssl) && !*tls_token_id(ssl);
}

bool tls_is_wrong_key(unsigned long error)
{
    switch (ERR_GET_REASON(error)) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:        /* as the server sees it */
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER: /* what OpenSSL 3.0 then tells the client */
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:     /* what later releases tell it */
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
        return true;
    default:
        return false;
    }
}
