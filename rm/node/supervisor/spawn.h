/* Starts a task's main process. */
#ifndef RM_NODE_SUPERVISOR_SPAWN_H
#define RM_NODE_SUPERVISOR_SPAWN_H

#include "rm/node/user.h"
#include "rm/node/workdir.h"

struct spawn {
    const struct user *user;
    char *const *command; /* ends with NULL */
    char *const *environment;
    const char *directory;
    bool scratch;      /* the directory is ours: the user need not be able to reach it */
    char *output_file; /* for both streams; NULL: they go to `pipes` */
    int pipes[STREAM_COUNT];
    int cgroup; /* for cgroup_join(); -1: none */
};

/* Returns the process, which has its own session and no blocked signal. If its program could not be
 * started, returns -1 and ends `record` with the reason. */
pid_t spawn_task(const struct spawn *spawn, struct record *record);

#endif
