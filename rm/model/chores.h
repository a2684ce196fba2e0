/* What follows from the records, once somebody is active to write it. Each call does a bounded
 * amount of work, and returns true if there is more.
 */
#ifndef RM_MODEL_CHORES_H
#define RM_MODEL_CHORES_H

#include "rm/model/model.h"

/* Ends jobs that are done or cannot go on, releases or fails those that waited for them, removes
 * what is left of dropped jobs, and gives parked jobs back to the scheduler. */
bool chores_do(struct model *model, uint64_t now_ms);

/* Drops the finished jobs that are no longer kept, oldest first. */
bool chores_drop_old_jobs(struct model *model);

#endif
