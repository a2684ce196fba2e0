/* The agent's session with the active.
 *
 * It registers with each new active whose epoch it may obey, and again whenever a call fails. What
 * it then says it holds tells the RM which orders were missed, so no call is ever sent again.
 */
#ifndef RM_NODE_SESSION_H
#define RM_NODE_SESSION_H

#include "rm/node/tasks.h"
#include "rm/rpc/client.h"

struct session_hooks {
    /* Fills in what the node is and has. Its strings must last until the hook's caller returns. */
    void (*describe)(void *arg, Rm__RegisterRequest *request);
    /* `sent_ms` is when the call that opened it was sent, on the boot clock. */
    void (*on_open)(void *arg, uint64_t sent_ms);
    /* No call of the session is answered after this. */
    void (*on_close)(void *arg);
    /* The cluster turned this agent away before it ever had a session. */
    void (*on_refused)(void *arg, const char *message);
    void *arg;
};

struct session {
    bool open;
    /* While it is open. */
    uint64_t id;
    uint64_t store_id;
    uint64_t lost_after_ms;
    uint32_t hold_ms;

    struct session_hooks hooks;
    struct tasks *tasks;
    struct rpc_client *client;
    uv_timer_t retry_timer;
    uint64_t retry_ms;
    uint64_t generation; /* answers to the calls of an earlier one are dropped */
    bool was_open;
    struct error logged;
};

/* Runs only if the call succeeded and the session is still open. */
typedef void session_reply_fn(void *arg, const void *reply, uint64_t sent_ms);

void session_start(struct session *session, uv_loop_t *loop, const struct config *config,
                   struct credential credential, struct tasks *tasks, struct session_hooks hooks);
void session_stop(struct session *session);

/* The session must be open. */
void session_call(struct session *session, const struct rpc_method *method, const void *request,
                  session_reply_fn *on_reply, void *arg);

#endif
