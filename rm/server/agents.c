#include "rm/server/agents.h"

#include <stdlib.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/base/units.h"
#include "rm/model/nodes.h"
#include "rm/model/tasks.h"
#include "rm/rpc/methods.h"

enum {
    LONGEST_POLL_MS = 10 * 1000,
    ORDERS_SLICE_NS = 5 * 1000 * 1000, /* a large job may be on its way to thousands of nodes */
};

struct agents {
    struct server *server;
    TAILQ_HEAD(, agent) with_orders;
    uint64_t last_session;
};

static uint32_t poll_hold_ms(const struct server *server)
{
    return MIN(LONGEST_POLL_MS, server->config->node.lost_after_ms / 4);
}

/* ---- Orders ---- */

static struct rpc_call *take_poll(struct agent *agent)
{
    struct rpc_call *call = agent->poll;
    hold_stop(&agent->agents->server->holds, &agent->hold);
    agent->poll = NULL;
    return call;
}

/* Launches and kills wait for their commit. An idle cluster's polls write nothing. */
static void answer_poll(struct agent *agent)
{
    struct server *server = agent->agents->server;
    struct parcel parcel;
    orders_pack(&agent->orders, server->model, agent->node, &parcel);
    const Rm__Orders *orders = &parcel.message;
    if (orders->n_launches > 0 || orders->n_kills > 0 || agent->poll_wants_lease)
        server_tell(server, take_poll(agent), orders);
    else
        rpc_reply(take_poll(agent), orders);
    parcel_free(&parcel);
}

static void set_news(struct agent *agent, bool has_news)
{
    if (has_news && !agent->has_news)
        TAILQ_INSERT_TAIL(&agent->agents->with_orders, agent, with_orders);
    if (!has_news && agent->has_news)
        TAILQ_REMOVE(&agent->agents->with_orders, agent, with_orders);
    agent->has_news = has_news;
    if (has_news)
        server_wake(agent->agents->server);
}

static bool send_orders(void *self)
{
    struct agents *agents = self;
    bool withdrew = false;
    uint64_t until_ns = uv_hrtime() + ORDERS_SLICE_NS;
    for (struct agent *agent; (agent = TAILQ_FIRST(&agents->with_orders));) {
        if (uv_hrtime() >= until_ns)
            return true;
        uint32_t task_count = agent->node->task_count;
        set_news(agent, false);
        if (agent->poll)
            answer_poll(agent);
        withdrew |= agent->node->task_count < task_count;
    }
    return withdrew; /* which can leave a job due, and a node with room */
}

static struct order *add_order(struct agent *agent, enum order_kind kind, const Rm__TaskId *id)
{
    set_news(agent, true);
    return orders_add(&agent->orders, kind, id);
}

void agent_order_launch(void *agent, const Rm__TaskId *id)
{
    add_order(agent, ORDER_LAUNCH, id);
}

void agent_order_kill(void *agent, const Rm__TaskId *id)
{
    add_order(agent, ORDER_KILL, id);
}

void agent_order_read(struct agent *agent, const Rm__Read *read)
{
    struct order *order = add_order(agent, ORDER_READ, read->id);
    order->read = *read;
    order->read.id = &order->id;
}

/* ---- Sessions ---- */

static void on_poll_due(struct hold *hold, bool last)
{
    struct agent *agent = CONTAINER_OF(hold, struct agent, hold);
    if (last)
        server_redirect(agent->agents->server, take_poll(agent));
    else
        set_news(agent, true);
}

void agent_end_session(struct agent *agent)
{
    if (!agent->node)
        return;
    if (agent->poll)
        rpc_fail(take_poll(agent), RPC_NO_SESSION, "the session has ended");
    set_news(agent, false);
    orders_clear(&agent->orders);
    model_set_agent(agent->agents->server->model, agent->node, NULL, "");
    agent->node = NULL;
}

void agent_disconnected(void *owner)
{
    struct agent *agent = owner;
    if (agent->node)
        log_warning("node %s is unreachable: its connection closed", agent->node->name);
    agent_end_session(agent);
    free(agent);
}

struct agent *agent_of_call(struct rpc_call *call, uint64_t session)
{
    struct agent *agent = rpc_call_owner(call);
    if (!agent || !agent->node || agent->session != session) {
        rpc_fail(call, RPC_NO_SESSION, "the session has ended");
        return NULL;
    }
    agent->node->silent_ms = 0;
    agent->unpolled_ms = 0;
    agent->outlived_rival = true;
    return agent;
}

/* Another incarnation has the name. It may be this very machine before a reboot, whose connection
 * nobody closed, so the newcomer waits until the holder has either spoken or timed out. */
static bool settle_rivalry(struct server *server, struct rpc_call *call, const struct node *node,
                           uint64_t newcomer)
{
    struct agent *holder = node->agent;
    if (!holder && (node->lost || node->task_count == 0 || !server_awaits_agents(server)))
        return true;
    if (holder && holder->rival == newcomer && holder->outlived_rival) {
        holder->rival = 0;
        server_refuse(server, call, RPC_CONFLICT,
                      "a live agent is already node %s; give this one another --name", node->name);
        return false;
    }
    if (holder && (holder->rival == 0 || holder->outlived_rival)) {
        holder->rival = newcomer;
        holder->outlived_rival = false;
        set_news(holder, true);
    }
    rpc_fail(call, RPC_BUSY, "waiting to see whether another agent is still node %s", node->name);
    return false;
}

