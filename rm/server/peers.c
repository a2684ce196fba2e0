#include "rm/server/peers.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/rpc/link.h"
#include "rm/rpc/methods.h"
#include "rm/server/admin.h"
#include "rm/server/health.h"

enum {
    PINGS_PER_SUSPICION = 4,
    /* A ping this many times overdue costs its connection, and a fit peer its standing. */
    SUSPICIONS_PER_DEADLINE = 10,
    CENSUS_MS = 500, /* every peer is pinged this often, for peers_status() */
};

struct peer {
    struct server *server;
    const struct config_rm *rm;
    struct rpc_link *link;
    bool connected;
    bool pinging;
    bool complained;       /* of its id or key, since it last answered as itself */
    uint64_t pinged_epoch; /* the term that it held when the last ping left; 0: none */
    uint64_t spoke_epoch;  /* the term that it held when it last answered */
    uint64_t fit_until_ms;

    Rm__RmStatus status; /* from its last answer */
    struct error problem;
    int64_t batches_ahead; /* of this RM, then */
    uint64_t heard_ms;
};

struct peers {
    struct server *server;
    uv_timer_t pace;
    uint64_t census_ms;
    size_t count;
    struct peer peers[MAX_RMS];
};

static uint64_t deadline_ms(const struct server *server)
{
    return SUSPICIONS_PER_DEADLINE * server->config->ha.suspect_after_ms;
}

static struct peer *find_peer(struct peers *peers, const char *id)
{
    for (size_t i = 0; i < peers->count; i++)
        if (strcasecmp(peers->peers[i].rm->id, id) == 0)
            return &peers->peers[i];
    return NULL;
}

/* The term that the peer holds, as far as this RM knows; 0 if none. */
static uint64_t term_of(const struct peer *peer)
{
    const struct zkha_state *state = zkha_state(peer->server->ha);
    return strcasecmp(state->leader, peer->rm->id) == 0 ? state->epoch : 0;
}

/* ---- Asking --------------------------------------------------------------------------------- */

static bool answers_as_itself(struct peer *peer, const Rm__PingReply *reply)
{
    bool itself = strcasecmp(reply->rm_id, peer->rm->id) == 0;
    if (!itself && !peer->complained)
        log_error("%s should be %s, but the RM there calls itself %s; give every RM the same "
                  "configuration and its own --id",
                  peer->rm->address.text, peer->rm->id, reply->rm_id);
    peer->complained = !itself;
    return itself;
}

static void weigh_reply(struct peer *peer, const Rm__PingReply *reply)
{
    struct zkha *ha = peer->server->ha;
    peer->spoke_epoch = peer->pinged_epoch;
    if (!reply->responsive)
        return;
    zkha_peer_alive(ha, reply->epoch);
    /* A sick active does not resign, as its successor might fall sick in that moment and leave the
     * cluster with neither. It serves until a standby has replaced it. */
    if (reply->unhealthy)
        zkha_peer_unhealthy(ha, reply->epoch);
}

static void note_status(struct peer *peer, const Rm__RmStatus *status)
{
    error_set(&peer->problem, "%s", status->problem);
    peer->status = *status;
    peer->status.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&rm__rm_status__descriptor);
    peer->status.rm_id = peer->rm->id;
    peer->status.problem = peer->problem.message;
    peer->batches_ahead =
        (int64_t)(status->next_batch - zkha_map_stats(peer->server->map).next_batch);
    peer->heard_ms = uv_now(peer->server->loop);
}

static void ping(struct peer *peer);

static void on_ping_done(void *arg, const struct rpc_result *result)
{
    struct peer *peer = arg;
    peer->pinging = false;
    /* A connection that this RM gave up on says nothing about the process at its far end. */
    if (result->code == RPC_TIMEOUT)
        peer->spoke_epoch = 0;
    if (result->code != RPC_OK || !answers_as_itself(peer, result->reply))
        return;
    const Rm__PingReply *reply = result->reply;
    if (reply->status)
        note_status(peer, reply->status);
    weigh_reply(peer, reply);
    if (term_of(peer) > peer->pinged_epoch)
        ping(peer);
}

static void ping(struct peer *peer)
{
    struct server *server = peer->server;
    if (!peer->connected || peer->pinging)
        return;
    Rm__PingRequest request = RM__PING_REQUEST__INIT;
    request.rm_id = server->self->id;
    request.fit = zkha_state(server->ha)->fit;
    peer->pinging = true;
    peer->pinged_epoch = term_of(peer);
    rpc_link_call(peer->link, &rpc_ping, &request, deadline_ms(server), on_ping_done, peer);
}

static void ping_leader(struct peers *peers)
{
    struct peer *leader = find_peer(peers, zkha_state(peers->server->ha)->leader);
    if (leader) {
        rpc_link_hurry(leader->link);
        ping(leader);
    }
}

