/* HAServiceProtocol, as `yarn rmadmin` speaks it. Stock YARN refuses an operator's transition under
 * automatic failover, because there it bypasses the elector. Here none does, so each is taken. */
#include "rm/server/admin.h"
#include "rm/yarn/handlers.h"

static const Yarn__Empty empty = YARN__EMPTY__INIT;

/* An RM says "active" only once a commit has confirmed it. */
static void answer(struct server *server, struct rpc_call *call, bool as_active, const void *reply)
{
    if (as_active)
        server_tell(server, call, reply);
    else
        rpc_reply(call, reply);
}

void yarn_service_status(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct server *server = ((struct adaptor *)arg)->server;
    Rm__RmStatus own = admin_status(server);
    bool active = own.active && zkha_is_responsive(server->ha);
    Yarn__ServiceStatus status = YARN__SERVICE_STATUS__INIT;
    status.state =
        active ? YARN__SERVICE_STATUS__STATE__ACTIVE : YARN__SERVICE_STATUS__STATE__STANDBY;
    status.ready = active || own.fit;
    if (!status.ready)
        status.not_ready_reason = *own.problem ? own.problem : "it is still catching up";
    answer(server, call, active, &status);
}

void yarn_monitor_health(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    Rm__RmStatus own = admin_status(((struct adaptor *)arg)->server);
    if (*own.problem)
        rpc_fail(call, RPC_FAILED, "%s is unhealthy: %s", own.rm_id, own.problem);
    else
        rpc_reply(call, &empty);
}

static void on_transition(struct server *server, struct rpc_call *call, const char *refusal)
{
    if (refusal)
        rpc_fail(call, RPC_CONFLICT, "%s cannot change its role: %s", server->self->id, refusal);
    else
        answer(server, call, server->active && zkha_is_responsive(server->ha), &empty);
}

/* Hadoop's request names no epoch, so it is about the present one. */
void yarn_to_active(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct server *server = ((struct adaptor *)arg)->server;
    admin_to_active(server, server->epoch, call, on_transition);
}

void yarn_to_standby(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct server *server = ((struct adaptor *)arg)->server;
    admin_to_standby(server, server->epoch, call, on_transition);
}
