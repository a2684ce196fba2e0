/* Answers the active's orders to read a task's output. Only a few pieces are in memory at a time.
 */
#ifndef RM_NODE_READS_H
#define RM_NODE_READS_H

#include "rm/node/session.h"

TAILQ_HEAD(read_list, read);

struct reads {
    struct session *session;
    struct read_list ready;
    struct read_list waiting; /* for output; the oldest first */
    size_t in_flight;
    uv_timer_t timer;
};

void reads_open(struct reads *reads, uv_loop_t *loop, struct session *session);
/* The session must have closed. */
void reads_close(struct reads *reads);

void reads_add(struct reads *reads, const Rm__Read *order);
/* The task has written, or has ended. */
void reads_wake(struct reads *reads, const struct task *task);
/* Answers those that are ready, as far as the calls in flight allow. */
void reads_flush(struct reads *reads);
/* The session has closed. */
void reads_reset(struct reads *reads);

#endif
