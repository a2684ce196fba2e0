/* Finds silent nodes unreachable, and after node.lost-after, lost.
 *
 * Silence is counted in ticks, not read off a clock, so time in which this RM was not listening
 * does not count against a node: before its term, while it was paused, or while it could not
 * commit and so could not answer.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/base/units.h"
#include "rm/model/nodes.h"
#include "rm/server/agents.h"
#include "rm/server/services.h"

enum {
    RECORDS_AT_ONCE = 2000 /* a partition can take thousands of nodes and all their tasks */
};

struct liveness {
    uv_timer_t timer;
    struct server *server;
    uint64_t tick_ms;
    uint64_t unreachable_after_ms; /* an agent polls again as soon as it has its answer */
    bool any_due;
};

/* The first tick may come at once, so it does not count. --stop-if-cut-off relies on that. */
static bool is_overdue(const struct liveness *liveness, const struct node *node)
{
    return node->recorded && !node->lost && !node->agent &&
           node->silent_ms >= liveness->server->config->node.lost_after_ms + liveness->tick_ms;
}

static bool has_stopped_polling(const struct liveness *liveness, const struct node *node)
{
    const struct agent *agent = node->agent;
    return agent && agent->unpolled_ms > liveness->unreachable_after_ms;
}

static bool is_due(const struct liveness *liveness, const struct node *node)
{
    return has_stopped_polling(liveness, node) || is_overdue(liveness, node);
}

static void give_up(struct model *model, struct node *node)
{
    struct agent *agent = node->agent;
    if (agent) {
        log_warning("node %s is unreachable: its agent has stopped polling", node->name);
        orders_withdraw_launches(&agent->orders, model, node);
        agent_end_session(agent);
    } else {
        log_warning("node %s is lost, with %u running tasks", node->name, node->task_count);
        nodes_lose(model, node, wall_clock_ms());
    }
}

static bool give_up_on_due(void *self)
{
    struct liveness *liveness = self;
    if (!liveness->any_due)
        return false;
    struct model *model = liveness->server->model;
    size_t records = 0;
    struct node *node;
    RB_FOREACH(node, node_tree, &model->nodes) {
        if (!is_due(liveness, node))
            continue;
        if (records >= RECORDS_AT_ONCE)
            return true;
        records += 1 + node->task_count;
        give_up(model, node);
    }
    liveness->any_due = false;
    return records > 0; /* which can leave jobs due, and tasks to place again */
}

static void tick_node(struct liveness *liveness, struct node *node)
{
    struct agent *agent = node->agent;
    if (agent && !agent->poll)
        agent->unpolled_ms += liveness->tick_ms;
    node->silent_ms += liveness->tick_ms;
    if (is_due(liveness, node)) {
        liveness->any_due = true;
        server_wake(liveness->server);
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct liveness *liveness = timer->data;
    struct server *server = liveness->server;
    struct node *node;
    if (zkha_is_responsive(server->ha))
        RB_FOREACH(node, node_tree, &server->model->nodes)
            if (node->recorded && !node->lost)
                tick_node(liveness, node);
}

static void start_ticking(void *self)
{
    struct liveness *liveness = self;
    struct node *node;
    RB_FOREACH(node, node_tree, &liveness->server->model->nodes)
        node->silent_ms = 0;
    uv_timer_start(&liveness->timer, on_tick, liveness->tick_ms, liveness->tick_ms);
}

static void stop_ticking(void *self)
{
    uv_timer_stop(&((struct liveness *)self)->timer);
}

static void *open_liveness(struct server *server, struct error *error)
{
    (void)error;
    uint64_t lost_after_ms = server->config->node.lost_after_ms;
    struct liveness *liveness = xmalloc(sizeof *liveness);
    *liveness = (struct liveness){.server = server,
                                  .tick_ms = MIN(500, lost_after_ms / 20 + 1),
                                  .unreachable_after_ms = MIN(3000, lost_after_ms / 2)};
    uv_timer_init(server->loop, &liveness->timer);
    liveness->timer.data = liveness;
    return liveness;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void close_liveness(void *self)
{
    uv_close((uv_handle_t *)&((struct liveness *)self)->timer, on_closed);
}

const struct service liveness_service = {
    .open = open_liveness,
    .close = close_liveness,
    .activate = start_ticking,
    .deactivate = stop_ticking,
    .advance = give_up_on_due,
};
