#include "rm/server/admin.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/rpc/methods.h"
#include "rm/server/peers.h"

/* An operator's call, which waits for this RM to win. */
struct waiter {
    LIST_ENTRY(waiter) link;
    struct rpc_call *call;
    admin_done_fn *done;
};

struct admin {
    struct server *server;
    LIST_HEAD(, waiter) waiters;
    uint64_t deposing_epoch;
    uv_timer_t deadline;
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

static void release_waiters(struct admin *admin, const char *refusal)
{
    uv_timer_stop(&admin->deadline);
    for (struct waiter *waiter; (waiter = LIST_FIRST(&admin->waiters));) {
        LIST_REMOVE(waiter, link);
        waiter->done(admin->server, waiter->call, refusal);
        free(waiter);
    }
}

static void on_deadline(uv_timer_t *timer)
{
    release_waiters(timer->data, "it has not won within the session timeout; see its log");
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
    struct admin *admin = server_service(server, &admin_service);
    const char *refusal = server->active ? NULL : run_for_active(server, epoch);
    if (refusal || server->active) {
        done(server, call, refusal);
        return;
    }
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.call = call, .done = done};
    LIST_INSERT_HEAD(&admin->waiters, waiter, link);
    admin->deposing_epoch = zkha_state(server->ha)->epoch;
    uv_timer_start(&admin->deadline, on_deadline, server->config->zookeeper.session_timeout_ms, 0);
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

static void admin_on_state(void *self, const struct zkha_state *state)
{
    struct admin *admin = self;
    if (admin->server->active)
        release_waiters(admin, NULL);
    else if (state->epoch > admin->deposing_epoch && *state->leader &&
             strcmp(state->leader, admin->server->self->id) != 0)
        release_waiters(admin, epoch_moved);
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

/* ---- The service ---------------------------------------------------------------------------- */

static void *admin_open(struct server *server, struct error *error)
{
    (void)error;
    struct admin *admin = xcalloc(1, sizeof *admin);
    admin->server = server;
    uv_timer_init(server->loop, &admin->deadline);
    admin->deadline.data = admin;
    rpc_server_route(server->rpc, routes, COUNT_OF(routes), server);
    return admin;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void admin_close(void *self)
{
    struct admin *admin = self;
    release_waiters(admin, "it is shutting down");
    uv_close((uv_handle_t *)&admin->deadline, on_closed);
}

const struct service admin_service = {
    .open = admin_open,
    .close = admin_close,
    .on_state = admin_on_state,
};
