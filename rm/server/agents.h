/* Agents' sessions with the active. proto/node.proto has the protocol. */
#ifndef RM_SERVER_AGENTS_H
#define RM_SERVER_AGENTS_H

#include "rm/server/orders.h"
#include "rm/server/server.h"

/* It lives as long as its connection, and has a session while `node` is set. node->agent is the
 * way back. */
struct agent {
    struct agents *agents;
    struct node *node;
    uint64_t session;

    struct orders orders;
    TAILQ_ENTRY(agent) with_orders;
    bool has_news; /* it is in that list */

    struct rpc_call *poll;
    struct hold hold;
    bool poll_wants_lease;
    uint64_t unpolled_ms; /* how long it has been without a poll; liveness.c counts */

    uint64_t rival;      /* the incarnation of another agent that wants this one's name */
    bool outlived_rival; /* it has been heard from since the rival first asked */
};

extern const struct service agents_service;

/* The agent in session on the call's connection, or NULL after failing the call. */
struct agent *agent_of_call(struct rpc_call *call, uint64_t session);
void agent_end_session(struct agent *agent);

/* For the model's hooks and the port's. */
void agent_order_launch(void *agent, const Rm__TaskId *id);
void agent_order_kill(void *agent, const Rm__TaskId *id);
void agent_disconnected(void *owner);

void agent_order_read(struct agent *agent, const Rm__Read *read);

#endif
