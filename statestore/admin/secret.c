/* zkha_change_secret(): logs in with both secrets, so it can go on from wherever it was stopped. */
#include "statestore/admin/walk.h"

static enum zk_code hand_over(struct client *client, const char *path, void *arg)
{
    const struct ha_access *next = arg;
    return client_set_acl(client, path, next->shared);
}

/* From here on no member with the old secret can win, and one that just won can write nothing. */
static enum zkha_status close_election(struct client *client, struct ha_access *next)
{
    const char *epoch = client->layout.epoch.text;
    enum zk_code code = hand_over(client, epoch, next);
    if (code == ZK_OK)
        code =
            client_multi(client, &(struct zk_op){ZK_OP_SET, epoch, .version = ZK_ANY_VERSION}, 1);
    return client_status(client, code, epoch);
}

static enum zkha_status change(struct client *client, struct ha_access *next)
{
    client->logins[1] = next->logins[0];
    enum zkha_status status = client_check_store(client);
    if (status == ZKHA_OK)
        status = client_check_idle(client);
    if (status == ZKHA_OK)
        status = close_election(client, next);
    return status == ZKHA_OK ? walk_cluster(client, hand_over, next) : status;
}

enum zkha_status zkha_change_secret(const struct zkha_cluster *cluster, struct zkha_bytes secret,
                                    uint32_t patience_ms, struct zkha_error *error)
{
    struct client client;
    enum zkha_status status = client_open(&client, cluster, patience_ms, error);
    if (status != ZKHA_OK)
        return status;
    struct zkha_cluster changed = *cluster;
    changed.secret = secret;
    struct ha_access *next = ha_access_new(client.host, &changed, error);
    status = next ? change(&client, next) : ZKHA_INVALID;
    client_close(&client);
    ha_access_free(next);
    return status;
}
