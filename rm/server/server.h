/* minirmd: what its parts share, and the rule that they all answer by.
 *
 * Apply now, tell later. A handler changes the model at once, and answers with server_tell() or
 * server_refuse(). The answer leaves after a commit that was sent after the request arrived, and
 * that holds every change made before it. So nothing is told that is not stored, and only an RM
 * that was still the active tells anything. If the term ends first, the caller is sent elsewhere.
 */
#ifndef RM_SERVER_SERVER_H
#define RM_SERVER_SERVER_H

#include <uv.h>
#include <zkha.h>

#include "rm/model/model.h"
#include "rm/rpc/server.h"
#include "rm/server/holds.h"

struct server;

/* A part of the RM, which lives as long as the process. main.c lists them. Every field is optional.
 */
struct service {
    /* Calls of minirm's own port. Their handlers get `self`. */
    const struct rpc_route *routes;
    size_t route_count;
    /* Returns the part's own state, `self`; or NULL, having set `error`. Without `open`, `self` is
     * the server. */
    void *(*open)(struct server *server, struct error *error);
    /* The term is over by now. Frees `self`, at once or as its handles close. */
    void (*close)(void *self);
    /* This RM's term began, or ended. Holds have been ended by then. */
    void (*activate)(void *self);
    void (*deactivate)(void *self);
    /* The election's state changed in any way; after `activate` and `deactivate`. */
    void (*on_state)(void *self, const struct zkha_state *state);
    /* While active, near the end of a turn of the loop in which server_wake() was called or the
     * model changed. Returns true if it has more to do in the next turn. */
    bool (*advance)(void *self);
};

/* rpc_route.flags. With none, a call needs the cluster key, and the active. */
enum {
    ROUTE_ANY_RM = 1,       /* a standby takes it too */
    ROUTE_READ_TOKEN = 2,   /* any valid token will do */
    ROUTE_SUBMIT_TOKEN = 4, /* a submit token will do */
    ROUTE_UNMETERED = 8,    /* taken even while too much waits for ZooKeeper */
    ROUTE_STALE_TOKEN = 16, /* any token that was made with the cluster key will do */
};

struct server {
    uv_loop_t *loop;
    const struct config *config;
    const struct config_rm *self;
    struct secret key;

    struct zkha *ha;
    struct zkha_map *map;
    struct model *model;
    struct rpc_server *rpc;
    struct holds holds;

    bool active;
    uint64_t epoch;         /* the newest seen */
    uint64_t activated_ms;  /* on the loop's clock */
    uint64_t stored_job_id; /* the highest that is known to be stored */
    uint64_t resent_job_id; /* no job above it was made by a resend */
    size_t untold_bytes;    /* of answers that wait for a commit */
};

/* The `self` of another part. It must come earlier in main.c's list to be used in `open`. */
void *server_service(const struct server *server, const struct service *service);

/* Asks for a call of each part's `advance`. */
void server_wake(struct server *server);

/* Whether the call may go to its handler; if not, it has been answered. This is the `admit` of
 * minirm's own port. A plain port checks permission itself, and then calls server_admit_active().
 */
bool server_admit(void *server, struct rpc_call *call, const struct rpc_route *route);
bool server_admit_active(struct server *server, struct rpc_call *call);
/* The token of an admitted call, or NULL if the caller has the cluster key. */
const Rm__Token *server_caller_token(struct server *server, const struct rpc_call *call);

/* Answers as the active. Both copy what they are given. */
void server_tell(struct server *server, struct rpc_call *call, const void *reply);
__attribute__((format(printf, 4, 5))) void server_refuse(struct server *server,
                                                         struct rpc_call *call, enum rpc_code code,
                                                         const char *format, ...);
/* The job, or NULL after refusing the call. With `own`, a token's holder must have submitted it. */
struct job *server_find_job(struct server *server, struct rpc_call *call, uint64_t id, bool own);
/* The same for many, of which a call may name MAX_CALL_IDS. */
bool server_find_jobs(struct server *server, struct rpc_call *call, const uint64_t *ids,
                      size_t count, bool own);
bool server_caller_owns(struct server *server, const struct rpc_call *call, const struct job *job);
/* Sends the caller to another RM, at once. */
void server_redirect(const struct server *server, struct rpc_call *call);

/* The term is so young that an agent may not have found this active yet. */
bool server_awaits_agents(const struct server *server);

#endif
