/* The inside of the server, which five files share:
 *
 *   server.c      listens, and keeps the routes
 *   tiers.c       bounds the connections, calls and memory of each kind of caller
 *   lanes.c       shares out the loop's time
 *   connection.c  reads one connection's frames
 *   call.c        a call, from its frame to its answer
 */
#ifndef RM_RPC_SERVING_H
#define RM_RPC_SERVING_H

#include <bsd/sys/queue.h>

#include "rm/rpc/channel.h"
#include "rm/rpc/frame.h"
#include "rm/rpc/resolver.h"
#include "rm/rpc/server.h"

/* What a caller has proved. Each tier has its own limits, so none can use up another's. */
enum tier_kind {
    TIER_STRANGER,
    TIER_KEY,
    TIER_TOKEN,
    TIER_PLAIN,
    TIER_COUNT
};

/* Each lane has its own share of every turn of the loop. */
enum lane_kind {
    LANE_ADMIN,
    LANE_AGENT,
    LANE_KEY,
    LANE_GUEST,
    LANE_STRANGER,
    LANE_COUNT
};

TAILQ_HEAD(connection_list, connection);

struct tier {
    struct connection_list connections; /* by `since_ms` */
    size_t connection_count;
    size_t max_connections;
    size_t calls; /* unanswered, those of closed connections too */
    size_t memory_bytes;
};

struct lane {
    struct connection_list waiting;
    uint64_t spent_ns; /* in this turn */
};

struct route {
    const struct rpc_route *route;
    void *arg;
};

struct rpc_server {
    const struct rpc_server_options *options;
    size_t references; /* handles and connections */
    int fd;
    uv_poll_t listener;
    uv_timer_t sweeper;
    uv_idle_t turn;
    uint64_t epoch;
    uint64_t quiet_until_ms; /* see server_warn() */
    struct route *routes;
    size_t route_count;
    struct tier tiers[TIER_COUNT];
    struct lane lanes[LANE_COUNT];
};

enum stage {
    STAGE_HANDSHAKE,
    STAGE_PREAMBLE,
    STAGE_CONTEXT,
    STAGE_CALLS
};

struct connection {
    struct rpc_server *server;
    struct channel *channel; /* NULL once closed */
    size_t references;       /* its channel, its calls, and whoever is serving it */
    enum stage stage;
    size_t unwanted_bytes; /* still to come of a frame that was refused */
    char peer[INET6_ADDRSTRLEN + 8];
    char token_id[TOKEN_ID_CHARS + 1];
    char *user;
    void *owner;

    enum tier_kind tier;
    TAILQ_ENTRY(connection) in_tier;
    uint64_t since_ms;   /* it joined the tier or, on a plain port, last sent a frame */
    size_t calls;        /* unanswered */
    size_t held_bytes;   /* of answers that are set and not yet finished */
    size_t memory_bytes; /* as last counted in its tier */

    enum lane_kind lane;
    struct lane *waiting_in; /* NULL: it is not waiting for its share */
    TAILQ_ENTRY(connection) in_lane;
    bool held_back; /* it has too much in flight, and is not read */
};

/* server.c */
void server_release(struct rpc_server *server);
const struct route *server_find_route(const struct rpc_server *server,
                                      const Ipc__MethodHeader *names);
/* Logs at most a line a second, since strangers can cause these. */
void server_warn(const struct connection *connection, const char *what);

/* tiers.c */
void tiers_init(struct rpc_server *server);
bool tier_is_full(const struct rpc_server *server, enum tier_kind kind);
/* For a connection in no tier. In a full tier of the unproven, the oldest makes way. */
void tier_join(struct connection *connection, enum tier_kind kind);
void tier_leave(struct connection *connection);
/* Whether a caller that has just proved itself may stay. */
bool tier_has_room(const struct connection *connection, enum tier_kind kind, struct error *error);
bool tier_takes_call(const struct connection *connection, struct error *error);
void tier_count_memory(struct connection *connection);
/* Close the connections that hold the most while their tier holds too much, and that are too old.
 * The second returns whether any may yet become so. */
void tiers_shed_memory(struct rpc_server *server);
bool tiers_sweep(struct rpc_server *server);

/* lanes.c */
void lanes_init(struct rpc_server *server);
/* Serves the connection now if its lane has time left, else in a later turn. */
void lane_serve(struct connection *connection);
void lane_enqueue(struct connection *connection);
void lane_leave(struct connection *connection);
/* Makes sure of a next turn. */
void lanes_wake(struct rpc_server *server);

/* connection.c */
void connection_open(struct rpc_server *server, int fd, const union endpoint *peer);
/* Handles at least one frame if there is one, and stops once uv_hrtime() passes `until_ns`. */
void connection_serve(struct connection *connection, uint64_t until_ns);
/* Its calls or its buffers have changed. */
void connection_update(struct connection *connection);
void connection_respond(struct connection *connection, Ipc__ResponseHeader *header,
                        struct slice body);
/* Tells the peer and the log why, and closes. */
void connection_refuse(struct connection *connection, const char *why);
void connection_close(struct connection *connection);
void connection_release(struct connection *connection);

/* call.c */
void call_dispatch(struct connection *connection, const struct request_frame *frame);
void call_refuse(struct connection *connection, const struct request_frame *frame, const char *why);

#endif
