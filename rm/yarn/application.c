#include "rm/yarn/application.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/text.h"

#define COUNTER_SPAN INT64_C(1000000)
#define EPOCH_SPAN INT64_C(100000)
#define TAG_UNIT (COUNTER_SPAN * EPOCH_SPAN)
#define ID_SPAN (INT64_C(1) << 31) /* of YARN's own number; a larger job id wraps */

static const char prefix[] = "application_";

/* ---- Ids ------------------------------------------------------------------------------------ */

static Yarn__ApplicationId make_id(int64_t timestamp, uint64_t number)
{
    Yarn__ApplicationId id = YARN__APPLICATION_ID__INIT;
    id.cluster_timestamp = timestamp;
    id.id = (int32_t)(number % ID_SPAN);
    return id;
}

struct application_name application_format_id(const Yarn__ApplicationId *id)
{
    struct application_name name;
    snprintf(name.text, sizeof name.text, "%s%" PRId64 "_%04" PRId32, prefix, id->cluster_timestamp,
             id->id);
    return name;
}

bool application_parse_id(const char *text, Yarn__ApplicationId *id)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return false;
    char *rest;
    int64_t timestamp = strtoll(text + strlen(prefix), &rest, 10);
    *id = make_id(timestamp, *rest ? strtoull(rest + 1, NULL, 10) : 0);
    return strcmp(application_format_id(id).text, text) == 0;
}

static int64_t store_tag(uint64_t store_id)
{
    return 1000 + (int64_t)(store_id % 9000);
}

Yarn__ApplicationId application_new_id(const struct model *model, uint64_t store_id, uint64_t epoch,
                                       uint64_t counter)
{
    int64_t serial = (int64_t)(epoch % EPOCH_SPAN * COUNTER_SPAN + counter % COUNTER_SPAN);
    return make_id(store_tag(store_id) * TAG_UNIT + serial, model->counters.last_job_id + 1);
}

bool application_was_issued(const struct model *model, uint64_t store_id,
                            const Yarn__ApplicationId *id, uint64_t *floor)
{
    uint64_t last_job_id = model->counters.last_job_id;
    uint64_t jobs_since = (last_job_id + 1 - (uint64_t)id->id) % ID_SPAN;
    *floor = last_job_id - jobs_since;
    return id->cluster_timestamp / TAG_UNIT == store_tag(store_id) && id->id >= 0 &&
           jobs_since <= last_job_id;
}

static bool id_from_key(const struct job *job, Yarn__ApplicationId *id)
{
    return !job->by_token && application_parse_id(job->key, id) &&
           id->cluster_timestamp >= TAG_UNIT;
}

bool application_came_from_hadoop(const struct job *job)
{
    Yarn__ApplicationId id;
    return id_from_key(job, &id);
}

Yarn__ApplicationId application_id(const struct job *job)
{
    Yarn__ApplicationId id;
    return id_from_key(job, &id) ? id : make_id((int64_t)(job->id / ID_SPAN), job->id);
}

struct job *application_find(struct model *model, const Yarn__ApplicationId *id)
{
    if (id->cluster_timestamp >= TAG_UNIT)
        return model_job_by_key(model, NULL, application_format_id(id).text);
    if (id->cluster_timestamp < 0 || id->cluster_timestamp >= ID_SPAN || id->id < 0)
        return NULL;
    return model_job(model, (uint64_t)(id->cluster_timestamp * ID_SPAN + id->id));
}

/* ---- Reports -------------------------------------------------------------------------------- */

static const struct {
    Yarn__State state;
    Yarn__Report__FinalStatus final_status;
} states[STATE_COUNT] = {
    [RM__STATE__PENDING] = {YARN__STATE__ACCEPTED, YARN__REPORT__FINAL_STATUS__UNDEFINED},
    [RM__STATE__RUNNING] = {YARN__STATE__RUNNING, YARN__REPORT__FINAL_STATUS__UNDEFINED},
    [RM__STATE__SUCCEEDED] = {YARN__STATE__FINISHED, YARN__REPORT__FINAL_STATUS__SUCCEEDED},
    [RM__STATE__FAILED] = {YARN__STATE__FAILED, YARN__REPORT__FINAL_STATUS__FAILED},
    [RM__STATE__KILLED] = {YARN__STATE__KILLED, YARN__REPORT__FINAL_STATUS__KILLED},
};

Yarn__State application_state(const struct job *job)
{
    return states[job_state(job)].state;
}

