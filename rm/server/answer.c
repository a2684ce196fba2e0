/* Who may call, and when the answer leaves. server.h has the rule. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/server/server.h"

/* What an RM keeps for callers is bounded, however long ZooKeeper is away. */
enum {
    MAX_QUEUED_BYTES = 8 << 20, /* of changes: about 16 batches */
    MAX_HELD_BYTES = 128 << 20, /* of answers, and of calls that wait for an event */
    CALL_OVERHEAD_BYTES = 256,
};

struct answer {
    struct server *server;
    struct rpc_call *call;
    size_t bytes;
    uint64_t last_job_id;
};

static void set_redirect(const struct server *server, struct rpc_call *call)
{
    rpc_set_error(call, RPC_STANDBY, "%s is not the active", server->self->id);
}

void server_redirect(const struct server *server, struct rpc_call *call)
{
    set_redirect(server, call);
    rpc_finish(call);
}

static void on_stored(void *arg, enum zkha_status status)
{
    struct answer *answer = arg;
    struct server *server = answer->server;
    if (status == ZKHA_OK)
        server->stored_job_id = answer->last_job_id;
    else
        set_redirect(server, answer->call);
    rpc_finish(answer->call);
    server->untold_bytes -= answer->bytes;
    free(answer);
}

static void finish_when_stored(struct server *server, struct rpc_call *call, size_t bytes)
{
    struct answer *answer = xmalloc(sizeof *answer);
    *answer = (struct answer){server, call, bytes + CALL_OVERHEAD_BYTES,
                              server->model->counters.last_job_id};
    server->untold_bytes += answer->bytes;
    if (!server->active || zkha_commit(server->map, NULL, 0, on_stored, answer) != ZKHA_OK)
        on_stored(answer, ZKHA_DEPOSED);
}

void server_tell(struct server *server, struct rpc_call *call, const void *reply)
{
    finish_when_stored(server, call, rpc_set_reply(call, reply));
}

void server_refuse(struct server *server, struct rpc_call *call, enum rpc_code code,
                   const char *format, ...)
{
    struct error error;
    va_list args;
    va_start(args, format);
    vsnprintf(error.message, sizeof error.message, format, args);
    va_end(args);
    finish_when_stored(server, call, rpc_set_error(call, code, "%s", error.message));
}

/* The library's role changes at once, and on_state follows later in the same turn of the loop. */
static bool is_serving(const struct server *server)
{
    return server->active && zkha_state(server->ha)->role == ZKHA_ACTIVE;
}

/* Callers without the key stop at half, so that they cannot shut its holders out. */
static bool admit_within_bounds(struct server *server, struct rpc_call *call)
{
    const char *token_id = rpc_call_token_id(call);
    size_t divisor = token_id && !*token_id ? 1 : 2;
    if (server->untold_bytes + server->holds.bytes < MAX_HELD_BYTES / divisor &&
        zkha_map_stats(server->map).queued_bytes < MAX_QUEUED_BYTES / divisor)
        return true;
    rpc_fail(call, RPC_BUSY, "%s is at its limit of calls that wait for ZooKeeper or for a job",
             server->self->id);
    return false;
}

static bool admit_if_serving(struct server *server, struct rpc_call *call)
{
    if (is_serving(server))
        return true;
    server_redirect(server, call);
    return false;
}

bool server_admit_active(struct server *server, struct rpc_call *call)
{
    return admit_if_serving(server, call) && admit_within_bounds(server, call);
}

const Rm__Token *server_caller_token(struct server *server, const struct rpc_call *call)
{
    const char *id = rpc_call_token_id(call);
    return id && *id ? model_token(server->model, id) : NULL;
}

/* Returns NULL if the caller's token allows the call. */
static const char *token_objection(struct server *server, const struct rpc_call *call,
                                   unsigned flags)
{
    const Rm__Token *token = server_caller_token(server, call);
    if (!token)
        return "this token was revoked, or is not of this cluster; ask for a new one";
    if (token->expires_ms <= wall_clock_ms())
        return "this token has expired; ask for `minirm token renew`, or for a new one";
    if (flags & ROUTE_READ_TOKEN)
        return NULL;
    if (!(flags & ROUTE_SUBMIT_TOKEN))
        return "this needs the cluster key, and a token will not do; unset MINIRM_TOKEN";
    return token->role == RM__TOKEN__ROLE__SUBMIT
               ? NULL
               : "this token may only read; ask for one with the role `submit`";
}

static bool admit_token(struct server *server, struct rpc_call *call, unsigned flags)
{
    const char *objection = token_objection(server, call, flags);
    if (!objection)
        return true;
    /* Only the active can be sure that a token does not exist: a standby may lag. */
    if (is_serving(server))
        server_refuse(server, call, RPC_DENIED, "%s", objection);
    else
        rpc_fail(call, RPC_DENIED, "%s", objection);
    return false;
}

bool server_admit(void *arg, struct rpc_call *call, const struct rpc_route *route)
{
    struct server *server = arg;
    unsigned flags = route->flags;
    bool by_token = *rpc_call_token_id(call) != '\0';
    if (!(flags & ROUTE_ANY_RM) && !admit_if_serving(server, call))
        return false;
    if ((by_token || !(flags & ROUTE_UNMETERED)) && !admit_within_bounds(server, call))
        return false;
    return !by_token || (flags & ROUTE_STALE_TOKEN) || admit_token(server, call, flags);
}

bool server_caller_owns(struct server *server, const struct rpc_call *call, const struct job *job)
{
    const char *id = rpc_call_token_id(call);
    if (!id || !*id)
        return true;
    /* A held call can outlast its token. */
    const Rm__Token *token = model_token(server->model, id);
    return token && job->by_token && strcmp(job->user, token->user) == 0;
}

struct job *server_find_job(struct server *server, struct rpc_call *call, uint64_t id, bool own)
{
    struct job *job = model_job(server->model, id);
    if (!job && id > 0 && id <= server->model->counters.highest_dropped_id)
        server_refuse(server, call, RPC_NOT_FOUND,
                      "there is no job %" PRIu64 " any more: only the last %" PRIu32
                      " finished jobs are kept (jobs.keep-finished), up to %s (jobs.max-size)",
                      id, server->model->keep_finished, format_size(server->model->max_bytes).text);
    else if (!job)
        server_refuse(server, call, RPC_NOT_FOUND, "there is no job %" PRIu64 "; see `minirm list`",
                      id);
    else if (own && !server_caller_owns(server, call, job))
        server_refuse(server, call, RPC_DENIED,
                      "job %" PRIu64 " is not yours; a token reaches only its user's jobs", id);
    else
        return job;
    return NULL;
}

bool server_find_jobs(struct server *server, struct rpc_call *call, const uint64_t *ids,
                      size_t count, bool own)
{
    if (count > MAX_CALL_IDS) {
        server_refuse(server, call, RPC_INVALID, "the limit is %d job ids a call", MAX_CALL_IDS);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!server_find_job(server, call, ids[i], own))
            return false;
    return true;
}

bool server_awaits_agents(const struct server *server)
{
    return uv_now(server->loop) - server->activated_ms <
           MIN(2000, server->config->node.lost_after_ms);
}
