#include "ha/access.h"

#include "ha/servers.h"
#include "ha/support.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_GRANTS = 32,
    PASSWORD_BYTES = SHA256_DIGEST_LENGTH,
    IDENTITY_TEXT_BYTES = 64,
};

struct identity {
    char login[IDENTITY_TEXT_BYTES]; /* user:password */
    char id[IDENTITY_TEXT_BYTES];    /* as an ACL names it */
};

struct access {
    struct ha_access public;
    struct identity cluster, own;
    char *acl_text; /* what the grants point into */
    struct zk_grant shared[MAX_GRANTS + 1];
    struct zk_grant claimed[MAX_GRANTS + 2];
};

/* As YARN leaves it. A ResourceManager that finds another ACL, and may not set it, will not start.
 * ACLs are not inherited, so this gives nobody a way into a cluster. */
static const struct zk_grant common_grant = {ZK_ALL, "world", "anyone"};

bool ha_name_check(const char *what, const char *name, struct zkha_error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!name || !*name)
        return ha_refuse(error, "the %s is missing", what);
    if (name[strspn(name, allowed)] || !name[strspn(name, ".")] || strlen(name) > HA_NAME_MAX_BYTES)
        return ha_refuse(error, "the %s must be at most %d letters, digits, '.', '_' and '-'", what,
                         HA_NAME_MAX_BYTES);
    return true;
}

static void make_identity(struct identity *identity, const char *user,
                          const unsigned char password[PASSWORD_BYTES])
{
    unsigned char text[IDENTITY_TEXT_BYTES];
    unsigned char digest[SHA_DIGEST_LENGTH];
    EVP_EncodeBlock(text, password, PASSWORD_BYTES);
    snprintf(identity->login, sizeof identity->login, "%s:%s", user, text);
    SHA1((const unsigned char *)identity->login, strlen(identity->login), digest);
    EVP_EncodeBlock(text, digest, sizeof digest);
    snprintf(identity->id, sizeof identity->id, "%s:%s", user, text);
}

/* A login travels in clear text, so it must not reveal the secret, nor open another cluster. */
static bool derive_identity(struct identity *identity, const struct zkha_cluster *cluster,
                            struct zkha_error *error)
{
    char purpose[HA_NAME_MAX_BYTES + 32];
    unsigned char password[PASSWORD_BYTES];
    snprintf(purpose, sizeof purpose, "zkha ZooKeeper login for %s", cluster->id);
    if (!HMAC(EVP_sha256(), cluster->secret.size ? cluster->secret.data : "",
              (int)cluster->secret.size, (const unsigned char *)purpose, strlen(purpose), password,
              NULL))
        return ha_refuse(error, "OpenSSL cannot compute HMAC-SHA256; check its configuration");
    make_identity(identity, "cluster", password);
    OPENSSL_cleanse(password, sizeof password);
    return true;
}

static unsigned parse_permissions(const char *text)
{
    static const char letters[] = "rwcda"; /* in the order of enum zk_permission's bits */
    unsigned permissions = 0;
    for (; *text; text++) {
        const char *letter = strchr(letters, tolower((unsigned char)*text));
        if (!letter)
            return 0;
        permissions |= 1U << (letter - letters);
    }
    return permissions;
}

/* Splits "scheme:id:permissions" in place. The id may hold colons. */
static bool parse_grant(char *item, struct zk_grant *grant)
{
    char *first = strchr(item, ':');
    char *last = strrchr(item, ':');
    if (!first || first == item || last - first < 2)
        return false;
    *first = *last = '\0';
    for (char *each = item; *each; each++)
        *each = (char)tolower((unsigned char)*each);
    *grant = (struct zk_grant){parse_permissions(last + 1), item, first + 1};
    return grant->permissions && (strcmp(item, "world") != 0 || strcmp(grant->id, "anyone") == 0);
}

static bool admits_everyone(struct zk_acl acl)
{
    for (size_t i = 0; i < acl.count; i++) {
        if (acl.grants[i].permissions == ZK_ALL && strcmp(acl.grants[i].scheme, "world") == 0)
            return true;
    }
    return false;
}

