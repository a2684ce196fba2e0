/* Jobs, tasks and nodes as users see them. A view points into itself and into the model, so use it
 * where it was filled, before the next change.
 */
#ifndef RM_MODEL_DESCRIBE_H
#define RM_MODEL_DESCRIBE_H

#include "proto/client.pb-c.h"
#include "rm/model/model.h"

struct job_view {
    Rm__JobInfo info;
    Rm__Counts tasks;
    char reason[MAX_REASON_BYTES];
};

struct task_view {
    Rm__TaskInfo info;
    char node[MAX_NAME_BYTES + 1];
    char reason[MAX_REASON_BYTES];
};

Rm__JobInfo *describe_job(struct model *model, struct job *job, struct job_view *view);
Rm__TaskInfo *describe_task(struct model *model, const struct job *job, uint32_t index,
                            struct task_view *view);
/* `awaited`: its agent is not in touch, but has had no time to be. */
Rm__NodeInfo describe_node(const struct node *node, bool awaited);
Rm__Counts describe_counts(const uint64_t counts[STATE_COUNT]);

/* If no node could hold one of the job's tasks, even when empty, says why and returns true. */
bool describe_misfit(struct model *model, struct job *job, char reason[MAX_REASON_BYTES]);

#endif
