/* ZooKeeper's data, with all of its history, so that a server which lags can read the past. */
#ifndef SIM_TREE_H
#define SIM_TREE_H

#include "ha/host.h"

/* A moment in the history: each change of a znode is one. */
typedef uint64_t moment;

struct content {
    const struct content *older;
    moment since;
    moment touched; /* when it was last made, set or deleted: what a watch sees */
    bool exists;
    struct zk_stat stat;
    struct zkha_bytes data;
    struct zk_acl acl;
};

/* A path that has been named, whether or not anything is there. */
struct znode {
    const char *path;
    struct znode *parent, *first_child, *sibling, *next_in_bucket;
    const struct content *content;
};

struct caller {
    int64_t session;
    const char *identities[2]; /* as digest ACLs name them */
    size_t identity_count;
};

void tree_begin(void);
moment tree_now(void);
struct znode *tree_find(const char *path);
const struct content *znode_at(const struct znode *znode, moment when);
/* Any one of the permissions will do. */
bool acl_allows(struct zk_acl acl, const struct caller *caller, unsigned permissions);

/* Both keep pointers into the request. */
struct zk_reply tree_read(const struct caller *caller, const struct zk_request *request,
                          moment when);
struct zk_reply tree_write(const struct caller *caller, const struct zk_request *request);
void tree_delete_ephemerals(int64_t session);

#endif
