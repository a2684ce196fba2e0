/* The calls that read nodes and their resources. */
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/yarn/handlers.h"

struct node_view {
    Yarn__Node node;
    Yarn__Node__Id id;
    Yarn__Resource used, capacity;
};

static Yarn__Node *view_node(const struct node *node, Yarn__Node__State state,
                             struct node_view *view)
{
    *view =
        (struct node_view){YARN__NODE__INIT, YARN__NODE__ID__INIT, application_resource(node->used),
                           application_resource(node->capacity)};
    view->id.host = node->name;
    view->node.id = &view->id;
    view->node.used = &view->used;
    view->node.capacity = &view->capacity;
    view->node.containers = (int32_t)node->task_count;
    view->node.state = state;
    view->node.health_report = text_printable(node->problem ? node->problem : "");
    return &view->node;
}

static bool is_wanted(const Yarn__NodesRequest *request, Yarn__Node__State state)
{
    for (size_t i = 0; i < request->n_states; i++)
        if (request->states[i] == state)
            return true;
    return request->n_states == 0;
}

void yarn_nodes(void *arg, struct rpc_call *call, const void *request)
{
    struct server *server = ((struct adaptor *)arg)->server;
    bool wanted[YARN__NODE__STATE__SHUTDOWN + 1];
    for (size_t state = 0; state < COUNT_OF(wanted); state++)
        wanted[state] = is_wanted(request, state);

    struct node_view *views = xcalloc(server->model->node_count, sizeof *views);
    Yarn__NodesReply reply = YARN__NODES_REPLY__INIT;
    reply.nodes = xcalloc(server->model->node_count, sizeof(Yarn__Node *));
    struct node *node;
    RB_FOREACH(node, node_tree, &server->model->nodes) {
        Yarn__Node__State state = application_node_state(node, server_awaits_agents(server));
        if (node->recorded && wanted[state]) {
            reply.nodes[reply.n_nodes] = view_node(node, state, &views[reply.n_nodes]);
            reply.n_nodes++;
        }
    }
    server_tell(server, call, &reply);
    for (size_t i = 0; i < reply.n_nodes; i++)
        free(reply.nodes[i]->health_report);
    free(reply.nodes);
    free(views);
}

void yarn_metrics(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct server *server = ((struct adaptor *)arg)->server;
    int32_t counts[YARN__NODE__STATE__SHUTDOWN + 1] = {0};
    struct node *node;
    RB_FOREACH(node, node_tree, &server->model->nodes)
        counts[application_node_state(node, server_awaits_agents(server))] += node->recorded;

    Yarn__MetricsReply__Metrics metrics = YARN__METRICS_REPLY__METRICS__INIT;
    metrics.active = counts[YARN__NODE__STATE__RUNNING];
    metrics.unhealthy = counts[YARN__NODE__STATE__UNHEALTHY];
    metrics.decommissioning = counts[YARN__NODE__STATE__DECOMMISSIONING];
    metrics.decommissioned = counts[YARN__NODE__STATE__DECOMMISSIONED];
    metrics.lost = counts[YARN__NODE__STATE__LOST];
    metrics.nodes = metrics.active + metrics.unhealthy + metrics.decommissioning;
    Yarn__MetricsReply reply = YARN__METRICS_REPLY__INIT;
    reply.metrics = &metrics;
    server_tell(server, call, &reply);
}

void yarn_resource_types(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    Yarn__ResourceTypesReply__Type memory = YARN__RESOURCE_TYPES_REPLY__TYPE__INIT, vcores = memory;
    memory.name = "memory-mb";
    memory.units = "Mi";
    vcores.name = "vcores";
    vcores.units = "";
    Yarn__ResourceTypesReply__Type *types[] = {&memory, &vcores};
    Yarn__ResourceTypesReply reply = YARN__RESOURCE_TYPES_REPLY__INIT;
    reply.types = types;
    reply.n_types = COUNT_OF(types);
    server_tell(((struct adaptor *)arg)->server, call, &reply);
}
