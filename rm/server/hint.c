/* Tells clients which RM is active, the moment it changes. */
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/rpc/methods.h"
#include "rm/server/services.h"

struct watch {
    struct hold hold;
    struct server *server;
    struct rpc_call *call;
    bool active; /* as the caller knows it */
    uint64_t epoch;
};

static void send_hint(struct server *server, struct rpc_call *call)
{
    Rm__ActiveHint hint = RM__ACTIVE_HINT__INIT;
    hint.rm_id = server->self->id;
    hint.active = server->active;
    hint.epoch = server->epoch;
    hint.store_id = zkha_map_stats(server->map).store_id;
    hint.last_job_id = server->stored_job_id;
    if (!*rpc_call_token_id(call) || server_caller_token(server, call))
        hint.problem = (char *)zkha_state(server->ha)->problem;
    rpc_reply(call, &hint);
}

static bool is_news(const struct server *server, bool active, uint64_t epoch)
{
    return active != server->active || epoch != server->epoch;
}

static void resume(struct hold *hold, bool last)
{
    struct watch *watch = CONTAINER_OF(hold, struct watch, hold);
    struct server *server = watch->server;
    if (!last && !holds_passed(&server->holds, hold->deadline_ms) &&
        !is_news(server, watch->active, watch->epoch)) {
        hold_start(&server->holds, hold, TOPIC_ELECTION, hold->deadline_ms);
        return;
    }
    send_hint(server, watch->call);
    free(watch);
}

static void on_watch_active(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__WatchActiveRequest *request = message;
    if (!request->known || is_news(server, request->active, request->epoch)) {
        send_hint(server, call);
        return;
    }
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){.hold = {.resume = resume, .bytes = sizeof *watch},
                            .server = server,
                            .call = call,
                            .active = request->active,
                            .epoch = request->epoch};
    hold_start(&server->holds, &watch->hold, TOPIC_ELECTION,
               holds_deadline(&server->holds, request->hold_ms));
}

/* A change of role ends every hold. This is for a standby that sees another RM win. The winner
 * itself stays quiet until it serves: with thousands of callers, each round costs milliseconds. */
static void on_state(void *arg, const struct zkha_state *state)
{
    struct server *server = arg;
    if (state->role == ZKHA_STANDBY) {
        holds_wake(&server->holds, TOPIC_ELECTION);
        holds_resume_due(&server->holds);
    }
}

/* A stale token must reach the active, to be told there what is wrong with it. */
static const struct rpc_route routes[] = {
    {&rpc_watch_active, on_watch_active, ROUTE_ANY_RM | ROUTE_STALE_TOKEN | ROUTE_UNMETERED},
};

const struct service hint_service = {routes, COUNT_OF(routes), .on_state = on_state};
