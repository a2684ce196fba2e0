#include "rm/server/elector.h"

#include <assert.h>
#include <signal.h>
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/args.h"
#include "rm/base/log.h"
#include "rm/base/ready.h"
#include "rm/server/agents.h"

/* Background work pauses while this much waits for ZooKeeper, so that callers do not queue behind
 * it. */
enum {
    BACKGROUND_QUEUED_BYTES = 256 * 1024
};

struct elector {
    struct server server;
    struct rpc_server_options port;
    const struct service *const *services;
    void **selves;
    size_t open_count;
    uv_idle_t turn;
    uv_signal_t signals[2];
    bool awaits_store;
    bool stopping;
    int exit_status;
};

static struct elector *elector_of(const struct server *server)
{
    return CONTAINER_OF(server, struct elector, server);
}

void *server_service(const struct server *server, const struct service *service)
{
    const struct elector *elector = elector_of(server);
    size_t i = 0;
    while (i < elector->open_count && elector->services[i] != service)
        i++;
    assert(i < elector->open_count);
    return elector->selves[i];
}

/* ---- The active's turn ---- */

static void on_store_caught_up(void *arg, enum zkha_status status)
{
    struct elector *elector = arg;
    elector->awaits_store = false;
    if (status == ZKHA_OK)
        server_wake(&elector->server);
}

/* An idle callback runs after the calls of one turn of the loop and before the store sends their
 * batch. So a job is accepted and placed in one commit. */
static void on_turn(uv_idle_t *turn)
{
    struct elector *elector = turn->data;
    struct server *server = &elector->server;
    bool more = false;
    if (zkha_state(server->ha)->role == ZKHA_ACTIVE)
        for (size_t i = 0; i < elector->open_count; i++)
            if (elector->services[i]->advance)
                more |= elector->services[i]->advance(elector->selves[i]);

    if (more && zkha_map_stats(server->map).queued_bytes < BACKGROUND_QUEUED_BYTES)
        return;
    uv_idle_stop(turn);
    if (more && !elector->awaits_store)
        elector->awaits_store =
            zkha_commit(server->map, NULL, 0, on_store_caught_up, elector) == ZKHA_OK;
}

void server_wake(struct server *server)
{
    if (server->active)
        uv_idle_start(&elector_of(server)->turn, on_turn);
}

static void on_change(void *arg, const struct zkha_change *change)
{
    struct server *server = arg;
    model_apply(server->model, change);
    server_wake(server);
}

static void on_job_changed(void *arg, uint64_t id)
{
    struct server *server = arg;
    holds_wake(&server->holds, id);
}

/* ---- Terms ---- */

static void activate(struct elector *elector)
{
    struct server *server = &elector->server;
    server->active = true;
    server->activated_ms = uv_now(server->loop);
    server->stored_job_id = server->model->counters.last_job_id;
    holds_end(&server->holds);
    for (size_t i = 0; i < elector->open_count; i++)
        if (elector->services[i]->activate)
            elector->services[i]->activate(elector->selves[i]);
    server_wake(server);
}

static void deactivate(struct elector *elector)
{
    elector->server.active = false;
    uv_idle_stop(&elector->turn);
    holds_end(&elector->server.holds);
    for (size_t i = elector->open_count; i-- > 0;)
        if (elector->services[i]->deactivate)
            elector->services[i]->deactivate(elector->selves[i]);
}

static void stop(struct elector *elector, int exit_status);

static void on_state(void *arg, const struct zkha_state *state)
{
    struct elector *elector = arg;
    struct server *server = &elector->server;
    if (elector->stopping)
        return;
    if (state->refused) {
        log_error("%s", state->problem);
        stop(elector, EXIT_USAGE);
        return;
    }
    if (server->active && (state->role != ZKHA_ACTIVE || state->epoch != server->epoch))
        deactivate(elector);
    server->epoch = state->epoch;
    rpc_server_set_epoch(server->rpc, state->epoch);
    if (!server->active && state->role == ZKHA_ACTIVE)
        activate(elector);
    for (size_t i = 0; i < elector->open_count; i++)
        if (elector->services[i]->on_state)
            elector->services[i]->on_state(elector->selves[i], state);
}

/* ---- Starting and stopping ---- */

static void close_port(void *arg)
{
    struct elector *elector = arg;
    if (elector->server.rpc)
        rpc_server_close(elector->server.rpc);
    holds_close(&elector->server.holds);
}