static void on_pace(uv_timer_t *timer)
{
    struct peers *peers = timer->data;
    ping_leader(peers);
    if (uv_now(timer->loop) - peers->census_ms < CENSUS_MS)
        return;
    peers->census_ms = uv_now(timer->loop);
    for (size_t i = 0; i < peers->count; i++)
        ping(&peers->peers[i]);
}

static void on_link(void *arg, enum rpc_code code, const char *message)
{
    struct peer *peer = arg;
    peer->connected = code == RPC_OK;
    if (peer->connected) {
        ping(peer);
        return;
    }
    peer->fit_until_ms = 0;
    /* A refusal alone could be a firewall's, and two RMs would then depose each other for ever. */
    if (code == RPC_REFUSED && peer->spoke_epoch)
        zkha_peer_dead(peer->server->ha, peer->spoke_epoch);
    if (code == RPC_WRONG_KEY && !peer->complained) {
        peer->complained = true;
        log_error("cannot talk to %s: %s", peer->rm->id, message);
    }
}

/* ---- Answering ------------------------------------------------------------------------------ */

static void handle_ping(void *arg, struct rpc_call *call, const void *message)
{
    struct peers *peers = arg;
    struct server *server = peers->server;
    const Rm__PingRequest *request = message;

    struct peer *peer = find_peer(peers, request->rm_id);
    if (peer) {
        peer->fit_until_ms = request->fit ? uv_now(server->loop) + deadline_ms(server) : 0;
        rpc_link_hurry(peer->link);
    }

    Rm__RmStatus status = admin_status(server);
    Rm__PingReply reply = RM__PING_REPLY__INIT;
    reply.status = &status;
    reply.rm_id = server->self->id;
    reply.epoch = zkha_state(server->ha)->epoch;
    reply.responsive = zkha_is_responsive(server->ha);
    reply.unhealthy = server->active && health_problem(server);
    rpc_reply(call, &reply);
}

bool peers_have_successor(const struct server *server)
{
    const struct peers *peers = server_service(server, &peers_service);
    for (size_t i = 0; i < peers->count; i++)
        if (peers->peers[i].fit_until_ms > uv_now(server->loop))
            return true;
    return false;
}

/* ---- For people ----------------------------------------------------------------------------- */

static const struct peer *peer_in_touch(const struct server *server, const char *id)
{
    const struct peer *peer = find_peer(server_service(server, &peers_service), id);
    if (!peer || !peer->connected || uv_now(server->loop) - peer->heard_ms > 3ULL * CENSUS_MS)
        return NULL;
    bool silent_since_deposed = peer->status.active && peer->status.epoch < server->epoch;
    return silent_since_deposed ? NULL : peer;
}

const Rm__RmStatus *peers_status(const struct server *server, const struct config_rm *rm)
{
    const struct peer *peer = peer_in_touch(server, rm->id);
    return peer ? &peer->status : NULL;
}

static int64_t batches_ahead(const struct server *server, const char *id)
{
    const struct peer *peer = peer_in_touch(server, id);
    return peer ? peer->batches_ahead : 0;
}

uint64_t peers_lag(const struct server *server, const struct config_rm *rm)
{
    int64_t lag =
        batches_ahead(server, zkha_state(server->ha)->leader) - batches_ahead(server, rm->id);
    return (uint64_t)MAX(lag, 0);
}

/* ---- The service ---------------------------------------------------------------------------- */

static const struct rpc_route routes[] = {
    {&rpc_ping, handle_ping, ROUTE_ANY_RM | ROUTE_UNMETERED},
};

static void *peers_open(struct server *server, struct error *error)
{
    (void)error;
    const struct config *config = server->config;
    struct credential credential = key_credential(&server->key, "");
    struct peers *peers = xcalloc(1, sizeof *peers);
    peers->server = server;
    for (const struct config_rm *rm = config->rms; rm < config->rms + config->rm_count; rm++) {
        if (rm == server->self)
            continue;
        struct peer *peer = &peers->peers[peers->count++];
        *peer = (struct peer){.server = server, .rm = rm};
        peer->link = rpc_link_open(server->loop, &rm->address, &credential, on_link, peer);
    }
    uint64_t pace_ms = MIN(config->ha.suspect_after_ms / PINGS_PER_SUSPICION, CENSUS_MS);
    uv_timer_init(server->loop, &peers->pace);
    peers->pace.data = peers;
    uv_timer_start(&peers->pace, on_pace, pace_ms, pace_ms);
    return peers;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void peers_close(void *self)
{
    struct peers *peers = self;
    for (size_t i = 0; i < peers->count; i++)
        rpc_link_close(peers->peers[i].link);
    uv_close((uv_handle_t *)&peers->pace, on_closed);
}

/* A new leader is pinged at once, so that its death is recognised from its first moment on. */
static void peers_on_state(void *self, const struct zkha_state *state)
{
    (void)state;
    ping_leader(self);
}

const struct service peers_service = {
    .routes = routes,
    .route_count = COUNT_OF(routes),
    .open = peers_open,
    .close = peers_close,
    .on_state = peers_on_state,
};
