/* What is the same for every task that a supervisor runs. */
#ifndef RM_NODE_SUPERVISOR_HOST_H
#define RM_NODE_SUPERVISOR_HOST_H

#include <stdint.h>

#include "rm/node/user.h"

struct host {
    const char *work_dir;
    const char *node;
    const char *cgroup; /* the delegated one; NULL: none */
    struct user user;
    uint64_t kill_grace_ms;
};

#endif
