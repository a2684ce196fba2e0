/* The failover client. It keeps a link to every RM, learns of a new active as it happens, and sends
 * its unanswered calls there, in their first order. It takes no answer from an older epoch after
 * it has seen a newer one.
 */
#ifndef RM_RPC_CLIENT_H
#define RM_RPC_CLIENT_H

#include <uv.h>

#include "proto/client.pb-c.h"
#include "rm/config/key.h"
#include "rm/rpc/rpc.h"

struct rpc_client;

struct rpc_client_options {
    const struct config *config; /* must outlive the client */
    struct credential credential;
    uint32_t watch_hold_ms; /* how often an idle link is proved alive; 0: a default for commands */
    /* Optional. The client has a new active, or a new connection to it; NULL: it has none. */
    void (*on_active)(void *arg, const Rm__ActiveHint *active);
    /* Optional, for a daemon's log. An RM cannot be reached, or for another reason than before. */
    void (*on_trouble)(void *arg, const char *rm_id, enum rpc_code code, const char *message);
    void *arg;
};

struct rpc_call_options {
    /* Fail with RPC_NO_ACTIVE if there is no answer within this long, beyond hold_ms. The message
     * says what each RM's trouble is. 0: sit out any outage. */
    uint64_t patience_ms;
    uint64_t hold_ms; /* how long the server may rightly hold the call */
    /* Go only to the present active, on the present connection, and fail rather than resend. */
    bool once;
};

struct rpc_client *rpc_client_open(uv_loop_t *loop, const struct rpc_client_options *options);
/* Calls in flight end with RPC_CANCELLED before this returns. Safe in any callback. */
void rpc_client_close(struct rpc_client *client);

/* NULL if there is none. */
const Rm__ActiveHint *rpc_client_active(const struct rpc_client *client);

/* Copies the request. Unless `once`, it never ends with RPC_STANDBY, RPC_BUSY or a lost
 * connection. If the request has a `floor` field, the client fills it when it first sends. */
void rpc_client_call(struct rpc_client *client, const struct rpc_method *method,
                     const void *request, struct rpc_call_options options, rpc_done_fn *done,
                     void *arg);

#endif
