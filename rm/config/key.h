/* The cluster key, the secrets derived from it, and what a client proves itself with. */
#ifndef RM_CONFIG_KEY_H
#define RM_CONFIG_KEY_H

#include <zkha.h>

#include "rm/config/config.h"

enum {
    SECRET_BYTES = 32,
    TOKEN_ID_CHARS = 16, /* lower-case hex */
};

struct secret {
    uint8_t bytes[SECRET_BYTES];
};

/* What a TLS client offers: the id of its token ("" for the cluster key), and the matching
 * pre-shared key. */
struct credential {
    char token_id[TOKEN_ID_CHARS + 1];
    struct secret psk;
};

/* Starts OpenSSL without the parts that minirm never uses, which would cost a command milliseconds.
 * It has that effect only before OpenSSL's first use, and may be called again. */
void crypto_start(void);

/* Writes a new random key that only its owner can read. Never replaces a file. */
bool key_create(const char *path, struct error *error);
/* Refuses a file that others can read. */
bool key_load(const char *path, struct secret *key, struct error *error);

/* Derived one-way, so a token's holder learns nothing of the key. "" gives the key holders' own. */
struct credential key_credential(const struct secret *key, const char *token_id);

bool token_id_is_valid(const char *text);

/* $MINIRM_TOKEN if it is set, else the cluster key. */
bool credential_load(const struct config *config, struct credential *credential,
                     struct error *error);
/* A token as its holder keeps it. The caller frees it. */
char *credential_to_token(const struct credential *credential);

/* The cluster as libzkha wants it. It points into both arguments. */
struct zkha_cluster key_zkha_cluster(const struct config *config, const struct secret *key);

#endif
