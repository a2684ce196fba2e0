#include "rm/config/key.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"

enum {
    SECRET_CHARS = 2 * SECRET_BYTES
};

struct secret_text {
    char text[SECRET_CHARS + 1];
};

void crypto_start(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS |
                            OPENSSL_INIT_NO_ADD_ALL_CIPHERS | OPENSSL_INIT_NO_ADD_ALL_DIGESTS |
                            OPENSSL_INIT_NO_ATEXIT,
                        NULL);
}

static struct secret_text format_secret(const struct secret *secret)
{
    struct secret_text hex;
    for (size_t i = 0; i < SECRET_BYTES; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", secret->bytes[i]);
    return hex;
}

/* Takes hex digits with any white space around them. */
static bool parse_secret(const char *text, struct secret *secret)
{
    struct secret_text hex;
    char rest;
    if (sscanf(text, " %64[0-9a-fA-F] %c", hex.text, &rest) != 1 ||
        strlen(hex.text) != SECRET_CHARS)
        return false;
    return OPENSSL_hexstr2buf_ex(secret->bytes, SECRET_BYTES, NULL, hex.text, '\0') == 1;
}

bool key_create(const char *path, struct error *error)
{
    struct secret key;
    if (getentropy(key.bytes, sizeof key.bytes) != 0)
        return error_set(error, "cannot get random bytes for a key: %s", strerror(errno));

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return error_set(error, "%s exists, and a key is never overwritten; name a new file", path);
    if (fd < 0)
        return error_set(error, "cannot create the key file %s: %s", path, strerror(errno));

    bool written = dprintf(fd, "%s\n", format_secret(&key).text) > 0 && fsync(fd) == 0;
    if (!written) {
        error_set(error, "cannot write the key file %s: %s", path, strerror(errno));
        unlink(path);
    }
    close(fd);
    return written;
}

static bool read_key(int fd, const char *path, struct secret *key, struct error *error)
{
    static const char bom[] = "\xEF\xBB\xBF";
    char text[4 * SECRET_CHARS] = "";
    struct stat status;
    if (fstat(fd, &status) != 0 || read(fd, text, sizeof text - 1) < 0)
        return error_set(error, "cannot read the key file %s: %s", path, strerror(errno));
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return error_set(error, "the key file %s is open to others (mode %03o); run: chmod 600 %s",
                         path, status.st_mode & ACCESSPERMS, path);
    if (!parse_secret(text + (strncmp(text, bom, strlen(bom)) == 0 ? strlen(bom) : 0), key))
        return error_set(error,
                         "%s is not a cluster key, which is %d hex digits; copy the cluster's "
                         "key there, or make one with `minirm key create`",
                         path, SECRET_CHARS);
    return true;
}

bool key_load(const char *path, struct secret *key, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set(error, "cannot read the key file %s: %s; %s", path, strerror(errno),
                         errno == ENOENT
                             ? "copy the cluster's key there, or make one with `minirm key create`"
                             : "run as its owner, or give a client a token in MINIRM_TOKEN");
    bool loaded = read_key(fd, path, key, error);
    close(fd);
    return loaded;
}

struct credential key_credential(const struct secret *key, const char *token_id)
{
    struct credential credential = {0};
    snprintf(credential.token_id, sizeof credential.token_id, "%s", token_id);

    char label[64];
    int size = snprintf(label, sizeof label, "minirm rpc psk:%s", credential.token_id);
    crypto_start();
    if (!HMAC(EVP_sha256(), key->bytes, SECRET_BYTES, (const uint8_t *)label, (size_t)size,
              credential.psk.bytes, NULL))
        abort(); /* out of memory; a key of zeros must not stand in */
    return credential;
}

bool token_id_is_valid(const char *text)
{
    return strlen(text) == TOKEN_ID_CHARS && strspn(text, "0123456789abcdef") == TOKEN_ID_CHARS;
}

char *credential_to_token(const struct credential *credential)
{
    return xasprintf("%s.%s", credential->token_id, format_secret(&credential->psk).text);
}

static bool parse_token(const char *token, struct credential *credential)
{
    int secret_at = 0;
    if (sscanf(token, " %16[0-9a-fA-F].%n", credential->token_id, &secret_at) != 1 || !secret_at)
        return false;
    for (char *digit = credential->token_id; *digit; digit++)
        *digit = (char)tolower(*digit);
    return token_id_is_valid(credential->token_id) &&
           parse_secret(token + secret_at, &credential->psk);
}

bool credential_load(const struct config *config, struct credential *credential,
                     struct error *error)
{
    /* An empty one is an error too: a script whose token went missing must not act as the key. */
    const char *token = getenv("MINIRM_TOKEN");
    if (token)
        return parse_token(token, credential) ||
               error_set(error, "MINIRM_TOKEN is not a token; set it to the whole line that "
                                "`minirm token create` printed, or unset it to use the key");

    struct secret key;
    if (!key_load(config->cluster.key_file, &key, error))
        return false;
    *credential = key_credential(&key, "");
    return true;
}

struct zkha_cluster key_zkha_cluster(const struct config *config, const struct secret *key)
{
    return (struct zkha_cluster){
        .servers = config->zookeeper.servers,
        .id = config->cluster.id,
        .session_timeout_ms = (uint32_t)config->zookeeper.session_timeout_ms,
        .secret = {key->bytes, sizeof key->bytes},
        .acl = config->zookeeper.acl,
    };
}
