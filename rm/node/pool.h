/* The agent's connections to its supervisors (see supervisor/supervisor.h). */
#ifndef RM_NODE_POOL_H
#define RM_NODE_POOL_H

#include <bsd/sys/queue.h>
#include <uv.h>

#include "rm/node/supervisor/start.h"
#include "rm/node/supervisor/supervisor.h"

struct worker; /* one supervisor, as the agent sees it */

enum worker_event {
    WORKER_OUTPUT,
    WORKER_DONE, /* the result is in the ledger */
    WORKER_GONE, /* so are the task's processes; the ledger says how far it got */
};

/* After WORKER_DONE or WORKER_GONE, the worker is no longer the owner's. */
typedef void worker_fn(void *owner, enum worker_event event);

struct pool {
    uv_loop_t *loop;
    struct supervisor_options options;
    worker_fn *on_event;
    LIST_HEAD(, worker) idle; /* the last one used comes first */
    LIST_HEAD(, worker) busy;
    uv_timer_t trim_timer;
};

void pool_open(struct pool *pool, uv_loop_t *loop, const struct supervisor_options *options,
               worker_fn *on_event);
/* Tasks go on running. No further event comes. */
void pool_close(struct pool *pool);

/* Starts an idle supervisor, so that the first task does not wait for one. Sets errno. */
bool pool_warm(struct pool *pool);

/* An idle supervisor, or else a new one; NULL on error. */
struct worker *pool_take(struct pool *pool, void *owner, struct error *error);
/* For one that was taken and got no launch. */
void pool_give_back(struct worker *worker);

/* Finds a supervisor that an earlier agent started. `*worker` is NULL if it is gone. */
bool pool_adopt(struct pool *pool, uint64_t id, void *owner, struct worker **worker,
                struct error *error);

uint64_t worker_id(const struct worker *worker);
void worker_order(struct worker *worker, struct order order);
void worker_launch(struct worker *worker, uint32_t slot, uint32_t attempt, const Rm__JobSpec *spec,
                   struct lease lease);

#endif
