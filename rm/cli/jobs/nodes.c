/* minirm nodes, drain and undrain. */
#include "rm/base/units.h"
#include "rm/cli/commands.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/session.h"
#include "rm/cli/table.h"

enum {
    DRAIN_HOLD_MS = 10 * 1000
};

static json_t *node_json(const Rm__NodeInfo *node)
{
    // clang-format off
    return json_pack("{so ss sI sI sI sI sI sb so}",
                     "name", json_text(node->name),
                     "state", show_node_state(node->state),
                     "vcores", (json_int_t)node->vcores,
                     "vcores_used", (json_int_t)node->vcores_used,
                     "memory_bytes", (json_int_t)node->memory_bytes,
                     "memory_used_bytes", (json_int_t)node->memory_used_bytes,
                     "tasks", (json_int_t)node->tasks,
                     "draining", node->draining,
                     "problem", json_text_or_null(node->problem));
    // clang-format on
}

static void print_json(const Rm__NodesReply *reply)
{
    struct json_stream stream = json_stream_begin();

    for (size_t i = 0; i < reply->n_nodes; i++)
        json_stream_add(&stream, node_json(reply->nodes[i]));
    json_stream_end(&stream);
}

static void print_table(const Rm__NodesReply *reply)
{
    struct table *table = table_new("NODE\tSTATE\tTASKS\tVCORES\tMEMORY\tPROBLEM");

    for (size_t i = 0; i < reply->n_nodes; i++) {
        const Rm__NodeInfo *node = reply->nodes[i];
        bool also_draining = node->draining && node->state != RM__NODE_INFO__STATE__DRAINING;
        table_cell(table, "%s", node->name);
        table_cell(table, "%s%s", show_node_state(node->state), also_draining ? ",DRAINING" : "");
        table_cell(table, "%u", node->tasks);
        table_cell(table, "%u/%u", node->vcores_used, node->vcores);
        table_cell(table, "%s/%s", format_size(node->memory_used_bytes).text,
                   format_size(node->memory_bytes).text);
        table_cell(table, "%s", node->problem);
    }
    table_end(table);
}

static int list_nodes(struct session *session)
{
    Rm__NodesReply *reply;

    int status = session_call(session, &rpc_nodes, &(Rm__Empty)RM__EMPTY__INIT, &reply);
    if (status != EXIT_DONE)
        return status;
    (session->json ? print_json : print_table)(reply);
    reply_free(reply);
    return EXIT_DONE;
}

/* Keeps asking while the node has tasks and is still meant to lose them. */
static int await_empty(struct session *session, Rm__ChangeNodeRequest *request, Rm__NodeInfo **node)
{
    int status = EXIT_DONE;

    if ((*node)->tasks > 0)
        complain(EXIT_DONE, "waiting for %u task%s on %s", (*node)->tasks,
                 (*node)->tasks == 1 ? "" : "s", request->name);
    request->change = RM__CHANGE_NODE_REQUEST__CHANGE__AWAIT;
    request->hold_ms = DRAIN_HOLD_MS;
    while (status == EXIT_DONE && (*node)->tasks > 0 && (*node)->draining) {
        Rm__NodeInfo *earlier = *node;
        status = session_poll(session, &rpc_change_node, request, DRAIN_HOLD_MS, node);
        if (status == EXIT_DONE)
            reply_free(earlier);
    }
    if (status == EXIT_DONE && !(*node)->draining)
        return complain(EXIT_FAILED, "%s was undrained meanwhile, and takes tasks", request->name);
    return status;
}

static int change_node(struct session *session, Rm__ChangeNodeRequest__Change change)
{
    Rm__ChangeNodeRequest request = RM__CHANGE_NODE_REQUEST__INIT;
    Rm__NodeInfo *node;

    if (args_operand_count(session->args) != 1)
        return complain(EXIT_USAGE, "name one node; `minirm nodes` lists them");
    request.name = args_operands(session->args)[0];
    request.change = change;
    int status = session_call(session, &rpc_change_node, &request, &node);
    if (status != EXIT_DONE)
        return status;
    if (args_has(session->args, "wait"))
        status = await_empty(session, &request, &node);
    if (status == EXIT_DONE && session->json)
        json_print(node_json(node));
    reply_free(node);
    return status;
}

static int remove_node(struct session *session)
{
    return change_node(session, RM__CHANGE_NODE_REQUEST__CHANGE__REMOVE);
}

static int drain_node(struct session *session)
{
    return change_node(session, RM__CHANGE_NODE_REQUEST__CHANGE__DRAIN);
}

static int undrain_node(struct session *session)
{
    return change_node(session, RM__CHANGE_NODE_REQUEST__CHANGE__UNDRAIN);
}

static int nodes_main(const struct args *args)
{
    return session_run(args, list_nodes);
}

static int remove_main(const struct args *args)
{
    return session_run(args, remove_node);
}

static int drain_main(const struct args *args)
{
    return session_run(args, drain_node);
}

static int undrain_main(const struct args *args)
{
    return session_run(args, undrain_node);
}

static const struct command remove_command = {
    .name = "remove",
    .operands = "NODE",
    .summary = "Forget a node whose agent has stopped",
    .details = "Tasks that it still had are LOST.",
    .options = {session_options},
    .run = remove_main,
};

const struct command nodes_command = {
    .name = "nodes",
    .summary = "List nodes, or remove one",
    .options = {session_options},
    .subcommands = (const struct command *const[]){&remove_command, NULL},
    .run = nodes_main,
};

const struct command drain_command = {
    .name = "drain",
    .operands = "NODE",
    .summary = "Give a node no new tasks; those that it has run on",
    .options = {(const struct arg_option[]){
                    {"wait", NULL, "return once its last task has ended", 0},
                    {0},
                },
                session_options},
    .run = drain_main,
};

const struct command undrain_command = {
    .name = "undrain",
    .operands = "NODE",
    .summary = "Let a drained node take tasks again",
    .options = {session_options},
    .run = undrain_main,
};
