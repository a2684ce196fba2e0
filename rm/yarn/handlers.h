/* The calls of Hadoop's protocols. port.c routes them; each handler gets the adaptor. */
#ifndef RM_YARN_HANDLERS_H
#define RM_YARN_HANDLERS_H

#include "rm/server/server.h"
#include "rm/yarn/application.h"

struct adaptor {
    struct server *server;
    struct rpc_server_options options;
    struct rpc_server *port; /* NULL: it is off */
    uint64_t ids_issued;
    TAILQ_HEAD(, listing) listings;
    size_t listing_count;
};

/* submit.c */
rpc_handler_fn yarn_new_application, yarn_submit, yarn_kill;
/* query.c */
rpc_handler_fn yarn_report, yarn_list, yarn_queue;
/* The job, or NULL after refusing the call. */
struct job *yarn_find_job(struct server *server, struct rpc_call *call,
                          const Yarn__ApplicationId *id);
/* cluster.c */
rpc_handler_fn yarn_nodes, yarn_metrics, yarn_resource_types;
/* ha.c */
rpc_handler_fn yarn_service_status, yarn_monitor_health, yarn_to_active, yarn_to_standby;

#endif
