/* How an agent starts a supervisor, or reaches one that runs. */
#ifndef RM_NODE_SUPERVISOR_START_H
#define RM_NODE_SUPERVISOR_START_H

#include <stdint.h>
#include <sys/resource.h>

/* The strings are borrowed. */
struct supervisor_options {
    const char *work_dir;
    const char *node;
    const char *run_as; /* NULL: not set */
    const char *cgroup; /* NULL: none */
    uint64_t kill_grace_ms;
    rlim_t open_files;
};

/* Both return a connection, or -1 with errno set. Neither waits for the supervisor. */
int supervisor_start(const struct supervisor_options *options, uint64_t id);
int supervisor_connect(uint64_t id);

#endif
