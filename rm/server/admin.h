/* What an operator can ask of one RM. Every change goes through the elector, so none can make two
 * actives or leave a lock behind.
 *
 * These functions do not confirm the lead. While server->active, answer with server_tell().
 */
#ifndef RM_SERVER_ADMIN_H
#define RM_SERVER_ADMIN_H

#include "proto/admin.pb-c.h"
#include "rm/server/server.h"

extern const struct service admin_service;

/* Its strings are valid until the loop next runs. */
Rm__RmStatus admin_status(const struct server *server);

/* `refusal` is NULL on success, and else names cause and remedy. */
typedef void admin_done_fn(struct server *server, struct rpc_call *call, const char *refusal);

/* Each changes this RM's role, unless term `epoch` is over; asking for the role that it has
 * succeeds. `done` runs once, perhaps before they return, and must answer `call`. */
void admin_to_active(struct server *server, uint64_t epoch, struct rpc_call *call,
                     admin_done_fn *done);
void admin_to_standby(struct server *server, uint64_t epoch, struct rpc_call *call,
                      admin_done_fn *done);

#endif
