/* libzookeeper, as ha/uv/session.c and request.c present it; this file takes the place of both.
 *
 * What libzookeeper's own threads do happens here in events, so it goes on while a process's loop
 * is stuck. What they find reaches the loop as input.
 */
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>

#include "tests/sim/oracle.h"
#include "tests/sim/zookeeper/protocol.h"

/* As in ha/uv/internal.h, which has the real struct zk_session. */
struct zk_session *session_open(struct ha_host *host, const struct zk_session_options *options);
void session_close(struct zk_session *handle);
void request_send(struct zk_session *handle, const struct zk_request *what, zk_reply_fn *done,
                  void *arg, uint64_t tag);

/* ---- On the loop ---------------------------------------------------------------------------- */

struct notice {
    struct session *session;
    struct zk_event event;
};

static void deliver_notice(void *arg)
{
    const struct notice *notice = arg;
    struct session *session = notice->session;
    if (notice->event.kind != ZK_EVENT_WATCH)
        session->told_connected = notice->event.kind == ZK_EVENT_CONNECTED;
    if (!session->closed)
        session->options.on_event(session->options.arg, &notice->event);
}

static void post_notice(struct session *session, struct zk_event event)
{
    struct notice notice = {session, event};
    process_post(session->process, deliver_notice, world_copy(&notice, sizeof notice));
}

static void deliver_reply(void *arg)
{
    static const struct zk_reply unknown = {.code = ZK_UNKNOWN};
    struct request *request = arg;
    if (!request->session->closed)
        request->done(request->arg, request->tag, request->lost ? &unknown : &request->reply);
}

static void post_replies(struct session *session)
{
    struct request *request;
    while ((request = STAILQ_FIRST(&session->requests)) && request->answered) {
        STAILQ_REMOVE_HEAD(&session->requests, at_client);
        process_post(session->process, deliver_reply, request);
    }
}

/* ---- Connections ---------------------------------------------------------------------------- */

static bool is_gone(const struct session *session)
{
    return session->closed || session->process->dead;
}

static bool is_heard(const struct zk_connection *connection)
{
    return connection == connection->session->connection && !is_gone(connection->session);
}

static void dial(void *arg)
{
    struct session *session = arg;
    if (is_gone(session))
        return;
    if (process_is_frozen(session->process)) {
        event_set(&session->redial, session->process->paused_until_us);
        return;
    }
    struct zk_connection *connection = session->connection = NEW(struct zk_connection);
    connection->session = session;
    connection->server = (int)roll(ZK_SERVERS);
    connection->up.from = connection->down.to = session->machine;
    connection->up.to = connection->down.from = FIRST_ZK + connection->server;
    STAILQ_INIT(&connection->queue);
    session->heard_us = world.now_us;
    pipe_send(&connection->up, server_on_hello, connection);
}

void client_on_hangup(void *arg)
{
    struct zk_connection *connection = arg;
    struct session *session = connection->session;
    if (!is_heard(connection))
        return;
    event_set(&session->redial,
              world.now_us + spread(session->connected ? 100 : MS(8), session->timeout_us / 8));
    if (session->connected) {
        trace(session->process->name, "loses its connection to ZooKeeper");
        post_notice(session, (struct zk_event){.kind = ZK_EVENT_DISCONNECTED});
    }
    session->connected = false;
    session->connection = NULL;
    struct request *request;
    STAILQ_FOREACH(request, &session->requests, at_client) {
        request->answered = request->lost = true;
        if (request->decided && request->reply.code == ZK_OK)
            oracle_on_lost_reply(&request->what);
    }
    post_replies(session);
}

void client_on_welcome(void *arg)
{
    struct zk_connection *connection = arg;
    struct session *session = connection->session;
    if (!is_heard(connection))
        return;
    trace(session->process->name, "has session %d on %s", (int)session->caller.session,
          machine_names[connection->up.to]);
    session->connected = session->established = true;
    post_notice(session, (struct zk_event){ZK_EVENT_CONNECTED, session->caller.session,
                                           .timeout_ms = (uint32_t)(session->timeout_us / 1000)});
}

void client_on_expired(void *arg)
{
    struct zk_connection *connection = arg;
    if (!is_heard(connection))
        return;
    connection->session->connection = NULL;
    post_notice(connection->session, (struct zk_event){.kind = ZK_EVENT_EXPIRED});
}