static bool admit_agent(struct server *server, struct rpc_call *call,
                        const Rm__RegisterRequest *request)
{
    struct error error;
    if (request->store_id != zkha_map_stats(server->map).store_id) {
        rpc_fail(call, RPC_NO_SESSION, "the store has been replaced");
        return false;
    }
    if (!nodes_check_join(server->model, request, &error)) {
        server_refuse(server, call, RPC_INVALID, "%s", error.message);
        return false;
    }
    const struct node *node = model_node(server->model, request->name);
    return !node || node->incarnation == request->incarnation ||
           settle_rivalry(server, call, node, request->incarnation);
}

static struct agent *agent_of_connection(struct agents *agents, struct rpc_call *call)
{
    struct agent *agent = rpc_call_owner(call);
    if (!agent) {
        agent = xmalloc(sizeof *agent);
        *agent = (struct agent){.agents = agents, .hold = {.resume = on_poll_due}};
        orders_init(&agent->orders);
        rpc_call_set_owner(call, agent);
    }
    return agent;
}

static void on_register(void *self, struct rpc_call *call, const void *message)
{
    struct agents *agents = self;
    struct server *server = agents->server;
    const Rm__RegisterRequest *request = message;
    if (!admit_agent(server, call, request))
        return;

    struct agent *agent = agent_of_connection(agents, call);
    struct node *known = model_node(server->model, request->name);
    if (!known || known->lost || (!known->agent && !server_awaits_agents(server)))
        log_info("node %s is up", request->name);
    agent_end_session(agent);
    if (known && known->agent)
        agent_end_session(known->agent);
    agent->session = ++agents->last_session;
    agent->unpolled_ms = 0;
    agent->node = nodes_join(server->model, request, agent, wall_clock_ms());
    agent->node->silent_ms = 0;
    server_wake(server);

    Rm__RegisterReply reply = RM__REGISTER_REPLY__INIT;
    reply.epoch = server->epoch;
    reply.session = agent->session;
    reply.lost_after_ms = server->config->node.lost_after_ms;
    reply.hold_ms = poll_hold_ms(server);
    server_tell(server, call, &reply);
}

/* ---- Calls within a session ---- */

static void note_problem(struct agent *agent, const char *problem)
{
    struct server *server = agent->agents->server;
    bool had_problem = agent->node->problem != NULL;
    if (!had_problem && *problem)
        log_warning("node %s takes no tasks: %s", agent->node->name, problem);
    model_set_agent(server->model, agent->node, agent, problem);
    if (had_problem && !*problem)
        server_wake(server);
}

static void on_poll(void *self, struct rpc_call *call, const void *message)
{
    struct server *server = ((struct agents *)self)->server;
    const Rm__PollRequest *request = message;
    struct agent *agent = agent_of_call(call, request->session);
    if (!agent)
        return;
    if (agent->poll) {
        Rm__Orders none = RM__ORDERS__INIT;
        none.jobs_dropped = server->model->counters.jobs_dropped;
        server_tell(server, take_poll(agent), &none);
    }
    note_problem(agent, request->problem);
    agent->poll = call;
    agent->poll_wants_lease = request->lease;
    hold_start(&server->holds, &agent->hold, TOPIC_NONE,
               holds_deadline(&server->holds, poll_hold_ms(server)));
    if (orders_are_waiting(&agent->orders))
        set_news(agent, true);
}

static void on_report(void *self, struct rpc_call *call, const void *message)
{
    struct server *server = ((struct agents *)self)->server;
    const Rm__ReportRequest *request = message;
    struct agent *agent = agent_of_call(call, request->session);
    if (!agent)
        return;
    note_problem(agent, request->problem);
    uint64_t now_ms = wall_clock_ms();
    for (size_t i = 0; i < request->n_results; i++) {
        /* A late result, of a launch that was given up, finds no task. */
        struct task *task = tasks_find(server->model, agent->node, request->results[i]->id);
        if (task)
            tasks_finish(server->model, task, request->results[i], now_ms);
    }
    server_tell(server, call, &(Rm__Empty)RM__EMPTY__INIT);
}

static void on_prune(void *self, struct rpc_call *call, const void *message)
{
    struct server *server = ((struct agents *)self)->server;
    const Rm__PruneRequest *request = message;
    if (!agent_of_call(call, request->session))
        return;
    Rm__PruneReply reply = RM__PRUNE_REPLY__INIT;
    reply.gone = xreallocarray(NULL, request->n_jobs, sizeof *reply.gone);
    for (size_t i = 0; i < MIN(request->n_jobs, MAX_CALL_IDS); i++)
        if (!model_job(server->model, request->jobs[i]))
            reply.gone[reply.n_gone++] = request->jobs[i];
    server_tell(server, call, &reply);
    free(reply.gone);
}

/* ---- The service ---- */

static void end_sessions(void *self)
{
    struct model *model = ((struct agents *)self)->server->model;
    struct node *node, *next;
    RB_FOREACH_SAFE(node, node_tree, &model->nodes, next)
        if (node->agent)
            agent_end_session(node->agent);
}

static void *open_agents(struct server *server, struct error *error)
{
    (void)error;
    struct agents *agents = xcalloc(1, sizeof *agents);
    agents->server = server;
    TAILQ_INIT(&agents->with_orders);
    return agents;
}

/* Never refused for load: what agents can queue is bounded by the tasks that they were given. */
static const struct rpc_route routes[] = {
    {&rpc_register, on_register, ROUTE_UNMETERED},
    {&rpc_poll, on_poll, ROUTE_UNMETERED},
    {&rpc_report, on_report, ROUTE_UNMETERED},
    {&rpc_prune, on_prune, ROUTE_UNMETERED},
};

const struct service agents_service = {
    .routes = routes,
    .route_count = COUNT_OF(routes),
    .open = open_agents,
    .close = free,
    .deactivate = end_sessions,
    .advance = send_orders,
};
