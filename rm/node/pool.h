/* The agent's connections to its supervisors (see supervisor/supervisor.h). */
#ifndef RM_NODE_POOL_H
#define RM_NODE_POOL_H

#include <bsd/sys/queue.h>
#include <uv.h>

#include "rm/node/supervisor/start.h"
#include "rm/node/supervisor/supervisor.h"

struct supervisor; /* the agent's end of one */

enum supervisor_event {
    SUPERVISOR_OUTPUT,
    SUPERVISOR_DONE, /* the result is in the ledger */
    SUPERVISOR_GONE, /* so are the task's processes; the ledger says how far it got */
};

/* After SUPERVISOR_DONE or SUPERVISOR_GONE, the supervisor is no longer the owner's. */
typedef void supervisor_fn(void *owner, enum supervisor_event event);

struct pool {
    uv_loop_t *loop;
    struct supervisor_options options;
    supervisor_fn *on_event;
    LIST_HEAD(, supervisor) idle; /* the last one used comes first */
    LIST_HEAD(, supervisor) busy;
    uv_timer_t trim_timer;
};

void pool_open(struct pool *pool, uv_loop_t *loop, const struct supervisor_options *options,
               supervisor_fn *on_event);
/* Tasks go on running. No further event comes. */
void pool_close(struct pool *pool);

/* Starts an idle supervisor, so that the first task does not wait for one. Sets errno. */
bool pool_warm(struct pool *pool);

/* An idle supervisor, or else a new one; NULL on error. */
struct supervisor *pool_take(struct pool *pool, void *owner, struct error *error);
/* For one that was taken and got no launch. */
void pool_give_back(struct supervisor *supervisor);

/* Finds a supervisor that an earlier agent started. `*supervisor` is NULL if it is gone. */
bool pool_adopt(struct pool *pool, uint64_t id, void *owner, struct supervisor **supervisor,
                struct error *error);

uint64_t supervisor_id(const struct supervisor *supervisor);
void supervisor_order(struct supervisor *supervisor, struct order order);
void supervisor_launch(struct supervisor *supervisor, uint32_t slot, uint32_t attempt,
                       const Rm__JobSpec *spec, struct lease lease);

#endif
