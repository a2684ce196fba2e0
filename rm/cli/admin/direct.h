/* What a command needs to work on ZooKeeper itself, with no RM: the configuration and the key.
 *
 * A function here that returns int returns an exit status, and has reported any but EXIT_DONE.
 */
#ifndef RM_CLI_ADMIN_DIRECT_H
#define RM_CLI_ADMIN_DIRECT_H

#include "rm/base/args.h"
#include "rm/zkfc/group.h"

extern const struct arg_option direct_options[]; /* --json and --patience */

struct direct {
    const struct args *args;
    struct config *config;
    struct secret key;
    struct zkha_cluster cluster; /* the RMs', or that of the --service */
    struct group_id service_id;
    uint32_t patience_ms;
    bool json;
};

/* For a command that takes direct_options. */
int direct_patience(const struct args *args, uint32_t *patience_ms);

int direct_run(const struct args *args, int (*body)(struct direct *direct));

/* The exit status for a result of libzkha. */
int direct_status(enum zkha_status status, const struct zkha_error *error);

#endif
