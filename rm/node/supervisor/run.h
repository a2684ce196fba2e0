/* One task in its supervisor, from its start to its result. */
#ifndef RM_NODE_SUPERVISOR_RUN_H
#define RM_NODE_SUPERVISOR_RUN_H

#include "rm/node/supervisor/capture.h"
#include "rm/node/supervisor/fate.h"
#include "rm/node/supervisor/host.h"

struct run {
    /* Given by the caller, who zeroes the rest. */
    const struct host *host;
    const Rm__JobSpec *spec;
    uint32_t attempt;
    struct record record; /* RECORD_STARTED */

    struct fate fate;
    struct capture captures[STREAM_COUNT];
    bool in_cgroup;
    uint64_t measure_at_ms;
    pid_t main_process; /* -1: none, or no longer */
    pid_t group;        /* the one that it made */
    int status;         /* its own, as waitpid() gives it; -1: none yet */
};

/* Returns whether the task now runs. Either way, call run_finish() in the end. */
bool run_start(struct run *run, struct lease lease);

/* Enforces limits and sends the signals that are due. Returns when to call it again, at the
 * latest. */
uint64_t run_step(struct run *run);

/* Call it on SIGCHLD. Returns whether the task's last process is gone. */
bool run_reap(struct run *run);

/* Takes the last of the output, cleans up, and ends the record. */
void run_finish(struct run *run);

#endif
