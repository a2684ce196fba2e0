#include "tests/sim/zookeeper/ensemble.h"

#include <string.h>
#include <sys/param.h>

#include "tests/sim/oracle.h"
#include "tests/sim/words.h"
#include "tests/sim/zookeeper/protocol.h"

struct server {
    moment applied;
    uint64_t lags_until_us, stopped_until_us;
    struct event catch_up;
};

struct trap {
    unsigned nth; /* 0: none */
    bool applied;
};

static struct {
    struct server servers[ZK_SERVERS];
    LIST_HEAD(, session) sessions; /* live */
    int64_t last_session;
    uint64_t stalled_until_us;
    struct trap traps[MACHINES];
} ensemble;

static bool is_up(int server)
{
    return world.now_us >= ensemble.servers[server].stopped_until_us;
}

static bool has_quorum(void)
{
    return is_up(0) + is_up(1) + is_up(2) > ZK_SERVERS / 2;
}

static bool is_at(const struct session *session, const struct server *server)
{
    return session->attached && &ensemble.servers[session->attached->server] == server;
}

static void hang_up(struct session *session)
{
    if (session->attached)
        pipe_send(&session->attached->down, client_on_hangup, session->attached);
    session->attached = NULL;
}

/* ---- Watches -------------------------------------------------------------------------------- */

/* The first change that the watch sees; NULL if there is none yet. */
static const struct content *trigger_of(const struct watch *watch, moment applied)
{
    const struct content *trigger = NULL, *content = znode_at(watch->znode, applied);
    for (; !watch->fired && content->touched > watch->since; content = content->older)
        trigger = content;
    return trigger;
}

/* In the order of the changes. One that the session may not read uses its watch up in silence. */
static void fire_watches(struct session *session, moment applied)
{
    for (;;) {
        struct watch *watch, *first = NULL;
        const struct content *trigger, *earliest = NULL;
        TAILQ_FOREACH(watch, &session->watches, link) {
            if ((trigger = trigger_of(watch, applied)) &&
                (!earliest || trigger->since < earliest->since)) {
                first = watch;
                earliest = trigger;
            }
        }
        if (!first)
            return;
        first->fired = true;
        struct notification sent = {session->attached, first};
        if (acl_allows(earliest->acl, &session->caller, ZK_READ))
            pipe_send(&session->attached->down, client_on_notification,
                      world_copy(&sent, sizeof sent));
    }
}

static struct watch *add_watch(struct session *session, struct znode *znode, moment since)
{
    struct watch *watch;
    TAILQ_FOREACH(watch, &session->watches, link)
        if (watch->znode == znode && !watch->fired)
            return watch;
    watch = NEW(struct watch);
    watch->znode = znode;
    watch->since = since;
    TAILQ_INSERT_TAIL(&session->watches, watch, link);
    return watch;
}

/* The client sets again those that it knows of. One for a znode that came and went meanwhile does
 * not fire. */
static void restore_watches(struct session *session, moment applied)
{
    struct watch *watch, *next;
    TAILQ_FOREACH_SAFE(watch, &session->watches, link, next) {
        watch->fired = false;
        if (!watch->known)
            TAILQ_REMOVE(&session->watches, watch, link);
        else if (!znode_at(watch->znode, watch->since)->exists &&
                 !znode_at(watch->znode, applied)->exists)
            watch->since = applied;
    }
    fire_watches(session, applied);
}

/* ---- Copies --------------------------------------------------------------------------------- */

/* Whether the server's copy holds `needed`, if need be by catching up now. */
static bool reaches(struct server *server, moment needed)
{
    if (server->applied >= needed)
        return true;
    if (world.now_us < server->lags_until_us)
        return false;
    server->applied = tree_now();
    struct session *session;
    LIST_FOREACH(session, &ensemble.sessions, link)
        if (is_at(session, server))
            fire_watches(session, server->applied);
    return true;
}

static void replicate(void)
{
    for (struct server *server = ensemble.servers; server < ensemble.servers + ZK_SERVERS; server++)
        if (server->applied < tree_now() && !server->catch_up.place)
            event_set(&server->catch_up, world.now_us + network_latency_us());
}

/* ---- Requests ------------------------------------------------------------------------------- */

static void decide(struct session *session, struct request *request)
{
    struct trap *trap = &ensemble.traps[session->machine];
    bool trapped = trap->nth && --trap->nth == 0;
    if (!trapped || trap->applied) {
        request->reply = tree_write(&session->caller, &request->what);
        request->decided = true;
        request->as_of = tree_now();
        trace("zookeeper", "%s: %s", session->process->name,
              zk_words(&request->what, &request->reply));
        oracle_on_write(session->process, session->caller.session, &request->what, &request->reply);
        replicate();
    }
    if (trapped) {
        trace("nemesis", "breaks the connection of %s at a write", session->process->name);
        hang_up(session);
    }
}

static void look_up(struct session *session, struct request *request, moment applied)
{
    const struct zk_request *what = &request->what;
    struct znode *znode = tree_find(what->path);
    request->reply = tree_read(&session->caller, what, applied);
    request->as_of = applied;
    if (what->watch && (request->reply.code == ZK_OK || what->kind == ZK_EXISTS))
        request->watch = add_watch(session, znode, applied);
    if (znode->content->since > applied) {
        reach(REACH_STALE_READ);
        trace("zookeeper", "%s: stale %s", session->process->name, zk_words(what, &request->reply));
    }
    if (request->reply.code == ZK_NO_NODE && znode_at(znode, applied)->touched)
        oracle_on_read_of_deleted(what->path);
}

