/* A supervisor: the process that owns a task's process tree, output and result.
 *
 * The agent starts one by running its own program again under another name, so a supervisor never
 * had the key in memory. It runs one task at a time, and many in a row, so that a task costs one
 * vfork() and one exec. When its agent goes, it finishes its task, records the result and exits.
 *
 * It listens on a socket, by which a later agent finds it. That socket refuses connections only
 * once the supervisor and all of its task's processes are gone, so no process id is ever kept.
 *
 * Supervisors outlive an upgrade of their agent. Only the agent that started one sends it a
 * launch, so `struct launch` may change; the rest of what they say to each other never does.
 */
#ifndef RM_NODE_SUPERVISOR_SUPERVISOR_H
#define RM_NODE_SUPERVISOR_SUPERVISOR_H

#include "rm/node/lease.h"
#include "rm/node/ledger.h"

#define SUPERVISOR_NAME "minirm-task"

enum {
    SUPERVISOR_LISTENER_FD = 3,
};

/* Its command line. "" stands for none. */
enum supervisor_argument {
    ARGUMENT_NAME,
    ARGUMENT_WORK_DIR,
    ARGUMENT_NODE,
    ARGUMENT_RUN_AS,
    ARGUMENT_KILL_GRACE_MS,
    ARGUMENT_OPEN_FILES, /* the soft limit that the agent was started with */
    ARGUMENT_CGROUP,
    ARGUMENT_COUNT,
};

enum order_kind {
    ORDER_LAUNCH, /* a struct launch follows, and then the packed JobSpec */
    ORDER_STOP,
    ORDER_RENEW,
    ORDER_WATCH,
};

/* From the agent. One that comes after its task has ended is ignored. */
struct order {
    uint64_t kind;
    struct lease lease;    /* ORDER_LAUNCH, ORDER_RENEW */
    uint64_t output_bytes; /* ORDER_WATCH: send NOTICE_OUTPUT once there is more than this */
};

struct launch {
    uint32_t slot; /* of the task's record, which is RECORD_ASSIGNED */
    uint32_t attempt;
    uint64_t spec_bytes;
};

/* To the agent, a byte each. */
enum notice {
    NOTICE_OUTPUT = 'o',
    NOTICE_IDLE = 'i', /* the result is in the ledger, and the next launch may come */
};

/* Takes ARGUMENT_COUNT arguments. */
int supervisor_main(char **arguments);

#endif