unsigned application_job_states(unsigned yarn_states, unsigned final_statuses)
{
    unsigned chosen = 0;
    for (int i = 0; i < RM__STATE__LOST; i++)
        if ((yarn_states >> states[i].state & 1) && (final_statuses >> states[i].final_status & 1))
            chosen |= 1U << i;
    return chosen;
}

const char *application_queue(const char *name)
{
    static const char root[] = "root.";
    return strncmp(name, root, strlen(root)) == 0 ? name + strlen(root) : name;
}

Yarn__Node__State application_node_state(const struct node *node, bool awaited)
{
    Rm__NodeInfo info = describe_node(node, awaited);
    switch (info.state) {
    case RM__NODE_INFO__STATE__UP:
        return *info.problem ? YARN__NODE__STATE__UNHEALTHY : YARN__NODE__STATE__RUNNING;
    case RM__NODE_INFO__STATE__DRAINING:
        return info.tasks ? YARN__NODE__STATE__DECOMMISSIONING : YARN__NODE__STATE__DECOMMISSIONED;
    case RM__NODE_INFO__STATE__LOST:
        return YARN__NODE__STATE__LOST;
    default:
        return YARN__NODE__STATE__UNHEALTHY;
    }
}

Yarn__Resource application_resource(struct resources resources)
{
    Yarn__Resource resource = YARN__RESOURCE__INIT;
    resource.has_memory_mib = resource.has_vcores = true;
    resource.memory_mib = (int64_t)(resources.memory_bytes >> 20);
    resource.vcores = (int32_t)MIN(resources.vcores, INT32_MAX);
    return resource;
}

static void describe_usage(const Rm__JobInfo *job, struct application_view *view)
{
    uint64_t running = job->tasks->running;
    view->used = application_resource(
        (struct resources){running * job->vcores, running * job->memory_bytes});
    view->reserved = application_resource((struct resources){0});
    view->usage = (Yarn__Usage)YARN__USAGE__INIT;
    view->usage.containers = (int32_t)running;
    view->usage.used = view->usage.needed = &view->used;
    view->usage.reserved = &view->reserved;
    view->report.usage = &view->usage;
}

/* Task 0 stands for the ApplicationMaster. */
static void describe_attempt(struct model *model, const struct job *job,
                             struct application_view *view)
{
    const Rm__TaskInfo *task = describe_task(model, job, 0, &view->task);
    view->attempt = (Yarn__Report__AttemptId)YARN__REPORT__ATTEMPT_ID__INIT;
    view->attempt.application = &view->id;
    view->attempt.number = (int32_t)MAX(task->attempt, 1);
    view->report.attempt = &view->attempt;
    view->report.host = *task->node ? task->node : "N/A";
    view->report.launch_ms = (int64_t)task->started_ms;
}

static void describe_labels(struct model *model, const struct job *job,
                            struct application_view *view)
{
    view->report.type = "MINIRM";
    if (!application_came_from_hadoop(job))
        return;
    view->record = model_read(model, (struct record_key){RECORD_JOB, .id = job->id});
    view->report.type = view->record->spec->application_type;
    view->report.tags = view->record->spec->application_tags;
    view->report.n_tags = view->record->spec->n_application_tags;
}

Yarn__Report *application_describe(struct model *model, struct job *job,
                                   struct application_view *view)
{
    struct job_view job_view;
    const Rm__JobInfo *info = describe_job(model, job, &job_view);
    view->report = (Yarn__Report)YARN__REPORT__INIT;
    view->record = NULL;
    view->id = application_id(job);
    view->priority = (Yarn__Priority)YARN__PRIORITY__INIT;
    view->priority.has_value = true;
    view->priority.value = job->priority;

    Yarn__Report *report = &view->report;
    report->id = &view->id;
    report->priority = &view->priority;
    report->name = text_printable(job->name);
    report->user = text_printable(job->user);
    report->diagnostics = text_printable(info->reason);
    report->queue = job->queue->name;
    report->state = states[info->state].state;
    report->final_status = states[info->state].final_status;
    report->submit_ms = report->start_ms = (int64_t)job->submitted_ms;
    report->finish_ms = (int64_t)job->finished_ms;
    uint64_t unfinished = info->tasks->pending + info->tasks->running;
    report->progress = job->ended ? 1 : 1 - (float)unfinished / (float)job->task_count;
    describe_usage(info, view);
    describe_attempt(model, job, view);
    describe_labels(model, job, view);
    return report;
}

void application_view_free(struct application_view *view)
{
    free(view->report.name);
    free(view->report.user);
    free(view->report.diagnostics);
    record_free(view->record);
}
