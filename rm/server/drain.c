/* An operator's changes to nodes. */
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/base/units.h"
#include "rm/model/describe.h"
#include "rm/model/nodes.h"
#include "rm/rpc/methods.h"
#include "rm/server/services.h"

struct drain {
    struct hold hold;
    struct server *server;
    struct rpc_call *call;
    char *name;
};

static struct node *find_node(struct server *server, struct rpc_call *call, const char *name)
{
    struct node *node = model_node(server->model, name);
    if (!node)
        server_refuse(server, call, RPC_NOT_FOUND, "there is no node '%.200s'; see `minirm nodes`",
                      name);
    return node;
}

static void tell_node(struct server *server, struct rpc_call *call, const struct node *node)
{
    Rm__NodeInfo info = describe_node(node, server_awaits_agents(server));
    server_tell(server, call, &info);
}

static void resume(struct hold *hold, bool last)
{
    struct drain *drain = CONTAINER_OF(hold, struct drain, hold);
    struct holds *holds = &drain->server->holds;
    const struct node *node = find_node(drain->server, drain->call, drain->name);
    if (node && node->draining && node->task_count > 0 && !last &&
        !holds_passed(holds, hold->deadline_ms)) {
        hold_start(holds, hold, LIST_FIRST(&node->tasks)->job->id, hold->deadline_ms);
        return;
    }
    if (node)
        tell_node(drain->server, drain->call, node);
    free(drain->name);
    free(drain);
}

static void await_empty(struct server *server, struct rpc_call *call, const struct node *node,
                        uint32_t hold_ms)
{
    struct drain *drain = xmalloc(sizeof *drain);
    *drain = (struct drain){
        .hold = {resume, sizeof *drain, .deadline_ms = holds_deadline(&server->holds, hold_ms)},
        .server = server,
        .call = call,
        .name = xstrdup(node->name)};
    resume(&drain->hold, false);
}

static void remove_node(struct server *server, struct rpc_call *call, struct node *node)
{
    if (node->agent) {
        server_refuse(server, call, RPC_CONFLICT,
                      "node %s is in touch; drain it and stop its agent, then remove it",
                      node->name);
    } else if (!node->lost && server_awaits_agents(server)) {
        rpc_fail(call, RPC_BUSY, "node %s may be about to get in touch", node->name);
    } else {
        char *name = xstrdup(node->name);
        Rm__NodeInfo info = describe_node(node, false);
        info.name = name;
        log_info("node %s is removed, with %u running tasks", name, node->task_count);
        nodes_remove(server->model, node, wall_clock_ms());
        server_tell(server, call, &info);
        free(name);
    }
}

static void on_change_node(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__ChangeNodeRequest *request = message;
    bool removing = request->change == RM__CHANGE_NODE_REQUEST__CHANGE__REMOVE;
    if (removing && rpc_call_is_resend(call) && !model_node(server->model, request->name)) {
        Rm__NodeInfo gone = RM__NODE_INFO__INIT;
        gone.name = request->name;
        server_tell(server, call, &gone);
        return;
    }
    struct node *node = find_node(server, call, request->name);
    if (!node)
        return;
    if (removing) {
        remove_node(server, call, node);
    } else if (request->change == RM__CHANGE_NODE_REQUEST__CHANGE__AWAIT) {
        await_empty(server, call, node, request->hold_ms);
    } else {
        nodes_set_draining(server->model, node,
                           request->change == RM__CHANGE_NODE_REQUEST__CHANGE__DRAIN);
        tell_node(server, call, node);
    }
}

static const struct rpc_route routes[] = {{&rpc_change_node, on_change_node, 0}};

const struct service drain_service = {.routes = routes, .route_count = COUNT_OF(routes)};
