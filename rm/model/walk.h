/* The jobs in some states, in order of id, at no cost for the jobs in other states. */
#ifndef RM_MODEL_WALK_H
#define RM_MODEL_WALK_H

#include "rm/model/model.h"

/* Any change to the model ends a walk. To go on, start another from the next job's id. */
struct job_walk {
    struct job *heads[STATE_COUNT];
    bool downwards;
};

/* Starts at or beyond the id `from`. Bit n of `states` stands for the state n. */
struct job_walk walk_start(struct model *model, unsigned states, uint64_t from, bool downwards);
/* NULL at the end. */
struct job *walk_next(struct job_walk *walk);

#endif
