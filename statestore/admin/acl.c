/* zkha_check_acl(). EpochNode stands for the store: it is as old as any of its znodes. */
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "statestore/admin/client.h"
#include "statestore/admin/describe.h"

struct comparison {
    struct zk_acl wanted;
    char *excess; /* the first stored grant that goes beyond it, in words */
};

static bool is_within(const struct zk_grant *grant, struct zk_acl acl)
{
    unsigned beyond = grant->permissions;
    for (size_t i = 0; i < acl.count; i++) {
        const struct zk_grant *other = &acl.grants[i];
        if (strcmp(other->scheme, grant->scheme) == 0 && strcmp(other->id, grant->id) == 0)
            beyond &= ~other->permissions;
    }
    return beyond == 0;
}

static void compare(void *arg, const struct zk_reply *reply)
{
    struct comparison *comparison = arg;
    for (size_t i = 0; i < reply->acl.count && !comparison->excess; i++) {
        if (!is_within(&reply->acl.grants[i], comparison->wanted))
            comparison->excess = describe_acl((struct zk_acl){&reply->acl.grants[i], 1});
    }
}

enum zkha_status zkha_check_acl(const struct zkha_cluster *cluster, uint32_t patience_ms,
                                struct zkha_error *error)
{
    struct client client;
    enum zkha_status status = client_open(&client, cluster, patience_ms, error);
    if (status != ZKHA_OK)
        return status;
    struct comparison comparison = {.wanted = client.access->shared};
    struct zk_request request = {ZK_GET_ACL, .path = client.layout.epoch.text};
    status =
        client_status(&client, client_call(&client, request, compare, &comparison), request.path);
    if (comparison.excess) {
        ha_refuse(error, "the store still grants %s, which its ACL setting does not",
                  comparison.excess);
        status = ZKHA_STALE;
    }
    free(comparison.excess);
    client_close(&client);
    return status;
}
