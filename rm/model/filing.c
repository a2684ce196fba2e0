#include "rm/model/filing.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"

struct job *job_obtain(struct model *model, uint64_t id)
{
    struct job *job = RB_FIND(job_tree, &model->jobs, &(struct job){.id = id});
    if (!job) {
        job = xcalloc(1, sizeof *job);
        job->id = id;
        RB_INSERT(job_tree, &model->jobs, job);
    }
    return job;
}

struct node *node_obtain(struct model *model, const char *name)
{
    struct node *node = RB_FIND(node_tree, &model->nodes, &(struct node){.name = (char *)name});
    if (!node) {
        node = xcalloc(1, sizeof *node);
        node->name = xstrdup(name);
        RB_INSERT(node_tree, &model->nodes, node);
    }
    return node;
}

struct queue *queue_obtain(struct model *model, const char *name)
{
    struct queue *queue = model_queue(model, name);
    if (!queue) {
        queue = xcalloc(1, sizeof *queue);
        queue->name = xstrdup(name);
        queue->weight = 1;
        TAILQ_INSERT_TAIL(&model->queues, queue, link);
    }
    return queue;
}

void queue_release(struct queue *queue)
{
    if (queue->reserved)
        queue->reserved->reserved_by = NULL;
    queue->reserved = NULL;
}

/* ---- Jobs ---- */

uint32_t job_record_count(const struct job *job)
{
    uint32_t count = 0;
    for (int state = 0; state < STATE_COUNT; state++)
        count += job->recorded[state];
    return count;
}

uint32_t job_pending_count(const struct job *job)
{
    uint32_t others = job_record_count(job) - job->recorded[RM__STATE__PENDING];
    return others < job->task_count ? job->task_count - others : 0;
}

bool job_leftover(struct job *job, struct record_key *key)
{
    while (job->mark_count > 0 && !job->marks[job->mark_count - 1])
        job->mark_count--;
    *key = (struct record_key){.id = job->id};
    if (job->mark_count > 0) {
        key->kind = RECORD_TASK;
        key->number = job->mark_count - 1;
    } else if (!LIST_EMPTY(&job->awaits)) {
        key->kind = RECORD_AFTER;
        key->number = LIST_FIRST(&job->awaits)->awaited->id;
    } else if (!RB_EMPTY(&job->unfit)) {
        key->kind = RECORD_UNFIT;
        key->name = RB_ROOT(&job->unfit)->node;
    } else if (job->ended) {
        key->kind = RECORD_END;
    }
    return key->kind != 0;
}

static void count_job(struct model *model, const struct job *job, int sign)
{
    if (!job->queue)
        return;
    uint64_t tasks[STATE_COUNT];
    job_count_tasks(job, tasks);
    for (int state = 0; state < STATE_COUNT; state++)
        model->task_counts[state] += sign * tasks[state];
    model->job_counts[job_state(job)] += sign;
    job->queue->jobs[job_state(job)] += sign;
    *(job->is_settled ? &model->settled_bytes : &model->open_bytes) +=
        sign * (int64_t)job->stored_bytes;
    if (job->is_settled) {
        model->settled_jobs += sign;
        model->settled_tasks += sign * (int64_t)job_record_count(job);
    }
}

static bool is_ready(const struct job *job)
{
    return job->queue && !job->ended && !job->is_parked && LIST_EMPTY(&job->awaits) &&
           job_pending_count(job) > 0;
}

static bool has_leftovers(const struct job *job)
{
    return job->ended || job_record_count(job) > 0 || !RB_EMPTY(&job->unfit) ||
           !LIST_EMPTY(&job->awaits) || !LIST_EMPTY(&job->waiters);
}

/* chores.c has the answer to each case. */
static bool is_chore(const struct job *job)
{
    if (!job->queue)
        return has_leftovers(job);
    if (job->ended)
        return !LIST_EMPTY(&job->waiters);
    if (!RB_EMPTY(&job->running))
        return false;
    return job_pending_count(job) == 0 || (!RB_EMPTY(&job->unfit) && !job->has_options);
}

