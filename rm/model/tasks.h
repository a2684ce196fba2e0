/* What the active does to tasks. A task that leaves RUNNING is freed.
 *
 *     PENDING -> RUNNING -> SUCCEEDED, FAILED, KILLED or LOST
 *        ^----------'  a retry, or it never started
 */
#ifndef RM_MODEL_TASKS_H
#define RM_MODEL_TASKS_H

#include "rm/model/model.h"

Rm__TaskId task_id(const struct task *task);
/* The task, if that launch of it is what the model has running on `node`. */
struct task *tasks_find(struct model *model, const struct node *node, const Rm__TaskId *id);

/* Gives the first pending task of a ready job to an open node. */
void tasks_place(struct model *model, struct job *job, struct node *node, uint64_t now_ms);
void tasks_finish(struct model *model, struct task *task, const Rm__Result *result,
                  uint64_t now_ms);
/* It may have run, or be running still. */
void tasks_lose(struct model *model, struct task *task, const char *reason, uint64_t now_ms);
/* Its agent surely never received it. */
void tasks_withdraw(struct model *model, struct task *task);

#endif
