/* What the failover client needs of a link beyond link.h. */
#ifndef RM_RPC_LINK_SEND_H
#define RM_RPC_LINK_SEND_H

#include "rm/rpc/buffer.h"
#include "rm/rpc/link.h"

struct link_call;

struct link_request {
    const struct rpc_method *method;
    struct slice body;    /* packed */
    uint64_t deadline_ms; /* from now; may be NEVER */
    bool resend;
    /* Any reply on the link starts the deadline afresh: a call that only proves the peer alive may
     * be queued behind much else. */
    bool proves_life;
};

/* rpc_link_call() for a packed request. The result is valid until `done` runs. */
struct link_call *link_send(struct rpc_link *link, const struct link_request *request,
                            rpc_done_fn *done, void *arg);
/* Its `done` will not run, and its answer is dropped. */
void link_forget(struct rpc_link *link, struct link_call *call);

#endif
