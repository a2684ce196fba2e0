/* The launches that an agent holds: each from its order until an active has stored its result. */
#ifndef RM_NODE_TASKS_H
#define RM_NODE_TASKS_H

#include <utarray.h>
#include <uthash.h>

#include "rm/node/pool.h"

struct task {
    struct tasks *tasks;
    struct record record;
    uint32_t slot;                 /* 0: declined before it was recorded */
    struct supervisor *supervisor; /* NULL: it has ended */
    bool inherited;                /* from an earlier agent */
    UT_hash_handle hh;
    STAILQ_ENTRY(task) report_link;
};

struct tasks_hooks {
    void (*on_ended)(void *arg, struct task *task); /* may run inside tasks_launch() */
    void (*on_output)(void *arg, struct task *task);
    void *arg;
};

struct tasks {
    struct ledger *ledger;
    struct tasks_hooks hooks;
    struct pool pool;
    struct task *by_key;
    UT_array free_slots;
    uint32_t slot_count;
    size_t leased_count; /* running tasks that stop if the node is cut off */
    struct lease lease;
    uint64_t renewed_until_ms; /* the term_at_ms that all of those have been told */
};

/* Finds the tasks that earlier agents left, running or ended; no hook runs for these yet. Call
 * tasks_close() even if it fails. */
bool tasks_open(struct tasks *tasks, uv_loop_t *loop, struct ledger *ledger,
                const struct supervisor_options *options, struct tasks_hooks hooks,
                struct error *error);
/* Leaves them running. */
void tasks_close(struct tasks *tasks);

struct task_key task_key_of(uint64_t store_id, const Rm__TaskId *id);
Rm__TaskId task_id_of(const struct task *task);

/* NULL if it is not held. */
struct task *tasks_find(const struct tasks *tasks, struct task_key key);
bool tasks_hold_any_of(const struct tasks *tasks, uint64_t store_id);

/* Records the launch and starts it, or declines it if `problem` is not empty. One that is held
 * already is left as it is. */
void tasks_launch(struct tasks *tasks, struct task_key key, uint32_t attempt,
                  const Rm__JobSpec *spec, const char *problem);

/* Sets the lease of present and future tasks. */
void tasks_renew(struct tasks *tasks, struct lease lease);

/* These two do nothing to a task that has ended. */
void task_stop(struct task *task);
/* on_output runs once its streams together have more than `bytes`. */
void task_watch(struct task *task, uint64_t bytes);

/* Frees a task that has ended, and its record. */
void task_forget(struct task *task);

#endif
