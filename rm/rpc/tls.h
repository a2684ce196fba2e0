/* TLS 1.3 with a pre-shared key and no certificates. Each end proves that it knows the key, and an
 * ephemeral key exchange keeps past traffic secret should the key leak. */
#ifndef RM_RPC_TLS_H
#define RM_RPC_TLS_H

#include <openssl/ssl.h>

#include "rm/config/key.h"

/* The argument must outlive the handshake. */
SSL *tls_new_client(const struct credential *credential);
SSL *tls_new_server(const struct secret *key);

/* After a server's handshake: the token that the client proved to hold, "" for the cluster key. */
const char *tls_token_id(const SSL *ssl);
/* For a server, during the handshake: the client's first message was made with the cluster key. It
 * could be a replay, so this is no authentication. */
bool tls_hello_had_key(const SSL *ssl);

/* Whether this entry of OpenSSL's error queue means that the two ends hold different keys. */
bool tls_is_wrong_key(unsigned long error);

#endif
