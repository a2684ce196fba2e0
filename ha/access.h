/* Who a session is to ZooKeeper, and whom the cluster's znodes admit. */
#ifndef HA_ACCESS_H
#define HA_ACCESS_H

#include "ha/host.h"

struct ha_access {
    /* logins[0] is the cluster's, derived one-way from its secret. logins[1] is this process's
     * own, and random. */
    const char *logins[2];
    struct zk_acl shared; /* for every znode of the cluster */
    /* For the store's root: `shared` less create and delete, which go to logins[1] alone. */
    struct zk_acl claimed;
    /* For a top-level znode, under which every cluster of the ensemble makes its own. */
    struct zk_acl common;
};

#define HA_NAME_MAX_BYTES 128

/* Checks the id of a cluster or a member; `what` says which. */
bool ha_name_check(const char *what, const char *name, struct zkha_error *error);

/* Checks all of `cluster`. Returns NULL, and fills `error`, if any of it is wrong. */
struct ha_access *ha_access_new(struct ha_host *host, const struct zkha_cluster *cluster,
                                struct zkha_error *error);
void ha_access_free(struct ha_access *access);

#endif
