/* The model's indexes and totals, which follow from its records. Inside rm/model/ only.
 *
 * To change a job or node: lift it, change it, file it.
 */
#ifndef RM_MODEL_FILING_H
#define RM_MODEL_FILING_H

#include "rm/model/model.h"

/* model_apply() for a record that is unpacked already, or NULL. It takes the record over. */
void model_apply_record(struct model *model, struct record_key key, void *record);

/* These find it, or make a placeholder, which filing frees if nothing has come to refer to it. */
struct job *job_obtain(struct model *model, uint64_t id);
struct node *node_obtain(struct model *model, const char *name);
struct queue *queue_obtain(struct model *model, const char *name);

/* Takes the job out of the totals. */
void job_lift(struct model *model, struct job *job);
/* Also out of the ordered indexes, before a change to what they are ordered by. */
void job_unlist(struct model *model, struct job *job);
void job_file(struct model *model, struct job *job);

void node_lift(struct model *model, struct node *node);
void node_file(struct model *model, struct node *node);

/* Adds what the task needs to its node's and its queue's use (+1), or takes it away (-1). */
void task_charge(struct model *model, const struct task *task, int sign);

void job_set_parked(struct model *model, struct job *job, bool parked);
/* A node has changed, so each parked job is due another look. */
void model_unpark(struct model *model);
void queue_release(struct queue *queue);

/* The key of one of the records that remain of a job, other than its Job and its waiters'.
 * Returns false if there is none. */
bool job_leftover(struct job *job, struct record_key *key);

uint32_t job_record_count(const struct job *job); /* of its tasks */
uint32_t job_pending_count(const struct job *job);

#endif