/* The grants point into `list`. */
static bool parse_acl(char *list, struct zk_grant grants[MAX_GRANTS], size_t *count,
                      struct zkha_error *error)
{
    *count = 0;
    for (char *item; (item = ha_next_item(&list)); ++*count) {
        if (*count == MAX_GRANTS)
            return ha_refuse(error, "the ZooKeeper ACL has more than %d entries", MAX_GRANTS);
        if (!parse_grant(item, &grants[*count]))
            return ha_refuse(error,
                             "entry %zu of the ZooKeeper ACL is not scheme:id:permissions, such as "
                             "world:anyone:r or ip:10.0.0.0/8:rwcda",
                             *count + 1);
    }
    return true;
}

bool zkha_acl_is_valid(const char *acl, struct zkha_error *error)
{
    struct zk_grant grants[MAX_GRANTS];
    size_t count;
    char *list = ha_strdup(acl ? acl : "");
    bool valid = parse_acl(list, grants, &count, error);
    free(list);
    return valid;
}

static bool build_shared(struct access *access, const struct zkha_cluster *cluster,
                         struct zkha_error *error)
{
    struct zk_acl *acl = &access->public.shared;
    acl->grants = access->shared;
    access->acl_text = ha_strdup(cluster->acl ? cluster->acl : "");
    if (!parse_acl(access->acl_text, access->shared, &acl->count, error))
        return false;
    /* An ACL admits others. It never locks the members out. */
    if (cluster->secret.size && !admits_everyone(*acl))
        access->shared[acl->count++] = (struct zk_grant){ZK_ALL, "digest", access->cluster.id};
    return acl->count || ha_refuse(error, "the cluster needs a secret, or else an ACL");
}

static void build_claimed(struct access *access)
{
    const unsigned exclusive = ZK_CREATE | ZK_DELETE;
    size_t count = 0;
    for (size_t i = 0; i < access->public.shared.count; i++) {
        struct zk_grant grant = access->shared[i];
        grant.permissions &= ~exclusive;
        if (grant.permissions)
            access->claimed[count++] = grant;
    }
    access->claimed[count++] = (struct zk_grant){exclusive, "digest", access->own.id};
    access->public.claimed = (struct zk_acl){access->claimed, count};
}

static bool check_cluster(const struct zkha_cluster *cluster, struct zkha_error *error)
{
    if (!cluster)
        return ha_refuse(error, "the cluster is missing");
    if ((cluster->secret.size && !cluster->secret.data) || cluster->secret.size > INT32_MAX)
        return ha_refuse(error, "the secret's size does not match its data");
    if (cluster->session_timeout_ms > 3600 * 1000)
        return ha_refuse(error, "the ZooKeeper session timeout must be at most an hour");
    return ha_name_check("cluster id", cluster->id, error) &&
           ha_servers_check(cluster->servers, error);
}

struct ha_access *ha_access_new(struct ha_host *host, const struct zkha_cluster *cluster,
                                struct zkha_error *error)
{
    if (!check_cluster(cluster, error))
        return NULL;
    struct access *access = ha_alloc(1, sizeof *access);
    if (!derive_identity(&access->cluster, cluster, error) ||
        !build_shared(access, cluster, error)) {
        ha_access_free(&access->public);
        return NULL;
    }
    unsigned char password[PASSWORD_BYTES];
    host->ops->random(host, password, sizeof password);
    make_identity(&access->own, "active", password);
    build_claimed(access);
    access->public.logins[0] = access->cluster.login;
    access->public.logins[1] = access->own.login;
    access->public.common = (struct zk_acl){&common_grant, 1};
    return &access->public;
}

void ha_access_free(struct ha_access *access)
{
    struct access *whole = (struct access *)access;
    if (!whole)
        return;
    free(whole->acl_text);
    OPENSSL_cleanse(whole, sizeof *whole);
    free(whole);
}
