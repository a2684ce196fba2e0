/* The calls that only read. Each looks at a bounded part of the model, and says where to go on. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/model/describe.h"
#include "rm/model/walk.h"
#include "rm/rpc/methods.h"
#include "rm/server/services.h"

enum {
    MAX_PAGE_ROWS = 2000,
    MAX_PAGE_TASKS = 100 * 1000, /* looked at, to find the rows */
    MAX_PAGE_NS = 2 * 1000 * 1000,
};

static bool is_failure(Rm__State state)
{
    return state == RM__STATE__FAILED || state == RM__STATE__LOST;
}

static void on_status(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__StatusRequest *request = message;
    struct job *job = server_find_job(server, call, request->id, false);
    if (!job)
        return;

    size_t rows = MIN(MIN(request->max_tasks, MAX_PAGE_ROWS), job->task_count);
    struct task_view *views = xreallocarray(NULL, rows, sizeof *views);
    Rm__TaskInfo *tasks[MAX_PAGE_ROWS];
    Rm__StatusReply reply = RM__STATUS_REPLY__INIT;
    reply.tasks = tasks;
    uint32_t index = request->first_index;
    uint32_t end = MIN(job->index_limit, (uint64_t)index + MAX_PAGE_TASKS);
    for (; index < end && reply.n_tasks < rows; index++) {
        if (!job_has_task(job, index) ||
            (request->only_failures && !is_failure(job_task_state(job, index))))
            continue;
        tasks[reply.n_tasks] = describe_task(server->model, job, index, &views[reply.n_tasks]);
        reply.n_tasks++;
    }
    reply.next_index = index < job->index_limit ? index : 0;

    struct job_view view;
    reply.job = describe_job(server->model, job, &view);
    Rm__Job *record = NULL;
    if (request->first_index == 0 && server_caller_owns(server, call, job))
        record = model_read(server->model, (struct record_key){RECORD_JOB, .id = job->id});
    reply.spec = record ? record->spec : NULL;
    server_tell(server, call, &reply);
    record_free(record);
    free(views);
}

/* A bit for each state asked for. */
static unsigned wanted_states(const Rm__ListRequest *request)
{
    unsigned states = request->n_states ? 0 : ~0U;
    for (size_t i = 0; i < request->n_states; i++)
        if ((unsigned)request->states[i] < STATE_COUNT)
            states |= 1U << request->states[i];
    return states;
}

static bool matches(const Rm__ListRequest *request, const struct job *job)
{
    return (!*request->queue || strcasecmp(request->queue, job->queue->name) == 0) &&
           (!*request->name || strcmp(request->name, job->name) == 0);
}

static void on_list(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__ListRequest *request = message;
    if (*request->queue && !model_queue(server->model, request->queue)) {
        server_refuse(server, call, RPC_INVALID, "there is no queue '%.200s'; see `minirm queues`",
                      request->queue);
        return;
    }
    bool down = request->newest_first;
    size_t rows = request->max_jobs ? MIN(request->max_jobs, MAX_PAGE_ROWS) : MAX_PAGE_ROWS;
    struct job_view *views = xreallocarray(NULL, rows, sizeof *views);
    Rm__JobInfo *jobs[MAX_PAGE_ROWS];
    Rm__ListReply reply = RM__LIST_REPLY__INIT;
    reply.jobs = jobs;

    uint64_t from = down && !request->from_id ? UINT64_MAX : request->from_id;
    /* Bounded by time too, as a filter may pass over a million jobs. */
    uint64_t deadline_ns = uv_hrtime() + MAX_PAGE_NS;
    struct job_walk walk = walk_start(server->model, wanted_states(request), from, down);
    struct job *job = walk_next(&walk);
    for (bool goes_on = true; job && goes_on; job = walk_next(&walk)) {
        if (matches(request, job)) {
            jobs[reply.n_jobs] = describe_job(server->model, job, &views[reply.n_jobs]);
            reply.n_jobs++;
        }
        goes_on = reply.n_jobs < rows && uv_hrtime() < deadline_ns;
    }
    reply.next_id = job ? job->id : 0;
    server_tell(server, call, &reply);
    free(views);
}

static void on_nodes(void *arg, struct rpc_call *call, const void *message)
{
    (void)message;
    struct server *server = arg;
    struct model *model = server->model;
    Rm__NodeInfo *infos = xreallocarray(NULL, model->node_count, sizeof *infos);
    Rm__NodesReply reply = RM__NODES_REPLY__INIT;
    reply.nodes = xreallocarray(NULL, model->node_count, sizeof(Rm__NodeInfo *));
    struct node *node;
    RB_FOREACH(node, node_tree, &model->nodes) {
        if (!node->recorded)
            continue;
        infos[reply.n_nodes] = describe_node(node, server_awaits_agents(server));
        reply.nodes[reply.n_nodes] = &infos[reply.n_nodes];
        reply.n_nodes++;
    }
    server_tell(server, call, &reply);
    free(reply.nodes);
    free(infos);
}

struct queue_view {
    Rm__QueueInfo info;
    Rm__Counts jobs;
};

static Rm__QueueInfo *describe_queue(const struct queue *queue, struct queue_view *view)
{
    view->jobs = describe_counts(queue->jobs);
    rm__queue_info__init(&view->info);
    view->info.name = queue->name;
    view->info.weight = queue->weight;
    view->info.vcores_used = queue->used.vcores;
    view->info.memory_used_bytes = queue->used.memory_bytes;
    view->info.jobs = &view->jobs;
    return &view->info;
}

static void on_summary(void *arg, struct rpc_call *call, const void *message)
{
    (void)message;
    struct server *server = arg;
    struct model *model = server->model;
    size_t count = 0;
    struct queue *queue;
    TAILQ_FOREACH(queue, &model->queues, link)
        count++;
    struct queue_view *views = xreallocarray(NULL, count, sizeof *views);
    Rm__Counts jobs = describe_counts(model->job_counts);
    Rm__Counts tasks = describe_counts(model->task_counts);
    Rm__SummaryReply reply = RM__SUMMARY_REPLY__INIT;
    reply.jobs = &jobs;
    reply.tasks = &tasks;
    reply.queues = xreallocarray(NULL, count, sizeof(Rm__QueueInfo *));
    TAILQ_FOREACH(queue, &model->queues, link) {
        reply.queues[reply.n_queues] = describe_queue(queue, &views[reply.n_queues]);
        reply.n_queues++;
    }
    server_tell(server, call, &reply);
    free(reply.queues);
    free(views);
}

static const struct rpc_route routes[] = {
    {&rpc_status, on_status, ROUTE_READ_TOKEN},
    {&rpc_list, on_list, ROUTE_READ_TOKEN},
    {&rpc_nodes, on_nodes, ROUTE_READ_TOKEN},
    {&rpc_summary, on_summary, ROUTE_READ_TOKEN},
};

const struct service query_service = {.routes = routes, .route_count = COUNT_OF(routes)};