static void serve(struct session *session)
{
    struct zk_connection *connection = session->attached;
    struct server *server = &ensemble.servers[connection->server];
    for (struct request *request; (request = STAILQ_FIRST(&connection->queue));) {
        if (!is_write(&request->what))
            look_up(session, request, server->applied);
        else if (!request->decided && world.now_us >= ensemble.stalled_until_us)
            decide(session, request);
        if (!session->attached)
            return;
        if (is_write(&request->what) && !(request->decided && reaches(server, request->as_of))) {
            event_set_by(&server->catch_up,
                         request->decided ? server->lags_until_us : ensemble.stalled_until_us);
            return;
        }
        STAILQ_REMOVE_HEAD(&connection->queue, at_server);
        pipe_send(&connection->down, client_on_reply, request);
    }
}

static void catch_up(void *arg)
{
    struct server *server = arg;
    if (!reaches(server, tree_now()))
        event_set(&server->catch_up, server->lags_until_us);
    struct session *session;
    LIST_FOREACH(session, &ensemble.sessions, link)
        if (is_at(session, server))
            serve(session);
}

/* A request outlives its client's patience, but not the session's move to another connection. */
void server_on_request(void *arg)
{
    struct request *request = arg;
    if (request->connection != request->session->attached)
        return;
    STAILQ_INSERT_TAIL(&request->connection->queue, request, at_server);
    serve(request->session);
}

/* ---- Sessions ------------------------------------------------------------------------------- */

static void end_session(struct session *session)
{
    session->expired = true;
    event_cancel(&session->expiry);
    LIST_REMOVE(session, link);
    hang_up(session);
    tree_delete_ephemerals(session->caller.session);
    replicate();
}

static void renew(struct session *session)
{
    event_set(&session->expiry, world.now_us + session->timeout_us);
}

static void expire(void *arg)
{
    struct session *session = arg;
    if (!has_quorum()) { /* a new leader gives every session its full time again */
        renew(session);
        return;
    }
    trace("zookeeper", "session %d of %s expires", (int)session->caller.session,
          session->process->name);
    if (!session->closed && !session->process->dead)
        reach(REACH_SESSION_EXPIRED);
    end_session(session);
}

static void start_session(struct session *session)
{
    if (session->caller.session && !session->expired)
        return;
    session->caller.session = ++ensemble.last_session;
    session->expired = false;
    session->expiry = (struct event){.fire = expire, .arg = session};
    LIST_INSERT_HEAD(&ensemble.sessions, session, link);
}

/* A server takes no client that has seen more than it has. Starting a session is a write. */
void server_on_hello(void *arg)
{
    struct zk_connection *connection = arg;
    struct session *session = connection->session;
    struct server *server = &ensemble.servers[connection->server];
    if (connection != session->connection || !is_up(connection->server) || !has_quorum() ||
        network_refuses(&connection->up) ||
        !reaches(server, session->established ? session->seen : tree_now())) {
        pipe_send(&connection->down, client_on_hangup, connection);
        return;
    }
    if (!session->established)
        start_session(session);
    if (session->expired) {
        pipe_send(&connection->down, client_on_expired, connection);
        return;
    }
    session->attached = connection;
    renew(session);
    pipe_send(&connection->down, client_on_welcome, connection);
    restore_watches(session, server->applied);
}

void server_on_heartbeat(struct zk_connection *connection)
{
    if (connection == connection->session->attached)
        renew(connection->session);
}

void server_on_goodbye(void *arg)
{
    struct zk_connection *connection = arg;
    if (connection == connection->session->attached)
        end_session(connection->session);
}

/* ---- Harm ----------------------------------------------------------------------------------- */

void ensemble_begin(void)
{
    tree_begin();
    memset(&ensemble, 0, sizeof ensemble);
    for (struct server *server = ensemble.servers; server < ensemble.servers + ZK_SERVERS; server++)
        server->catch_up = (struct event){.fire = catch_up, .arg = server};
}

void ensemble_lag(int server, uint64_t for_us)
{
    uint64_t *until_us = &ensemble.servers[server].lags_until_us;
    *until_us = MAX(*until_us, world.now_us + for_us);
}

void ensemble_stop(int server, uint64_t for_us)
{
    uint64_t *until_us = &ensemble.servers[server].stopped_until_us;
    *until_us = MAX(*until_us, world.now_us + for_us);
    struct session *session;
    LIST_FOREACH(session, &ensemble.sessions, link)
        if (!has_quorum() || is_at(session, &ensemble.servers[server]))
            hang_up(session);
}

void ensemble_stall(uint64_t for_us)
{
    ensemble.stalled_until_us = MAX(ensemble.stalled_until_us, world.now_us + for_us);
}

void ensemble_trap(int machine, unsigned nth, bool applied)
{
    ensemble.traps[machine] = (struct trap){nth, applied};
}

void ensemble_shut_out(int machine, uint64_t for_us)
{
    for (int server = 0; server < ZK_SERVERS; server++)
        network_refuse(machine, FIRST_ZK + server, for_us);
    struct session *session;
    LIST_FOREACH(session, &ensemble.sessions, link)
        if (session->machine == machine)
            hang_up(session);
}

void ensemble_expire(int machine)
{
    struct session *session, *next;
    LIST_FOREACH_SAFE(session, &ensemble.sessions, link, next)
        if (session->machine == machine)
            expire(session);
}
