/* Places pending tasks on open nodes.
 *
 * The queue that uses the least of the cluster for its weight goes next, so idle capacity is lent.
 * Within a queue, higher priority goes first, then the oldest. If a queue's first job finds no
 * room, one node is reserved for it, and the jobs just behind it may use the others, and what it
 * would not need of that one. No step's cost depends on how many jobs wait.
 */
#ifndef RM_MODEL_SCHEDULER_H
#define RM_MODEL_SCHEDULER_H

#include "rm/model/model.h"

/* Does a bounded amount of work. Returns true if there may be more. */
bool schedule(struct model *model, uint64_t now_ms);

#endif
