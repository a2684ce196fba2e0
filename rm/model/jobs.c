#include "rm/model/jobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/model/spec.h"
#include "rm/model/tasks.h"

static const struct record_key counters_key = {.kind = RECORD_COUNTERS};

static enum submit_outcome resubmit(const struct job *job, const Rm__JobSpec *spec,
                                    struct error *error)
{
    if (job->command_hash == spec_command_hash(spec))
        return SUBMIT_ACCEPTED;
    error_set(error,
              "key '%s' belongs to job %" PRIu64 ", which has another command; use a new key",
              job->key, job->id);
    return SUBMIT_CONFLICT;
}

static bool check_queue(struct model *model, const char *name, struct error *error)
{
    struct queue *queue = model_queue(model, name);
    if (queue && queue->configured)
        return true;
    char known[400] = "";
    size_t length = 0;
    TAILQ_FOREACH(queue, &model->queues, link)
        if (queue->configured && length < sizeof known)
            length += snprintf(known + length, sizeof known - length, "%s%s", length ? ", " : "",
                               queue->name);
    return error_set(error, "there is no queue '%s'; use one of: %s", name, known);
}

static bool check_new(struct model *model, const struct submission *submission, struct error *error)
{
    const Rm__JobSpec *spec = submission->spec;
    if (!spec_check(spec, error) || !check_queue(model, spec->queue, error))
        return false;
    if (strlen(submission->user) > MAX_NAME_BYTES)
        return error_set(error, "the user's name is over the limit of %d bytes", MAX_NAME_BYTES);
    for (size_t i = 0; i < spec->n_after; i++)
        if (!model_job(model, spec->after[i]))
            return error_set(error, "there is no job %" PRIu64 " to wait for; see `minirm list`",
                             spec->after[i]);
    return true;
}

static bool check_room(const struct model *model, struct error *error)
{
    if (model->open_bytes >= model->max_bytes)
        return error_set(error,
                         "the limit of %s for unfinished jobs is reached; wait for some to finish, "
                         "or raise jobs.max-size and ZooKeeper's heap",
                         format_size(model->max_bytes).text);
    if (model->job_counts[RM__STATE__PENDING] + model->job_counts[RM__STATE__RUNNING] <
        model->max_queued)
        return true;
    return error_set(error,
                     "the limit of %" PRIu32 " unfinished jobs is reached; wait for some to "
                     "finish, or raise jobs.max-queued",
                     model->max_queued);
}

static struct job *store_new(struct model *model, const struct submission *submission,
                             uint64_t now_ms)
{
    static const Rm__After after = RM__AFTER__INIT;
    Rm__Counters counters = model->counters;
    uint64_t id = ++counters.last_job_id;
    Rm__Job job = RM__JOB__INIT;
    job.spec = (Rm__JobSpec *)submission->spec;
    job.key = (char *)submission->key;
    job.user = (char *)submission->user;
    job.by_token = submission->by_token;
    job.submitted_ms = now_ms;

    struct edit edit = {0};
    edit_put(&edit, counters_key, &counters);
    edit_put(&edit, (struct record_key){RECORD_JOB, .id = id}, &job);
    for (size_t i = 0; i < job.spec->n_after; i++)
        edit_put(&edit, (struct record_key){RECORD_AFTER, id, .number = job.spec->after[i]},
                 &after);
    edit_commit(&edit, model);
    return model_job(model, id);
}

enum submit_outcome jobs_submit(struct model *model, const struct submission *submission,
                                uint64_t now_ms, struct job **job, struct error *error)
{
    if (!spec_check_key(submission->key, error))
        return SUBMIT_INVALID;
    *job = model_job_by_key(model, submission->by_token ? submission->user : NULL, submission->key);
    if (*job)
        return resubmit(*job, submission->spec, error);
    if (submission->resent_above_id &&
        model->counters.highest_dropped_id > *submission->resent_above_id) {
        error_set(error, "outcome unknown: the job may have been accepted, have finished, and been "
                         "dropped since; check its effects before you submit it again");
        return SUBMIT_UNKNOWN;
    }
    if (!check_new(model, submission, error))
        return SUBMIT_INVALID;
    if (!check_room(model, error))
        return SUBMIT_CONFLICT;
    *job = store_new(model, submission, now_ms);
    return SUBMIT_ACCEPTED;
}

static ProtobufCBinaryData unsuccessful_tasks(const struct job *job)
{
    size_t size = (job->index_limit + 7) / 8;
    uint8_t *bits = xcalloc(size, 1);
    for (uint32_t index = 0; index < job->index_limit; index++)
        if (job_has_task(job, index) && job_task_state(job, index) != RM__STATE__SUCCEEDED)
            bits[index / 8] |= 1 << index % 8;
    return (ProtobufCBinaryData){size, bits};
}

/* Whoever asks for a rerun has dealt with those that failed. The others still come first. */
static void forget_ended_awaited(struct model *model, Rm__JobSpec *spec)
{
    size_t kept = 0;
    for (size_t i = 0; i < spec->n_after; i++) {
        const struct job *awaited = model_job(model, spec->after[i]);
        if (awaited && !awaited->ended)
            spec->after[kept++] = awaited->id;
    }
    spec->n_after = kept;
}

static bool check_rerun(const struct job *old, struct error *error)
{
    if (!old->is_settled)
        return error_set(error, "job %" PRIu64 " has not finished; wait for it, or kill it",
                         old->id);
    if (old->recorded[RM__STATE__SUCCEEDED] == old->task_count)
        return error_set(error, "every task of job %" PRIu64 " succeeded: nothing to rerun",
                         old->id);
    return true;
}

enum submit_outcome jobs_rerun(struct model *model, const struct job *old,
                               const struct submission *submission, uint64_t now_ms,
                               struct job **job, struct error *error)
{
    if (!check_rerun(old, error))
        return SUBMIT_CONFLICT;
    Rm__Job *stored = model_read(model, (struct record_key){RECORD_JOB, .id = old->id});
    Rm__JobSpec spec = *stored->spec;
    spec.only = unsuccessful_tasks(old);
    forget_ended_awaited(model, &spec);

    struct submission again = *submission;
    again.spec = &spec;
    if (stored->by_token) { /* whoever reruns it, the command is still that of a token's holder */
        again.by_token = true;
        again.user = stored->user;
    }
    enum submit_outcome outcome = jobs_submit(model, &again, now_ms, job, error);
    free(spec.only.data);
    record_free(stored);
    return outcome;
}

void jobs_end(struct edit *edit, const struct model *model, const struct job *job, Rm__State state,
              const char *reason, uint64_t now_ms)
{
    char cut[MAX_REASON_BYTES];
    snprintf(cut, sizeof cut, "%s", reason);
    Rm__Counters counters = model->counters;
    Rm__JobEnd end = RM__JOB_END__INIT;
    end.state = state;
    end.reason = cut;
    end.finished_ms = now_ms;
    end.order = ++counters.jobs_ended;
    edit_put(edit, counters_key, &counters);
    edit_put(edit, (struct record_key){RECORD_END, .id = job->id}, &end);
}

void jobs_kill(struct model *model, struct job *job, const char *reason, uint64_t now_ms)
{
    struct edit edit = {0};
    jobs_end(&edit, model, job, RM__STATE__KILLED, reason, now_ms);
    edit_commit(&edit, model);

    struct task *task;
    RB_FOREACH(task, task_tree, &job->running) {
        Rm__TaskId id = task_id(task);
        if (task->node->agent)
            model->hooks.kill(task->node->agent, &id);
    }
}
