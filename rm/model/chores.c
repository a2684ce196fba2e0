#include "rm/model/chores.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "rm/model/describe.h"
#include "rm/model/filing.h"
#include "rm/model/jobs.h"

enum {
    STEPS_AT_ONCE = 2000
};

static void end_job(struct model *model, struct job *job, Rm__State state, const char *reason,
                    uint64_t now_ms)
{
    struct edit edit = {0};
    jobs_end(&edit, model, job, state, reason, now_ms);
    edit_commit(&edit, model);
}

static void conclude(struct model *model, struct job *job, uint64_t now_ms)
{
    uint32_t failures = job_record_count(job) - job->recorded[RM__STATE__SUCCEEDED];
    if (failures == 0) {
        end_job(model, job, RM__STATE__SUCCEEDED, "", now_ms);
        return;
    }
    uint32_t index = 0;
    while (!job->marks[index] || job_task_state(job, index) == RM__STATE__SUCCEEDED)
        index++;
    struct task_view view;
    const char *cause = describe_task(model, job, index, &view)->reason;
    char reason[MAX_REASON_BYTES];
    snprintf(reason, sizeof reason,
             "%" PRIu32 " of %" PRIu32 " tasks did not succeed; task %" PRIu32 ": %s", failures,
             job->task_count, index, cause);
    end_job(model, job, RM__STATE__FAILED, job->index_limit == 1 ? cause : reason, now_ms);
}

/* A node that is merely out of touch still counts: it will be back, or be lost. One that is drained
 * may stay so for good, and is awaited only by a job that is known to start somewhere. */
static bool has_node_to_try(struct model *model, struct job *job)
{
    bool has_started = job_state(job) == RM__STATE__RUNNING;
    struct node *node;
    RB_FOREACH(node, node_tree, &model->nodes)
        if (node->recorded && !node->lost && (has_started || !node->draining) &&
            node_suits(node, job))
            return true;
    return false;
}

static void fail_unless_startable(struct model *model, struct job *job, uint64_t now_ms)
{
    if (has_node_to_try(model, job)) {
        job_lift(model, job);
        job->has_options = true;
        job_file(model, job);
        return;
    }
    const char *node = RB_MIN(unfit_tree, &job->unfit)->node;
    Rm__Unfit *unfit = model_read(model, (struct record_key){RECORD_UNFIT, job->id, .name = node});
    char reason[MAX_REASON_BYTES];
    snprintf(reason, sizeof reason, "no node could start it; on %s: %s", node, unfit->reason);
    record_free(unfit);
    end_job(model, job, RM__STATE__FAILED, reason, now_ms);
}

static void release_waiter(struct model *model, struct job *awaited, uint64_t now_ms)
{
    struct job *waiter = LIST_FIRST(&awaited->waiters)->waiter;
    struct edit edit = {0};
    if (waiter->queue && !waiter->ended && job_state(awaited) != RM__STATE__SUCCEEDED) {
        char reason[MAX_REASON_BYTES];
        snprintf(reason, sizeof reason, "job %" PRIu64 ", which it waited for, %s", awaited->id,
                 job_state(awaited) == RM__STATE__KILLED ? "was killed" : "failed");
        jobs_end(&edit, model, waiter, RM__STATE__FAILED, reason, now_ms);
    }
    edit_put(&edit, (struct record_key){RECORD_AFTER, waiter->id, .number = awaited->id}, NULL);
    edit_commit(&edit, model);
}

/* One step, after which the job is no longer due or has one record less to be due for. */
static void attend(struct model *model, struct job *job, uint64_t now_ms)
{
    struct record_key leftover;
    if (!LIST_EMPTY(&job->waiters) && (job->ended || !job->queue))
        release_waiter(model, job, now_ms);
    else if (!job->queue && job_leftover(job, &leftover))
        model_write(model, leftover, NULL);
    else if (job_pending_count(job) == 0)
        conclude(model, job, now_ms);
    else
        fail_unless_startable(model, job, now_ms);
}

/* Removing a huge job's records takes many calls. The others do not wait behind it. */
static struct job *next_chore(struct model *model)
{
    struct job *job = TAILQ_FIRST(&model->chores);
    if (job) {
        TAILQ_REMOVE(&model->chores, job, chore);
        TAILQ_INSERT_TAIL(&model->chores, job, chore);
    }
    return job;
}

bool chores_do(struct model *model, uint64_t now_ms)
{
    for (int steps = 0; steps < STEPS_AT_ONCE; steps++) {
        struct job *job = next_chore(model);
        if (job)
            attend(model, job, now_ms);
        if (!TAILQ_EMPTY(&model->unparking))
            job_set_parked(model, TAILQ_FIRST(&model->unparking), false);
        else if (!job)
            return false;
    }
    return true;
}

/* The newest stays whatever its size, so that its results can be read. */
static bool keeps_too_much(const struct model *model)
{
    bool too_large =
        model->settled_tasks > MAX_KEPT_TASKS || model->settled_bytes > model->max_bytes;
    return model->settled_jobs > model->keep_finished || (too_large && model->settled_jobs > 1);
}

bool chores_drop_old_jobs(struct model *model)
{
    /* Each leaves at least two records for chores_do(), which must keep up. */
    for (int steps = 0; steps < STEPS_AT_ONCE / 4; steps++) {
        if (!keeps_too_much(model))
            return false;
        struct job *job = RB_MIN(age_tree, &model->settled);
        if (!LIST_EMPTY(&job->waiters))
            break;
        Rm__Counters counters = model->counters;
        counters.highest_dropped_id = MAX(counters.highest_dropped_id, job->id);
        counters.jobs_dropped++;
        counters.unsuccessful_dropped += job->end_state != RM__STATE__SUCCEEDED;
        struct edit edit = {0};
        edit_put(&edit, (struct record_key){.kind = RECORD_COUNTERS}, &counters);
        edit_put(&edit, (struct record_key){RECORD_JOB, .id = job->id}, NULL);
        edit_commit(&edit, model);
    }
    return true;
}
