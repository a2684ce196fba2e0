/* YARN's REST for the cluster and its nodes. */
#include <string.h>

#include "rm/base/units.h"
#include "rm/web/view.h"
#include "rm/yarn/application.h"

static uint64_t mebibytes(uint64_t bytes)
{
    return bytes >> 20;
}

/* A node that shrank can hold more than it has. */
static uint64_t unused(uint64_t capacity, uint64_t used)
{
    return capacity > used ? capacity - used : 0;
}

void view_cluster_info(const struct view *view)
{
    const struct server *server = view->server;
    json_int_t started_ms = (json_int_t)view->measures->started_ms;
    view_json(view, json_pack("{s:{sI sI ss ss ss ss ss ss ss sI}}", "clusterInfo", "id",
                              started_ms, "startedOn", started_ms, "state", "STARTED", "haState",
                              view->leading ? "ACTIVE" : "STANDBY", "haZooKeeperConnectionState",
                              zkha_state(server->ha)->connected ? "CONNECTED" : "CONNECTING",
                              "rmStateStoreName", "minirm", "resourceManagerVersion",
                              MINIRM_VERSION, "hadoopVersion", "minirm-" MINIRM_VERSION, "rmId",
                              server->self->id, "epoch", (json_int_t)server->epoch));
}

static Yarn__Node__State state_of(const struct view *view, const struct node *node)
{
    return application_node_state(node, server_awaits_agents(view->server));
}

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static void add_job_counts(json_t *metrics, const struct model *model)
{
    const uint64_t *jobs = model->job_counts;
    uint64_t all = 0;
    for (size_t state = 0; state < STATE_COUNT; state++)
        all += jobs[state];
    set_count(metrics, "appsSubmitted", all);
    set_count(metrics, "appsCompleted", jobs[RM__STATE__SUCCEEDED]);
    set_count(metrics, "appsPending", jobs[RM__STATE__PENDING]);
    set_count(metrics, "appsRunning", jobs[RM__STATE__RUNNING]);
    set_count(metrics, "appsFailed", jobs[RM__STATE__FAILED]);
    set_count(metrics, "appsKilled", jobs[RM__STATE__KILLED]);
    set_count(metrics, "containersAllocated", model->task_counts[RM__STATE__RUNNING]);
    set_count(metrics, "containersReserved", 0);
    set_count(metrics, "containersPending", model->task_counts[RM__STATE__PENDING]);
}

static void add_resources(json_t *metrics, struct resources all, struct resources used)
{
    set_count(metrics, "reservedMB", 0);
    set_count(metrics, "availableMB", mebibytes(unused(all.memory_bytes, used.memory_bytes)));
    set_count(metrics, "allocatedMB", mebibytes(used.memory_bytes));
    set_count(metrics, "totalMB", mebibytes(all.memory_bytes));
    set_count(metrics, "reservedVirtualCores", 0);
    set_count(metrics, "availableVirtualCores", unused(all.vcores, used.vcores));
    set_count(metrics, "allocatedVirtualCores", used.vcores);
    set_count(metrics, "totalVirtualCores", all.vcores);
}

static void add_node_counts(json_t *metrics, const struct view *view)
{
    uint64_t nodes[YARN__NODE__STATE__SHUTDOWN + 1] = {0};
    struct node *node;
    RB_FOREACH(node, node_tree, &view->server->model->nodes)
        nodes[state_of(view, node)] += node->recorded;
    set_count(metrics, "totalNodes", view->server->model->node_count);
    set_count(metrics, "activeNodes", nodes[YARN__NODE__STATE__RUNNING]);
    set_count(metrics, "lostNodes", nodes[YARN__NODE__STATE__LOST]);
    set_count(metrics, "unhealthyNodes", nodes[YARN__NODE__STATE__UNHEALTHY]);
    set_count(metrics, "decommissioningNodes", nodes[YARN__NODE__STATE__DECOMMISSIONING]);
    set_count(metrics, "decommissionedNodes", nodes[YARN__NODE__STATE__DECOMMISSIONED]);
    set_count(metrics, "rebootedNodes", 0);
    set_count(metrics, "shutdownNodes", 0);
}

void view_cluster_metrics(const struct view *view)
{
    struct node_totals totals = view_node_totals(view);
    json_t *metrics = json_object();
    add_job_counts(metrics, view->server->model);
    add_resources(metrics, totals.capacity, totals.used);
    add_node_counts(metrics, view);
    view_json(view, json_pack("{so}", "clusterMetrics", metrics));
}

/* An agent opens no port, so a node's id ends in ":0", and it has no HTTP address. */
static json_t *node_json(const struct view *view, const struct node *node)
{
    json_t *json =
        json_pack("{ss+ ss ss ss ss ss so}", "id", node->name, ":0", "rack", "/default-rack",
                  "state", enum_name(&yarn__node__state__descriptor, state_of(view, node)),
                  "nodeHostName", node->name, "nodeHTTPAddress", "", "version", "", "healthReport",
                  json_any_text(node->problem ? node->problem : ""));
    set_count(json, "lastHealthUpdate", node->agent ? wall_clock_ms() : 0);
    set_count(json, "numContainers", node->task_count);
    set_count(json, "usedMemoryMB", mebibytes(node->used.memory_bytes));
    set_count(json, "availMemoryMB",
              mebibytes(unused(node->capacity.memory_bytes, node->used.memory_bytes)));
    set_count(json, "usedVirtualCores", node->used.vcores);
    set_count(json, "availableVirtualCores", unused(node->capacity.vcores, node->used.vcores));
    return json;
}

void view_nodes(const struct view *view)
{
    unsigned states = ~0U;
    if (!view_choices(view, "states", &yarn__node__state__descriptor, &states))
        return;
    char *from = view->exchange->cursor.name;
    struct node *node =
        RB_NFIND(node_tree, &view->server->model->nodes, &(struct node){.name = from});
    view_list_begin(view, "nodes", "node");
    for (bool goes_on = true; node && goes_on; node = RB_NEXT(node_tree, NULL, node)) {
        if (node->recorded && (states >> state_of(view, node) & 1))
            view_list_add(view, node_json(view, node));
        goes_on = !http_out_of_time(view->exchange);
    }
    if (node)
        snprintf(from, sizeof view->exchange->cursor.name, "%s", node->name);
    view_list_end(view, node);
}

void view_node(const struct view *view)
{
    char name[MAX_NAME_BYTES + 2];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(view->name, ":"), view->name);
    const struct node *node = model_node(view->server->model, name);
    if (node)
        view_json(view, json_pack("{so}", "node", node_json(view, node)));
    else
        view_exception(view, 404, "there is no node %s", name);
}
