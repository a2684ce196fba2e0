/* A connection to one RM, which remakes itself: at once after a break, then with a backoff. */
#ifndef RM_RPC_LINK_H
#define RM_RPC_LINK_H

#include <uv.h>

#include "rm/config/key.h"
#include "rm/rpc/rpc.h"

struct rpc_link;

/* RPC_OK: connected. Else a connection broke or an attempt failed: RPC_REFUSED, RPC_BROKEN or
 * RPC_WRONG_KEY. */
typedef void rpc_link_fn(void *arg, enum rpc_code code, const char *message);

/* `address` must outlive the link. `on_change` may be NULL. */
struct rpc_link *rpc_link_open(uv_loop_t *loop, const struct address *address,
                               const struct credential *credential, rpc_link_fn *on_change,
                               void *arg);
/* Calls in flight end with RPC_CANCELLED before this returns. Safe in any callback. */
void rpc_link_close(struct rpc_link *link);

/* There is reason to think that the RM is back: if the link is backing off, it tries now. */
void rpc_link_hurry(struct rpc_link *link);

/* Sends once: now, or when the next attempt to connect succeeds. Fails if that attempt does, or
 * the connection breaks. `deadline_ms` counts from now. A call that was sent and passes it also
 * drops the connection, as silent. */
void rpc_link_call(struct rpc_link *link, const struct rpc_method *method, const void *request,
                   uint64_t deadline_ms, rpc_done_fn *done, void *arg);

#endif
