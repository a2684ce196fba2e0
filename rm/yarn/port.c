/* The port, who may call what on it, and which Java exception a refusal becomes. */
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/yarn/listing.h"
#include "rm/yarn/yarn.h"

static const char client_protocol[] = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
static const char ha_protocol[] = "org.apache.hadoop.ha.HAServiceProtocol";

/* A route's flags are the rights of which any will do. Whoever may change things may read them. */
enum {
    READ = YARN_ALLOW_READ | YARN_ALLOW_SUBMIT | YARN_ALLOW_ADMIN,
    SUBMIT = YARN_ALLOW_SUBMIT,
    KILL = YARN_ALLOW_SUBMIT | YARN_ALLOW_ADMIN,
    ADMIN = YARN_ALLOW_ADMIN,
};

#define METHOD(protocol, name, request, reply)                                                     \
    &(const struct rpc_method)                                                                     \
    {                                                                                              \
        protocol##_protocol, name, &yarn__##request##__descriptor, &yarn__##reply##__descriptor    \
    }

static const struct rpc_route routes[] = {
    {METHOD(client, "getNewApplication", empty, new_application_reply), yarn_new_application,
     SUBMIT},
    {METHOD(client, "submitApplication", submit_request, empty), yarn_submit, SUBMIT},
    {METHOD(client, "forceKillApplication", kill_request, kill_reply), yarn_kill, KILL},
    {METHOD(client, "getApplicationReport", report_request, report_reply), yarn_report, READ},
    {METHOD(client, "getApplications", list_request, list_reply), yarn_list, READ},
    {METHOD(client, "getQueueInfo", queue_request, queue_reply), yarn_queue, READ},
    {METHOD(client, "getClusterNodes", nodes_request, nodes_reply), yarn_nodes, READ},
    {METHOD(client, "getClusterMetrics", empty, metrics_reply), yarn_metrics, READ},
    {METHOD(client, "getResourceTypeInfo", empty, resource_types_reply), yarn_resource_types, READ},
    {METHOD(ha, "getServiceStatus", empty, service_status), yarn_service_status, READ},
    {METHOD(ha, "monitorHealth", empty, empty), yarn_monitor_health, READ},
    {METHOD(ha, "transitionToActive", empty, empty), yarn_to_active, ADMIN},
    {METHOD(ha, "transitionToStandby", empty, empty), yarn_to_standby, ADMIN},
};

static const char *missing_right(unsigned rights)
{
    if (rights & YARN_ALLOW_READ)
        return "read";
    return rights & YARN_ALLOW_SUBMIT ? "submit" : "admin";
}

static bool admit(void *arg, struct rpc_call *call, const struct rpc_route *route)
{
    struct server *server = ((struct adaptor *)arg)->server;
    if (!(server->config->yarn.allow & route->flags)) {
        rpc_fail(call, RPC_DENIED,
                 "minirm does not allow %s on this port, which checks nobody's identity; use the "
                 "minirm command, or add `%s` to yarn.allow if all who reach the port are trusted",
                 route->method->name, missing_right(route->flags));
        return false;
    }
    return route->method->protocol == ha_protocol || server_admit_active(server, call);
}

/* The class decides what the client does next. It gives up on a YarnException, but takes most other
 * classes for a reason to try the next RM, for a quarter of an hour. A RetriableException is
 * retried only once, so a busy RM passes for a standby. */
static const char *exception_class(const struct rpc_method *method, enum rpc_code code)
{
    if (code == RPC_STANDBY || code == RPC_BUSY)
        return "org.apache.hadoop.ipc.StandbyException";
    if (code == RPC_NOT_FOUND)
        return "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException";
    if (!method || method->protocol != ha_protocol)
        return "org.apache.hadoop.yarn.exceptions.YarnException";
    if (code == RPC_DENIED)
        return "org.apache.hadoop.security.AccessControlException";
    return code == RPC_FAILED ? "org.apache.hadoop.ha.HealthCheckFailedException"
                              : "org.apache.hadoop.ha.ServiceFailedException";
}

static bool open_port(struct adaptor *adaptor, struct error *error)
{
    struct server *server = adaptor->server;
    adaptor->options = (struct rpc_server_options){
        .address = &server->self->yarn,
        .admit = admit,
        .exception_class = exception_class,
        .no_route_remedy = "it runs an application's command as one task, and has no "
                           "ApplicationMasters, containers, reservations, labels or Hadoop tokens",
        .arg = adaptor,
    };
    adaptor->port = rpc_server_open(server->loop, &adaptor->options, error);
    if (!adaptor->port)
        return error_wrap(error, "rm.%s.yarn", server->self->id);
    rpc_server_route(adaptor->port, routes, COUNT_OF(routes), adaptor);
    log_info("serves Hadoop clients on %s", server->self->yarn.text);
    if (server->config->yarn.allow & YARN_ALLOW_SUBMIT)
        log_warning("anyone who can reach %s can run commands on the nodes (yarn.allow)",
                    server->self->yarn.text);
    return true;
}

static void *adaptor_open(struct server *server, struct error *error)
{
    struct adaptor *adaptor = xcalloc(1, sizeof *adaptor);
    adaptor->server = server;
    TAILQ_INIT(&adaptor->listings);
    if (!server->self->yarn.text || open_port(adaptor, error))
        return adaptor;
    free(adaptor);
    return NULL;
}

static void adaptor_close(void *self)
{
    struct adaptor *adaptor = self;
    if (adaptor->port)
        rpc_server_close(adaptor->port);
    free(adaptor);
}

const struct service yarn_service = {
    .open = adaptor_open,
    .close = adaptor_close,
    .deactivate = listings_abandon,
    .advance = listings_advance,
};