static void set_ready(struct job *job, bool ready)
{
    if (ready && !job->is_ready)
        RB_INSERT(ready_tree, &job->queue->ready, job);
    if (!ready && job->is_ready)
        RB_REMOVE(ready_tree, &job->queue->ready, job);
    job->is_ready = ready;
}

static void set_chore(struct model *model, struct job *job, bool chore)
{
    if (chore && !job->is_chore)
        TAILQ_INSERT_TAIL(&model->chores, job, chore);
    if (!chore && job->is_chore)
        TAILQ_REMOVE(&model->chores, job, chore);
    job->is_chore = chore;
}

static void file_by_state(struct model *model, struct job *job)
{
    uint8_t mark = job->queue ? 1 + job_state(job) : 0;
    if (mark == job->state_mark)
        return;
    if (job->state_mark)
        RB_REMOVE(state_tree, &model->in_state[job->state_mark - 1], job);
    if (mark)
        RB_INSERT(state_tree, &model->in_state[mark - 1], job);
    job->state_mark = mark;
}

static struct age_tree *age_tree_of(struct model *model, const struct job *job)
{
    return job->is_settled ? &model->settled : &model->open;
}

/* A parked job is in `parked` or in `unparking`, and only the last of a list needs to know which.
 */
static void leave_parking(struct model *model, struct job *job)
{
    if (!job->is_parked)
        return;
    bool last_unparking = job == TAILQ_LAST(&model->unparking, job_list);
    TAILQ_REMOVE(last_unparking ? &model->unparking : &model->parked, job, parking);
    job->is_parked = false;
}

void job_lift(struct model *model, struct job *job)
{
    count_job(model, job, -1);
}

void job_unlist(struct model *model, struct job *job)
{
    set_ready(job, false);
    if (job->is_listed)
        RB_REMOVE(age_tree, age_tree_of(model, job), job);
    job->is_listed = false;
}

void job_file(struct model *model, struct job *job)
{
    bool settled = job->queue && job->ended && RB_EMPTY(&job->running);
    if (settled != job->is_settled)
        job_unlist(model, job);
    job->is_settled = settled;
    if (job->queue && !job->is_listed)
        RB_INSERT(age_tree, age_tree_of(model, job), job);
    job->is_listed = job->queue != NULL;

    if (!job->queue || job->ended)
        leave_parking(model, job);
    count_job(model, job, +1);
    file_by_state(model, job);
    set_ready(job, is_ready(job));
    set_chore(model, job, is_chore(job));

    if (!job->queue && !has_leftovers(job)) {
        RB_REMOVE(job_tree, &model->jobs, job);
        free(job->marks);
        free(job);
    }
}

void job_set_parked(struct model *model, struct job *job, bool parked)
{
    job_lift(model, job);
    leave_parking(model, job);
    if (parked)
        TAILQ_INSERT_TAIL(&model->parked, job, parking);
    job->is_parked = parked;
    job->has_options = false;
    job_file(model, job);
}

void model_unpark(struct model *model)
{
    TAILQ_CONCAT(&model->unparking, &model->parked, parking);
}

/* ---- Nodes ---- */

void node_lift(struct model *model, struct node *node)
{
    if (node->is_open)
        RB_REMOVE(room_tree, &model->open_nodes, node);
    node->is_open = false;
}

void node_file(struct model *model, struct node *node)
{
    node->is_open =
        node->recorded && node->agent && !node->problem && !node->draining && !node->lost;
    if (node->is_open)
        RB_INSERT(room_tree, &model->open_nodes, node);
    else if (node->reserved_by)
        queue_release(node->reserved_by);

    if (!node->recorded && !node->agent && LIST_EMPTY(&node->tasks)) {
        RB_REMOVE(node_tree, &model->nodes, node);
        free(node->problem);
        free(node->name);
        free(node);
    }
}

static void add_resources(struct resources *total, struct resources part, int sign)
{
    total->vcores += sign * part.vcores;
    total->memory_bytes += sign * part.memory_bytes;
}

void task_charge(struct model *model, const struct task *task, int sign)
{
    node_lift(model, task->node);
    add_resources(&task->node->used, task->job->needs, sign);
    if (task->job->queue)
        add_resources(&task->job->queue->used, task->job->needs, sign);
    node_file(model, task->node);
}
