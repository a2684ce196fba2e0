/* The calls that read applications and queues. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/yarn/listing.h"

struct job *yarn_find_job(struct server *server, struct rpc_call *call,
                          const Yarn__ApplicationId *id)
{
    struct job *job = application_find(server->model, id);
    if (!job)
        server_refuse(server, call, RPC_NOT_FOUND, "minirm has no job for %s",
                      application_format_id(id).text);
    return job;
}

void yarn_report(void *arg, struct rpc_call *call, const void *request)
{
    struct server *server = ((struct adaptor *)arg)->server;
    struct job *job = yarn_find_job(server, call, ((const Yarn__ReportRequest *)request)->id);
    if (!job)
        return;
    struct application_view view;
    Yarn__ReportReply reply = YARN__REPORT_REPLY__INIT;
    reply.report = application_describe(server->model, job, &view);
    server_tell(server, call, &reply);
    application_view_free(&view);
}

static void tell_list(struct server *server, struct rpc_call *call, const Yarn__ListRequest *filter,
                      ProtobufCBinaryData *reports, size_t count)
{
    (void)filter;
    Yarn__ListReply reply = YARN__LIST_REPLY__INIT;
    reply.reports = reports;
    reply.n_reports = count;
    server_tell(server, call, &reply);
}

void yarn_list(void *arg, struct rpc_call *call, const void *request)
{
    listing_start(arg, call, request, tell_list);
}

/* ---- Queues: the configured ones are the children of "root" --------------------------------- */

struct queue_view {
    Yarn__Queue queue;
    char path[sizeof "root." + MAX_NAME_BYTES];
};

static float ratio(float part, float whole)
{
    return whole > 0 ? part / whole : 0;
}

/* YARN gives a queue's share of the cluster, and its use as a part of that share. */
static Yarn__Queue *describe_queue(const struct server *server, const struct config_queue *queue,
                                   struct queue_view *view)
{
    float weights = 0;
    for (size_t i = 0; i < server->config->queue_count; i++)
        weights += (float)server->config->queues[i].weight;
    float used = (float)model_queue(server->model, queue->name)->used.vcores;

    snprintf(view->path, sizeof view->path, "root.%s", queue->name);
    view->queue = (Yarn__Queue)YARN__QUEUE__INIT;
    view->queue.name = queue->name;
    view->queue.path = view->path;
    view->queue.state = YARN__QUEUE__STATE__RUNNING;
    view->queue.weight = (float)queue->weight;
    view->queue.capacity = ratio(view->queue.weight, weights);
    view->queue.current_capacity =
        ratio(used, view->queue.capacity * (float)server->model->capacity.vcores);
    return &view->queue;
}

static void tell_queue(struct server *server, struct rpc_call *call, Yarn__Queue *queue)
{
    Yarn__QueueReply reply = YARN__QUEUE_REPLY__INIT;
    reply.queue = queue;
    server_tell(server, call, &reply);
}

static void tell_root(struct server *server, struct rpc_call *call, bool with_children)
{
    size_t count = server->config->queue_count;
    struct queue_view *views = xcalloc(count, sizeof *views);
    Yarn__Queue root = YARN__QUEUE__INIT;
    root.name = root.path = "root";
    root.state = YARN__QUEUE__STATE__RUNNING;
    root.capacity = root.weight = 1;
    root.children = xcalloc(count, sizeof(Yarn__Queue *));
    root.n_children = with_children ? count : 0;
    for (size_t i = 0; i < count; i++) {
        Yarn__Queue *child = describe_queue(server, &server->config->queues[i], &views[i]);
        root.current_capacity += child->capacity * child->current_capacity;
        root.children[i] = child;
    }
    tell_queue(server, call, &root);
    free(root.children);
    free(views);
}

static void tell_leaf(struct server *server, struct rpc_call *call, const Yarn__ListRequest *filter,
                      ProtobufCBinaryData *reports, size_t count)
{
    struct queue_view view;
    Yarn__Queue *queue =
        describe_queue(server, config_find_queue(server->config, filter->queues[0]), &view);
    queue->reports = reports;
    queue->n_reports = count;
    tell_queue(server, call, queue);
}

void yarn_queue(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = ((struct adaptor *)arg)->server;
    const Yarn__QueueRequest *request = message;
    const struct config_queue *queue =
        config_find_queue(server->config, application_queue(request->name));
    if (strcmp(request->name, "root") == 0) {
        tell_root(server, call, request->with_children);
    } else if (!queue) {
        tell_queue(server, call, NULL);
    } else {
        Yarn__State unfinished[] = {YARN__STATE__ACCEPTED, YARN__STATE__RUNNING};
        Yarn__ListRequest filter = YARN__LIST_REQUEST__INIT;
        filter.states = unfinished;
        filter.n_states = COUNT_OF(unfinished);
        filter.queues = (char **)&queue->name;
        filter.n_queues = 1;
        if (request->with_applications)
            listing_start(arg, call, &filter, tell_leaf);
        else
            tell_leaf(server, call, &filter, NULL, 0);
    }
}
