/* When a running task gets which signal, and what its result will say. No I/O and no clock. */
#ifndef RM_NODE_SUPERVISOR_FATE_H
#define RM_NODE_SUPERVISOR_FATE_H

#include <stdint.h>

#include "rm/node/lease.h"

/* Why a task ends. The first cause stands. */
enum cause {
    CAUSE_NONE,
    CAUSE_EXITED, /* its main process did; others may be left */
    CAUSE_ORDERED,
    CAUSE_TIME_LIMIT,
    CAUSE_MEMORY_LIMIT,
    CAUSE_CUT_OFF,
    CAUSE_SIGNALLED, /* its supervisor was told to end */
};

/* In their order. A signal to the task's process group is one system call, and is usually enough.
 * Finding the strays that have left the group means reading all of /proc, so that comes a moment
 * later: else ending n tasks at once would cost n squared. */
enum blow {
    BLOW_NONE,
    BLOW_TERM_GROUP,
    BLOW_TERM_STRAYS,
    BLOW_KILL_GROUP,
    BLOW_KILL_ALL, /* repeated */
};

struct fate {
    uint64_t grace_ms;
    uint64_t time_limit_at_ms; /* NEVER: none */
    struct lease lease;        /* NEVER, twice: none */
    enum cause cause;
    uint64_t kill_at_ms; /* with a cause */
    uint64_t strays_at_ms;
    uint64_t kill_pause_ms;
    enum blow last_blow;
};

/* Ends the task: SIGTERM, and SIGKILL after `grace_ms`. A later call can only shorten the wait. */
void fate_end(struct fate *fate, enum cause cause, uint64_t grace_ms, uint64_t now_ms);

/* What is due now. */
enum blow fate_step(struct fate *fate, uint64_t now_ms);

/* When to step again, at the latest. */
uint64_t fate_next_ms(const struct fate *fate);

#endif
