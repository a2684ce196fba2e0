#include "rm/server/admin.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/rpc/methods.h"
#include "rm/server/peers.h"

/* An operator's call, which waits for this RM to win. */
struct waiter {
    struct hold hold;
    struct server *server;
    struct rpc_call *call;
    admin_done_fn *done;
    uint64_t deposing_epoch;
};

static const char epoch_moved[] = "another failover came first; see `minirm ha status`";

static const char *obstacle(const struct server *server)
{
    const struct zkha_state *state = zkha_state(server->ha);
    if (*state->problem)
        return state->problem;
    if (!state->connected)
        return "it is not connected to ZooKeeper";
    if (server->active && !zkha_is_responsive(server->ha))
        return "ZooKeeper has not answered its last write";
    return "";
}

Rm__RmStatus admin_status(const struct server *server)
{
    const struct zkha_state *state = zkha_state(server->ha);
    Rm__RmStatus status = RM__RM_STATUS__INIT;
    status.rm_id = server->self->id;
    status.active = server->active;
    status.epoch = state->epoch;
    status.fit = state->fit;
    status.problem = (char *)obstacle(server);
    status.zookeeper_connected = state->connected;
    status.next_batch = zkha_map_stats(server->map).next_batch;
    return status;
}

/* ---- Transitions ---------------------------------------------------------------------------- */

static bool rival_has_won(const struct waiter *waiter)
{
    const struct zkha_state *state = zkha_state(waiter->server->ha);
    return state->epoch > waiter->deposing_epoch && *state->leader &&
           strcmp(state->leader, waiter->server->self->id) != 0;
}

static void resume_waiter(struct hold *hold, bool last)
{
    struct waiter *waiter = CONTAINER_OF(hold, struct waiter, hold);
    struct server *server = waiter->server;
    if (server->active) {
        waiter->done(server, waiter->call, NULL);
    } else if (rival_has_won(waiter)) {
        waiter->done(server, waiter->call, epoch_moved);
    } else if (last || holds_passed(&server->holds, hold->deadline_ms)) {
        waiter->done(server, waiter->call, "it has not won; see its log");
    } else {
        hold_start(&server->holds, hold, TOPIC_ELECTION, hold->deadline_ms);
        return;
    }
    free(waiter);
}

static const char *run_for_active(struct server *server, uint64_t epoch)
{
    if (zkha_state(server->ha)->role == ZKHA_ACTIVATING)
        return NULL;
    switch (zkha_take_over(server->ha, epoch)) {
    case ZKHA_OK:
        return NULL;
    case ZKHA_STALE:
        return epoch_moved;
    default:
        return *obstacle(server) ? obstacle(server) : "it is still catching up; try again shortly";
    }
}

void admin_to_active(struct server *server, uint64_t epoch, struct rpc_call *call,
                     admin_done_fn *done)
{
    const char *refusal = server->active ? NULL : run_for_active(server, epoch);
    if (refusal || server->active) {
        done(server, call, refusal);
        return;
    }
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.hold = {.resume = resume_waiter, .bytes = sizeof *waiter},
                              .server = server,
                              .call = call,
                              .done = done,
                              .deposing_epoch = epoch};
    hold_start(&server->holds, &waiter->hold, TOPIC_ELECTION,
               holds_deadline(&server->holds, server->config->zookeeper.session_timeout_ms));
}

static const char *stand_by(struct server *server, uint64_t epoch)
{
    if (zkha_state(server->ha)->role == ZKHA_STANDBY)
        return NULL;
    if (server->config->ha.automatic_failover && !peers_have_successor(server))
        return "no other RM is fit to take over, so it would only win again; see `minirm ha "
               "status`";
    return zkha_resign(server->ha, epoch, "an operator asked") == ZKHA_OK ? NULL : epoch_moved;
}

void admin_to_standby(struct server *server, uint64_t epoch, struct rpc_call *call,
                      admin_done_fn *done)
{
    done(server, call, stand_by(server, epoch));
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static void answer_status(struct server *server, struct rpc_call *call, const char *refusal)
{
    Rm__RmStatus status = admin_status(server);
    /* An active that cannot commit cannot know that it still is one, and says so without delay. */
    status.active = status.active && zkha_is_responsive(server->ha);
    if (refusal)
        rpc_fail(call, RPC_CONFLICT, "%s", refusal);
    else if (status.active)
        server_tell(server, call, &status);
    else
        rpc_reply(call, &status);
}

static void handle_status(void *server, struct rpc_call *call, const void *request)
{
    (void)request;
    answer_status(server, call, NULL);
}

static void handle_to_active(void *server, struct rpc_call *call, const void *message)
{
    const Rm__TransitionRequest *request = message;
    admin_to_active(server, request->epoch, call, answer_status);
}

static void handle_to_standby(void *server, struct rpc_call *call, const void *message)
{
    const Rm__TransitionRequest *request = message;
    admin_to_standby(server, request->epoch, call, answer_status);
}

static void handle_history(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct server *server = arg;
    Rm__HistoryReply reply = RM__HISTORY_REPLY__INIT;
    reply.failovers = xcalloc(server->model->failover_count, sizeof(Rm__Failover *));
    struct entry *entry;
    RB_FOREACH(entry, entry_tree, &server->model->failovers)
        reply.failovers[reply.n_failovers++] = entry->record;
    server_tell(server, call, &reply);
    free(reply.failovers);
}

static const struct rpc_route routes[] = {
    {&rpc_rm_status, handle_status, ROUTE_ANY_RM | ROUTE_UNMETERED | ROUTE_READ_TOKEN},
    {&rpc_to_active, handle_to_active, ROUTE_ANY_RM | ROUTE_UNMETERED},
    {&rpc_to_standby, handle_to_standby, ROUTE_ANY_RM | ROUTE_UNMETERED},
    {&rpc_history, handle_history, ROUTE_READ_TOKEN},
};

const struct service admin_service = {.routes = routes, .route_count = COUNT_OF(routes)};
