/* A cluster on this machine. All of it is in one directory:
 *
 *     minirm.conf, cluster.key
 *     members/NAME   says that NAME is a member, and which process it last was
 *     NAME.log
 *     zk1.cfg, zk1/  a ZooKeeper server's settings and data
 *     node1/         an agent's work directory
 *     unformatted    exists until a new cluster has its store
 */
#ifndef RM_CLI_CLUSTER_LOCAL_H
#define RM_CLI_CLUSTER_LOCAL_H

#include <limits.h>

#include "rm/base/args.h"
#include "rm/cli/cluster/process.h"

/* In the order in which they start. */
enum member_kind {
    MEMBER_ZOOKEEPER,
    MEMBER_RM,
    MEMBER_NODE,
    MEMBER_KINDS,
};

struct member {
    char name[16];
    enum member_kind kind;
    unsigned number; /* from 1 */
    struct process process;
    bool chosen; /* to be started or stopped */
};

enum {
    MAX_LOCAL_MEMBERS = 256,
};

struct local_cluster {
    char *directory;
    struct member members[MAX_LOCAL_MEMBERS];
    size_t member_count;
    int lock;
};

enum local_access {
    LOCAL_LOOK,   /* or signal one member */
    LOCAL_CHANGE, /* start or stop members: waits for other such commands */
    LOCAL_CREATE, /* the same, and the cluster need not exist */
};

/* Finds the cluster by --dir, --config, $MINIRM_CONFIG or the default, and runs `body` on it. From
 * then on config_load() and sessions find its configuration. Returns the exit status. */
int local_run(const struct args *args, enum local_access access,
              int (*body)(struct local_cluster *cluster, const struct args *args));

extern const struct arg_option local_options[]; /* --dir */

/* Returned by value, so `local_path(...).text` can be an argument. */
struct path {
    char text[PATH_MAX];
};

__attribute__((format(printf, 2, 3))) struct path local_path(const struct local_cluster *cluster,
                                                             const char *format, ...);

/* Returns NULL, and says which members there are, if none has this name. */
struct member *local_member(struct local_cluster *cluster, const char *name, struct error *error);
unsigned local_count(const struct local_cluster *cluster, enum member_kind kind);

/* Records members of this kind until there are `count`, or forgets stopped ones beyond it. */
bool local_resize(struct local_cluster *cluster, enum member_kind kind, unsigned count,
                  struct error *error);

/* Stops the chosen members. An agent's tasks run on, unless `end_tasks`. */
bool local_stop(struct local_cluster *cluster, bool end_tasks, struct error *error);

#endif
