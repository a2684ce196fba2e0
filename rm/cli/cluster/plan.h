/* What `cluster up` is asked for, worked out and checked whole before anything is written. */
#ifndef RM_CLI_CLUSTER_PLAN_H
#define RM_CLI_CLUSTER_PLAN_H

#include <stdint.h>

#include "rm/cli/cluster/local.h"
#include "rm/config/config.h"
#include "rm/config/ini_file.h"

enum {
    MAX_LOCAL_ZOOKEEPERS = 7,
};

extern const struct arg_option plan_options[];

struct plan {
    struct ini_file file;
    struct config *config;
    unsigned counts[MEMBER_KINDS];
    uint16_t zookeeper_ports[MAX_LOCAL_ZOOKEEPERS]; /* if the ensemble is yet to be made */
    bool is_new;
    bool is_changed; /* the file differs from the one that running members have read */
};

/* Free the plan whatever the result. */
bool plan_make(struct plan *plan, const struct local_cluster *cluster, const struct args *args,
               struct error *error);
bool plan_write(const struct plan *plan, struct local_cluster *cluster, struct error *error);
void plan_free(struct plan *plan);

#endif
