/* The serving end: Hadoop's IPC framing, inside TLS or, for Hadoop's own clients, plain.
 *
 * Connections, frames, calls in flight and handshake time are bounded, and each connection gets a
 * bounded share of a turn of the loop. Replies made in one turn leave in one write.
 */
#ifndef RM_RPC_SERVER_H
#define RM_RPC_SERVER_H

#include <uv.h>

#include "rm/config/key.h"
#include "rm/rpc/rpc.h"

struct rpc_server;
struct rpc_call;

/* `request` is valid until the handler returns. The call is the handler's until it is answered,
 * which must happen exactly once, now or later, even if its connection has closed. */
typedef void rpc_handler_fn(void *arg, struct rpc_call *call, const void *request);

struct rpc_route {
    const struct rpc_method *method;
    rpc_handler_fn *handler;
    unsigned flags; /* the owner's; see `admit` */
};

struct rpc_server_options {
    const struct address *address;
    const struct secret *key; /* NULL: plain, with no authentication */
    /* Optional. Runs before each handler. It returns false if it has answered the call itself. */
    bool (*admit)(void *arg, struct rpc_call *call, const struct rpc_route *route);
    /* Optional. A connection that was given an owner has closed. Never runs inside a function of
     * this header, but for rpc_server_close(). */
    void (*on_disconnect)(void *arg, void *owner);
    /* Optional. The Java class that Hadoop's clients get for an error. `method` is NULL for a call
     * that has no route. */
    const char *(*exception_class)(const struct rpc_method *method, enum rpc_code code);
    /* Optional. Ends the error for a call that has no route. */
    const char *no_route_remedy;
    void *arg;
};

/* A socket that listens and does not block, or -1. */
int rpc_listen(const struct address *address, struct error *error);

/* Listens, and raises the soft limit on open files, from which the limits on connections follow.
 * The options must last until it is closed. */
struct rpc_server *rpc_server_open(uv_loop_t *loop, const struct rpc_server_options *options,
                                   struct error *error);
/* `routes` must outlive the server. Their handlers get `arg`. */
void rpc_server_route(struct rpc_server *server, const struct rpc_route *routes, size_t count,
                      void *arg);
/* Stamped on each reply from now on. */
void rpc_server_set_epoch(struct rpc_server *server, uint64_t epoch);
/* Writes what it can of the replies made, and closes. Calls may still be answered, to no effect. */
void rpc_server_close(struct rpc_server *server);

/* Answering takes two steps, so that an answer can be made now and leave after a commit. A later
 * rpc_set_*() replaces an earlier one. Both return the bytes that the call now holds. */
size_t rpc_set_reply(struct rpc_call *call, const void *reply);
__attribute__((format(printf, 3, 4))) size_t
rpc_set_error(struct rpc_call *call, enum rpc_code code, const char *format, ...);
/* Sends the answer that was set, and frees the call. */
void rpc_finish(struct rpc_call *call);

/* Both steps at once. */
void rpc_reply(struct rpc_call *call, const void *reply);
__attribute__((format(printf, 3, 4))) void rpc_fail(struct rpc_call *call, enum rpc_code code,
                                                    const char *format, ...);

/* The token that the caller proved to hold; "" for the cluster key, NULL on a plain port. */
const char *rpc_call_token_id(const struct rpc_call *call);
/* On a plain port, the user that the caller claims to be; else "". */
const char *rpc_call_user(const struct rpc_call *call);
/* The caller has sent this call before, to this RM or another. */
bool rpc_call_is_resend(const struct rpc_call *call);
/* Its connection has closed, so nobody will hear the answer. */
bool rpc_call_is_abandoned(const struct rpc_call *call);

/* One pointer for the call's connection, NULL at first, which on_disconnect gets back. */
void rpc_call_set_owner(struct rpc_call *call, void *owner);
void *rpc_call_owner(const struct rpc_call *call);

#endif