/* Pings take no time here: they get through unless the way is cut. */
static void beat(void *arg)
{
    struct session *session = arg;
    struct zk_connection *connection = session->connection;
    if (is_gone(session))
        return;
    event_set(&session->heartbeat, world.now_us + session->timeout_us / 3);
    if (!connection || process_is_frozen(session->process))
        return;
    if (session->connected && !network_is_cut(&connection->up)) {
        server_on_heartbeat(connection);
        if (connection == session->attached && !network_is_cut(&connection->down))
            session->heard_us = world.now_us;
    }
    if (world.now_us - session->heard_us >= session->timeout_us / 3 * 2)
        client_on_hangup(connection);
}

/* ---- Requests ------------------------------------------------------------------------------- */

void client_on_reply(void *arg)
{
    struct request *request = arg;
    if (!is_heard(request->connection))
        return;
    request->answered = true;
    request->session->seen = MAX(request->session->seen, request->as_of);
    if (request->watch)
        request->watch->known = true;
    post_replies(request->session);
}

void client_on_notification(void *arg)
{
    const struct notification *notification = arg;
    struct session *session = notification->connection->session;
    if (!is_heard(notification->connection))
        return;
    TAILQ_REMOVE(&session->watches, notification->watch, link);
    post_notice(session,
                (struct zk_event){ZK_EVENT_WATCH, .path = notification->watch->znode->path});
}

static struct zk_acl copy_acl(struct zk_acl acl)
{
    struct zk_grant *grants = world_copy(acl.grants, acl.count * sizeof *grants);
    for (size_t i = 0; i < acl.count; i++) {
        grants[i].scheme = world_strdup(grants[i].scheme);
        grants[i].id = world_strdup(grants[i].id);
    }
    return (struct zk_acl){grants, acl.count};
}

static struct zk_request copy_request(struct zk_request what)
{
    struct zk_op *ops = world_copy(what.ops, what.op_count * sizeof *ops);
    for (struct zk_op *op = ops; op < ops + what.op_count; op++) {
        op->path = world_strdup(op->path);
        op->data.data = world_copy(op->data.data, op->data.size);
        op->acl = copy_acl(op->acl);
    }
    what.ops = ops;
    what.path = what.path ? world_strdup(what.path) : NULL;
    what.acl = copy_acl(what.acl);
    return what;
}

void request_send(struct zk_session *handle, const struct zk_request *what, zk_reply_fn *done,
                  void *arg, uint64_t tag)
{
    struct session *session = (struct session *)handle;
    require(!session->closed, "%s uses a session that it has closed", current->name);
    struct request *request = NEW(struct request);
    request->session = session;
    request->connection = session->connection;
    request->what = copy_request(*what);
    request->done = done;
    request->arg = arg;
    request->tag = tag;
    STAILQ_INSERT_TAIL(&session->requests, request, at_client);
    if (session->connected && session->told_connected) {
        pipe_send(&session->connection->up, server_on_request, request);
    } else {
        request->answered = request->lost = true;
        post_replies(session);
    }
}

/* ---- Opening and closing -------------------------------------------------------------------- */

static const char *identity_of(const char *login)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)login, strlen(login), digest);
    size_t user_length = strcspn(login, ":") + 1;
    char *identity = memcpy(world_alloc(user_length + 2 * sizeof digest), login, user_length);
    EVP_EncodeBlock((unsigned char *)identity + user_length, digest, sizeof digest);
    return identity;
}

/* `servers` may name another machine to go by, as it would name a relay. */
static int machine_of(const struct zk_session_options *options)
{
    for (int machine = 0; machine < MACHINES; machine++)
        if (strcmp(options->servers, machine_names[machine]) == 0)
            return machine;
    return current->machine;
}

struct zk_session *session_open(struct ha_host *host, const struct zk_session_options *options)
{
    (void)host;
    struct session *session = NEW(struct session);
    session->process = current;
    session->machine = machine_of(options);
    session->options = *options;
    session->timeout_us = MS(options->timeout_ms ? options->timeout_ms : ZK_DEFAULT_TIMEOUT_MS);
    for (size_t i = 0; i < options->login_count; i++)
        session->caller.identities[i] = identity_of(options->logins[i]);
    session->caller.identity_count = options->login_count;
    TAILQ_INIT(&session->watches);
    STAILQ_INIT(&session->requests);
    session->redial = (struct event){.fire = dial, .arg = session};
    session->heartbeat = (struct event){.fire = beat, .arg = session};
    event_set(&session->redial, world.now_us);
    event_set(&session->heartbeat, world.now_us + session->timeout_us / 3);
    return (struct zk_session *)session;
}

/* Without a connection, the session lives on until it expires. */
void session_close(struct zk_session *handle)
{
    struct session *session = (struct session *)handle;
    session->closed = true;
    if (session->connected)
        pipe_send(&session->connection->up, server_on_goodbye, session->connection);
}
