#include "rm/model/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "rm/base/units.h"

Rm__Counts describe_counts(const uint64_t counts[STATE_COUNT])
{
    Rm__Counts info = RM__COUNTS__INIT;
    info.pending = counts[RM__STATE__PENDING];
    info.running = counts[RM__STATE__RUNNING];
    info.succeeded = counts[RM__STATE__SUCCEEDED];
    info.failed = counts[RM__STATE__FAILED];
    info.killed = counts[RM__STATE__KILLED];
    info.lost = counts[RM__STATE__LOST];
    return info;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static struct short_text format_needs(struct resources needs)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%" PRIu64 " vcore%s%s%s", needs.vcores,
             plural(needs.vcores), needs.memory_bytes ? " and " : "",
             needs.memory_bytes ? format_size(needs.memory_bytes).text : "");
    return out;
}

bool describe_misfit(struct model *model, struct job *job, char reason[MAX_REASON_BYTES])
{
    if (model_could_fit(model, job->needs, job->by_token))
        return false;
    char limit[80];
    const char *why = limit;
    if (model->largest.vcores == 0) {
        snprintf(reason, MAX_REASON_BYTES,
                 "no node could fit it: there are no nodes; start "
                 "minirm-node on a machine");
        return true;
    }
    if (job->needs.vcores > model->largest.vcores)
        snprintf(limit, sizeof limit, "the largest node has %" PRIu64 " vcore%s",
                 model->largest.vcores, plural(model->largest.vcores));
    else if (job->needs.memory_bytes > model->largest.memory_bytes)
        snprintf(limit, sizeof limit, "the largest node has %s of memory",
                 format_size(model->largest.memory_bytes).text);
    else if (!model_could_fit(model, job->needs, false))
        why = "no node has that much of both";
    else
        why = "it came by a token, and on the nodes that are large enough tasks can read the "
              "cluster key; set node.run-as to another user there";
    snprintf(reason, MAX_REASON_BYTES,
             "no node could fit it: a task needs %s, but %s; it waits for such a node to join",
             format_needs(job->needs).text, why);
    return true;
}

static void explain_wait(struct model *model, struct job *job, char reason[MAX_REASON_BYTES])
{
    if (!LIST_EMPTY(&job->awaits))
        snprintf(reason, MAX_REASON_BYTES, "waiting for job %" PRIu64 " to succeed",
                 LIST_FIRST(&job->awaits)->awaited->id);
    else if (describe_misfit(model, job, reason))
        return;
    else if (job->is_parked || RB_EMPTY(&model->open_nodes))
        snprintf(reason, MAX_REASON_BYTES,
                 "waiting for a node: those that could run it are "
                 "draining, unreachable or unwell; see `minirm nodes`");
    else
        snprintf(reason, MAX_REASON_BYTES, "waiting for %s to be free, in queue %s",
                 format_needs(job->needs).text, job->queue->name);
}

static void explain_end(struct model *model, const struct job *job, char reason[MAX_REASON_BYTES])
{
    Rm__JobEnd *end = model_read(model, (struct record_key){RECORD_END, .id = job->id});
    snprintf(reason, MAX_REASON_BYTES, "%s", end->reason);
    record_free(end);
}

Rm__JobInfo *describe_job(struct model *model, struct job *job, struct job_view *view)
{
    uint64_t tasks[STATE_COUNT];
    job_count_tasks(job, tasks);
    view->tasks = describe_counts(tasks);
    view->reason[0] = '\0';
    if (job->ended && job->end_state != RM__STATE__SUCCEEDED)
        explain_end(model, job, view->reason);
    else if (tasks[RM__STATE__PENDING] > 0)
        explain_wait(model, job, view->reason);

    Rm__JobInfo *info = &view->info;
    rm__job_info__init(info);
    info->id = job->id;
    info->name = job->name;
    info->state = job_state(job);
    info->reason = view->reason;
    info->queue = job->queue->name;
    info->user = (char *)job->user;
    info->priority = job->priority;
    info->vcores = job->needs.vcores;
    info->memory_bytes = job->needs.memory_bytes;
    info->tasks = &view->tasks;
    info->submitted_ms = job->submitted_ms;
    info->finished_ms = job->finished_ms;
    info->settled = job->is_settled;
    return info;
}

static bool may_have_output(const Rm__TaskInfo *info, const Rm__Task *record)
{
    /* A lost task's sizes were never reported. */
    return info->state == RM__STATE__PENDING || info->state == RM__STATE__RUNNING ||
           info->state == RM__STATE__LOST || record->n_earlier > 0 || record->stdout_bytes > 0 ||
           record->stderr_bytes > 0;
}

Rm__TaskInfo *describe_task(struct model *model, const struct job *job, uint32_t index,
                            struct task_view *view)
{
    Rm__TaskInfo *info = &view->info;
    rm__task_info__init(info);
    info->index = index;
    info->state = job_task_state(job, index);
    info->exit_code = -1;
    info->has_output = !job->ended;

    Rm__Task *record =
        model_read(model, (struct record_key){RECORD_TASK, job->id, .number = index});
    if (!record)
        return info;
    snprintf(view->node, sizeof view->node, "%s", record->placement->node);
    snprintf(view->reason, sizeof view->reason, "%s", record->reason);
    info->node = view->node;
    info->reason = view->reason;
    info->attempt = record->placement->attempt;
    if (info->state != RM__STATE__PENDING)
        info->exit_code = record->exit_code;
    info->started_ms = record->started_ms;
    info->finished_ms = record->finished_ms;
    info->has_output = may_have_output(info, record);
    record_free(record);
    return info;
}

static Rm__NodeInfo__State node_state(const struct node *node, bool awaited)
{
    if (node->lost)
        return RM__NODE_INFO__STATE__LOST;
    if (!node->agent && !awaited)
        return RM__NODE_INFO__STATE__UNREACHABLE;
    return node->draining ? RM__NODE_INFO__STATE__DRAINING : RM__NODE_INFO__STATE__UP;
}

Rm__NodeInfo describe_node(const struct node *node, bool awaited)
{
    Rm__NodeInfo info = RM__NODE_INFO__INIT;
    info.name = node->name;
    info.state = node_state(node, awaited);
    info.vcores = node->capacity.vcores;
    info.vcores_used = node->used.vcores;
    info.memory_bytes = node->capacity.memory_bytes;
    info.memory_used_bytes = node->used.memory_bytes;
    info.tasks = node->task_count;
    info.draining = node->draining;
    info.in_touch = node->agent != NULL;
    if (node->problem)
        info.problem = node->problem;
    return info;
}
