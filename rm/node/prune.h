/* Removes the output of jobs that are gone.
 *
 * Whenever jobs have been dropped, it goes once through those that have output here and asks the
 * active about them, a bounded call at a time with a pause after each.
 */
#ifndef RM_NODE_PRUNE_H
#define RM_NODE_PRUNE_H

#include <dirent.h>

#include "rm/node/session.h"

struct prune {
    struct session *session;
    uint64_t jobs_dropped;       /* the latest count heard */
    uint64_t jobs_dropped_taken; /* the count when the last round began */
    DIR *round;                  /* NULL: between rounds */
    bool busy;                   /* with a call, or the pause after it */
    uv_timer_t timer;
};

void prune_open(struct prune *prune, uv_loop_t *loop, struct session *session);
/* The session must have closed. */
void prune_close(struct prune *prune);

void prune_note_dropped(struct prune *prune, uint64_t jobs_dropped);
/* Removes the output of other stores than the open session's, once no task of theirs is held. */
void prune_earlier_stores(struct prune *prune);
/* The session has closed. */
void prune_reset(struct prune *prune);

#endif
