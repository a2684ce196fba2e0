/* What passes between the model's clients (client.c) and its servers (ensemble.c). */
#ifndef SIM_PROTOCOL_H
#define SIM_PROTOCOL_H

#include "tests/sim/world/process.h"
#include "tests/sim/zookeeper/tree.h"

struct watch {
    TAILQ_ENTRY(watch) link;
    struct znode *znode;
    moment since;
    bool known; /* to the client, which will set it again on its next connection */
    bool fired; /* on the present connection */
};

struct session {
    struct process *process;
    int machine;
    struct caller caller;
    uint64_t timeout_us;
    TAILQ_HEAD(, watch) watches;

    /* The client's. */
    struct zk_session_options options;
    struct zk_connection *connection; /* NULL between attempts */
    bool established;                 /* once */
    bool connected;
    bool told_connected; /* as its loop knows it */
    bool closed;
    moment seen;
    uint64_t heard_us;
    struct event heartbeat, redial;
    STAILQ_HEAD(, request) requests; /* unanswered, oldest first */

    /* The ensemble's. */
    LIST_ENTRY(session) link;
    struct zk_connection *attached;
    bool expired;
    struct event expiry;
};

struct zk_connection {
    struct session *session;
    int server;
    struct pipe up, down;
    STAILQ_HEAD(, request) queue; /* at the server */
};

struct request {
    STAILQ_ENTRY(request) at_client, at_server;
    struct session *session;
    struct zk_connection *connection;
    struct zk_request what;
    zk_reply_fn *done;
    void *arg;
    uint64_t tag;

    bool decided; /* a write, by the leader */
    moment as_of;
    struct watch *watch;
    struct zk_reply reply;
    bool answered; /* by `reply`, or else by a lost connection */
    bool lost;
};

struct notification {
    struct zk_connection *connection;
    struct watch *watch;
};

/* Arriving at a server. */
void server_on_hello(void *arg);   /* a connection */
void server_on_request(void *arg); /* a request */
void server_on_goodbye(void *arg); /* a connection */
void server_on_heartbeat(struct zk_connection *connection);

/* Arriving at a client. */
void client_on_welcome(void *arg);      /* a connection */
void client_on_expired(void *arg);      /* a connection */
void client_on_hangup(void *arg);       /* a connection */
void client_on_reply(void *arg);        /* a request */
void client_on_notification(void *arg); /* a notification */

static inline bool is_write(const struct zk_request *request)
{
    return request->kind == ZK_MULTI || request->kind == ZK_SET_ACL;
}

#endif
