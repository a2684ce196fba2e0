/* Results, on their way to the active. One call is in flight at a time, and the results that come
 * meanwhile form the next. A task is forgotten once its call is answered. */
#ifndef RM_NODE_REPORTS_H
#define RM_NODE_REPORTS_H

#include "rm/node/session.h"

struct reports {
    struct session *session;
    STAILQ_HEAD(, task) queue;
    size_t in_flight; /* so many at its head */
};

void reports_init(struct reports *reports, struct session *session);

/* Queues the result of a task of the open session's store. */
void reports_add(struct reports *reports, struct task *task);
/* Sends what is queued, unless a call is in flight. `problem` goes with it. */
void reports_flush(struct reports *reports, const char *problem);
/* The session has closed. The tasks stay held. */
void reports_reset(struct reports *reports);

#endif
