#include "rm/model/tasks.h"

#include <assert.h>
#include <stdio.h>

#include "rm/base/reasons.h"
#include "rm/model/edit.h"

static struct record_key task_key(const struct job *job, uint32_t index)
{
    return (struct record_key){RECORD_TASK, job->id, .number = index};
}

Rm__TaskId task_id(const struct task *task)
{
    Rm__TaskId id = RM__TASK_ID__INIT;
    id.job = task->job->id;
    id.index = task->index;
    id.launch = task->launch;
    return id;
}

struct task *tasks_find(struct model *model, const struct node *node, const Rm__TaskId *id)
{
    struct job *job = id ? model_job(model, id->job) : NULL;
    struct task *task = job ? job_running_task(job, id->index) : NULL;
    return task && task->node == node && task->launch == id->launch ? task : NULL;
}

static uint32_t first_pending(struct job *job)
{
    while (!job_has_task(job, job->first_pending) ||
           job_task_state(job, job->first_pending) != RM__STATE__PENDING) {
        assert(job->first_pending < job->index_limit);
        job->first_pending++;
    }
    return job->first_pending;
}

void tasks_place(struct model *model, struct job *job, struct node *node, uint64_t now_ms)
{
    uint32_t index = first_pending(job);
    Rm__Task *before = model_read(model, task_key(job, index));
    Rm__Placement placement = RM__PLACEMENT__INIT;
    placement.attempt = 1 + (before ? before->placement->attempt : 0);
    placement.launch = 1 + (before ? before->placement->launch : 0);
    placement.node = node->name;

    Rm__Task record = RM__TASK__INIT;
    record.state = RM__STATE__RUNNING;
    record.placement = &placement;
    record.incarnation = node->incarnation;
    record.exit_code = -1;
    record.started_ms = now_ms;
    record.earlier = before ? before->earlier : NULL;
    record.n_earlier = before ? before->n_earlier : 0;
    model_write(model, task_key(job, index), &record);
    record_free(before);

    Rm__TaskId id = task_id(job_running_task(job, index));
    model->hooks.launch(node->agent, &id);
}

/* A running task's record, as it is being changed. */
struct draft {
    Rm__Task *stored;
    Rm__Task record;
    Rm__Placement unplaced;
    Rm__Placement *earlier[MAX_JOB_RETRIES];
    char reason[MAX_REASON_BYTES];
};

static void draft_begin(struct draft *draft, struct model *model, const struct task *task,
                        const Rm__Result *result)
{
    draft->stored = model_read(model, task_key(task->job, task->index));
    draft->record = *draft->stored;
    draft->record.exit_code = result->exit_code;
    draft->record.reason = draft->reason;
    if (*result->reason || result->exit_code <= 0)
        snprintf(draft->reason, sizeof draft->reason, "%s", result->reason);
    else
        snprintf(draft->reason, sizeof draft->reason, REASON_EXIT_CODE "%d", result->exit_code);
}

static void draft_requeue(struct draft *draft, uint32_t attempts_made)
{
    draft->unplaced = (Rm__Placement)RM__PLACEMENT__INIT;
    draft->unplaced.attempt = attempts_made;
    draft->unplaced.launch = draft->stored->placement->launch;
    draft->record.placement = &draft->unplaced;
    draft->record.state = RM__STATE__PENDING;
    draft->record.started_ms = 0;
}

static void draft_retry(struct draft *draft)
{
    size_t count = draft->stored->n_earlier;
    for (size_t i = 0; i < count; i++)
        draft->earlier[i] = draft->stored->earlier[i];
    draft->earlier[count] = draft->stored->placement;
    draft->record.earlier = draft->earlier;
    draft->record.n_earlier = count + 1;
    draft_requeue(draft, draft->stored->placement->attempt);
}

static bool may_retry(const struct job *job, size_t retries_used)
{
    return job->queue && !job->ended && retries_used < job->retries;
}

static Rm__State state_after(const struct job *job, const Rm__Result *result)
{
    switch (result->outcome) {
    case RM__RESULT__OUTCOME__EXITED:
        return result->exit_code == 0 ? RM__STATE__SUCCEEDED : RM__STATE__FAILED;
    case RM__RESULT__OUTCOME__OVER_LIMIT:
        return RM__STATE__FAILED;
    case RM__RESULT__OUTCOME__STOPPED:
        return job->ended ? RM__STATE__KILLED : RM__STATE__LOST;
    case RM__RESULT__OUTCOME__CANNOT_START:
    case RM__RESULT__OUTCOME__DECLINED:
        return RM__STATE__PENDING;
    default:
        return RM__STATE__LOST;
    }
}

void tasks_finish(struct model *model, struct task *task, const Rm__Result *result, uint64_t now_ms)
{
    struct job *job = task->job;
    struct draft draft;
    draft_begin(&draft, model, task, result);
    Rm__State state = state_after(job, result);
    if (state == RM__STATE__PENDING) {
        draft_requeue(&draft, task->attempt - 1);
    } else if (state != RM__STATE__SUCCEEDED && may_retry(job, draft.stored->n_earlier)) {
        draft_retry(&draft);
    } else {
        draft.record.state = state;
        draft.record.finished_ms = now_ms;
        draft.record.stdout_bytes = result->stdout_bytes;
        draft.record.stderr_bytes = result->stderr_bytes;
    }

    struct edit edit = {0};
    edit_put(&edit, task_key(job, task->index), &draft.record);
    if (result->outcome == RM__RESULT__OUTCOME__CANNOT_START) {
        Rm__Unfit unfit = RM__UNFIT__INIT;
        unfit.reason = draft.reason;
        edit_put(&edit, (struct record_key){RECORD_UNFIT, job->id, .name = task->node->name},
                 &unfit);
    }
    edit_commit(&edit, model);
    record_free(draft.stored);
}

static void finish_unreported(struct model *model, struct task *task, Rm__Result__Outcome outcome,
                              const char *reason, uint64_t now_ms)
{
    Rm__Result result = RM__RESULT__INIT;
    result.outcome = outcome;
    result.exit_code = -1;
    result.reason = (char *)reason;
    tasks_finish(model, task, &result, now_ms);
}

void tasks_lose(struct model *model, struct task *task, const char *reason, uint64_t now_ms)
{
    finish_unreported(model, task, RM__RESULT__OUTCOME__LOST, reason, now_ms);
}

void tasks_withdraw(struct model *model, struct task *task)
{
    finish_unreported(model, task, RM__RESULT__OUTCOME__DECLINED, "", 0);
}