/* The port stays open until the lock is given up: a peer that found it closed would see a crash. */
static void stop(struct elector *elector, int exit_status)
{
    struct server *server = &elector->server;
    elector->stopping = true;
    elector->exit_status = exit_status;
    if (server->active)
        deactivate(elector);
    holds_end(&server->holds);
    for (size_t i = elector->open_count; i-- > 0;)
        if (elector->services[i]->close)
            elector->services[i]->close(elector->selves[i]);
    uv_close((uv_handle_t *)&elector->turn, NULL);
    for (size_t i = 0; i < COUNT_OF(elector->signals); i++)
        uv_close((uv_handle_t *)&elector->signals[i], NULL);
    if (server->ha)
        zkha_close(server->ha, close_port);
    else
        close_port(elector);
}

static void on_signal(uv_signal_t *handle, int number)
{
    log_info("stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    stop(handle->data, EXIT_DONE);
}

static bool admit(void *arg, struct rpc_call *call, const struct rpc_route *route)
{
    struct elector *elector = arg;
    if (!elector->stopping)
        return server_admit(&elector->server, call, route);
    rpc_fail(call, route->flags & ROUTE_ANY_RM ? RPC_BUSY : RPC_STANDBY, "%s is stopping",
             elector->server.self->id);
    return false;
}

static void on_disconnect(void *arg, void *owner)
{
    (void)arg;
    agent_disconnected(owner);
}

static bool listen_for_calls(struct elector *elector, struct error *error)
{
    struct server *server = &elector->server;
    elector->port = (struct rpc_server_options){.address = &server->self->address,
                                                .key = &server->key,
                                                .admit = admit,
                                                .on_disconnect = on_disconnect,
                                                .arg = elector};
    server->rpc = rpc_server_open(server->loop, &elector->port, error);
    return server->rpc != NULL;
}

static bool join_election(struct elector *elector, struct error *error)
{
    struct server *server = &elector->server;
    const struct config *config = server->config;
    struct zkha_options options = {.cluster = key_zkha_cluster(config, &server->key),
                                   .member_id = server->self->id,
                                   .address = server->self->address.text,
                                   .manual = !config->ha.automatic_failover,
                                   .suspect_ms = config->ha.suspect_after_ms,
                                   .challenge_ms = config->ha.challenge_timeout_ms,
                                   .on_state = on_state,
                                   .on_log = log_from_zkha,
                                   .arg = elector};
    struct zkha_error problem;
    server->ha = zkha_open(server->loop, &options, &problem);
    if (!server->ha)
        return error_set(error, "%s: %s", config->path, problem.message);
    server->map = server->model->map = zkha_map_open(server->ha, on_change, server);
    return true;
}

static bool open_services(struct elector *elector, size_t count, struct error *error)
{
    struct server *server = &elector->server;
    while (elector->open_count < count) {
        const struct service *service = elector->services[elector->open_count];
        void *self = service->open ? service->open(server, error) : server;
        if (!self)
            return false;
        elector->selves[elector->open_count++] = self;
        if (service->routes)
            rpc_server_route(server->rpc, service->routes, service->route_count, self);
    }
    return true;
}

static void init_handles(struct elector *elector, uv_loop_t *loop)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    holds_init(&elector->server.holds, loop);
    uv_idle_init(loop, &elector->turn);
    elector->turn.data = elector;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(loop, &elector->signals[i]);
        elector->signals[i].data = elector;
        uv_signal_start(&elector->signals[i], on_signal, numbers[i]);
    }
}

int elector_run(const struct config *config, const struct config_rm *self,
                const struct service *const *services, size_t count)
{
    uv_loop_t *loop = uv_default_loop();
    struct elector elector = {.server = {.loop = loop, .config = config, .self = self},
                              .services = services,
                              .selves = xcalloc(count, sizeof(void *))};
    struct server *server = &elector.server;
    server->model = model_new(config, (struct model_hooks){.launch = agent_order_launch,
                                                           .kill = agent_order_kill,
                                                           .job_changed = on_job_changed,
                                                           .arg = server});
    init_handles(&elector, loop);

    struct error error;
    if (key_load(config->cluster.key_file, &server->key, &error) &&
        listen_for_calls(&elector, &error) && join_election(&elector, &error) &&
        open_services(&elector, count, &error)) {
        log_info("minirmd %s: %s of cluster %s listens on %s", MINIRM_VERSION, self->id,
                 config->cluster.id, self->address.text);
        notify_ready();
    } else {
        stop(&elector, complain(EXIT_USAGE, "%s", error.message));
    }

    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
    model_free(server->model);
    free(elector.selves);
    return elector.exit_status;
}
