#include "statestore/admin/client.h"

#include <inttypes.h>

#include "ha/support.h"
#include "statestore/problem.h"

struct call {
    struct client *client;
    client_reply_fn *on_ok;
    void *arg;
    bool answered;
    enum zk_code code;
};

static void on_patience(void *arg)
{
    struct client *client = arg;
    client->out_of_patience = true;
    uv_stop(&client->loop); /* or this turn would go on to sleep */
}

static void on_event(void *arg, const struct zk_event *event)
{
    struct client *client = arg;
    if (event->kind != ZK_EVENT_WATCH)
        client->connected = event->kind == ZK_EVENT_CONNECTED;
    client->expired = event->kind == ZK_EVENT_EXPIRED;
    if (client->follower)
        follower_on_session(client->follower, client->session, event);
}

enum zkha_status client_open(struct client *client, const struct zkha_cluster *cluster,
                             uint32_t patience_ms, struct zkha_error *error)
{
    *client = (struct client){.cluster = cluster, .patience_ms = patience_ms, .error = error};
    bool has_loop = uv_loop_init(&client->loop) == 0;
    client->host = has_loop ? ha_host_uv(&client->loop) : NULL;
    if (!client->host) {
        if (has_loop)
            uv_loop_close(&client->loop);
        ha_refuse(error, "cannot connect to ZooKeeper: too many open files");
        return ZKHA_UNREACHABLE;
    }
    client->patience = client->host->ops->timer_new(client->host, on_patience, client);
    client->access = ha_access_new(client->host, cluster, error);
    if (!client->access) {
        client_close(client);
        return ZKHA_INVALID;
    }
    client->logins[0] = client->access->logins[0];
    layout_init(&client->layout, cluster->id);
    client_heard(client);
    return ZKHA_OK;
}

void client_close(struct client *client)
{
    const struct ha_host_ops *ops = client->host->ops;
    if (client->session)
        ops->close(client->session);
    ops->timer_free(client->patience);
    ops->free(client->host, NULL, NULL);
    uv_run(&client->loop, UV_RUN_DEFAULT);
    uv_loop_close(&client->loop);
    ha_access_free(client->access);
}

static void open_session(struct client *client)
{
    const struct ha_host_ops *ops = client->host->ops;
    if (client->session)
        ops->close(client->session);
    struct zk_session_options options = {
        .servers = client->cluster->servers,
        .timeout_ms = client->cluster->session_timeout_ms,
        .logins = client->logins,
        .login_count = client->logins[1] ? 2 : 1,
        .on_event = on_event,
        .arg = client,
    };
    client->session = ops->open(client->host, &options);
    client->expired = false;
}

bool client_turn(struct client *client)
{
    if (client->out_of_patience)
        return false;
    if (!client->session || client->expired)
        open_session(client);
    uv_run(&client->loop, UV_RUN_ONCE);
    return true;
}

void client_heard(struct client *client)
{
    uv_update_time(&client->loop);
    client->host->ops->timer_set(client->patience, client->patience_ms);
}

static void on_reply(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    (void)tag;
    struct call *call = arg;
    call->answered = true;
    call->code = reply->code;
    call->client->stat = reply->stat;
    if (reply->code == ZK_OK && call->on_ok)
        call->on_ok(call->arg, reply);
    if (reply->code != ZK_UNKNOWN)
        client_heard(call->client);
}

/* If this gives up on a reply, the session is closed before the loop runs again. */
static enum zk_code call_once(struct call call, const struct zk_request *request)
{
    struct client *client = call.client;
    while (!client->connected && client_turn(client))
        continue;
    if (client->out_of_patience)
        return ZK_UNKNOWN;
    client->host->ops->send(client->session, request, on_reply, &call, 0);
    while (!call.answered && !client->expired && client_turn(client))
        continue;
    return call.code;
}

enum zk_code client_call(struct client *client, struct zk_request request, client_reply_fn *on_ok,
                         void *arg)
{
    enum zk_code code;
    do
        code = call_once((struct call){client, on_ok, arg, .code = ZK_UNKNOWN}, &request);
    while (code == ZK_UNKNOWN && request.kind != ZK_MULTI && !client->out_of_patience);
    return code;
}

enum zk_code client_exists(struct client *client, const char *path)
{
    return client_call(client, (struct zk_request){ZK_EXISTS, .path = path}, NULL, NULL);
}

enum zk_code client_multi(struct client *client, const struct zk_op *ops, size_t count)
{
    struct zk_request request = {ZK_MULTI, .ops = ops, .op_count = count};
    return client_call(client, request, NULL, NULL);
}

enum zk_code client_set_acl(struct client *client, const char *path, struct zk_acl acl)
{
    struct zk_request request = {ZK_SET_ACL, path, .acl = acl, .acl_version = ZK_ANY_VERSION};
    return client_call(client, request, NULL, NULL);
}

enum zkha_status client_status(struct client *client, enum zk_code code, const char *path)
{
    switch (code) {
    case ZK_OK:
        return ZKHA_OK;
    case ZK_NO_AUTH:
        return problem_denied(path, client->error);
    case ZK_REJECTED:
        ha_refuse(client->error, "ZooKeeper refused a request about %s; check the ACL setting",
                  path);
        return ZKHA_INVALID;
    case ZK_UNKNOWN:
        if (client->out_of_patience)
            ha_refuse(client->error,
                      "no ZooKeeper server of %s answered for %" PRIu32
                      " ms; check that it runs and can be reached",
                      client->cluster->servers, client->patience_ms);
        else
            ha_refuse(client->error, "the connection to ZooKeeper broke; try again");
        return ZKHA_UNREACHABLE;
    default:
        ha_refuse(client->error, "%s was changed by another process meanwhile; try again", path);
        return ZKHA_STALE;
    }
}

static void on_version(void *arg, const struct zk_reply *reply)
{
    *(struct version *)arg = version_decode(reply->data);
}

enum zk_code client_read_version(struct client *client, struct version *version)
{
    *version = (struct version){0};
    struct zk_request request = {ZK_GET, .path = client->layout.version.text};
    return client_call(client, request, on_version, version);
}

enum zkha_status client_check_store(struct client *client)
{
    struct version version;
    enum zk_code code = client_read_version(client, &version);
    if (code != ZK_OK && code != ZK_NO_NODE)
        return client_status(client, code, client->layout.root.text);
    return problem_of_version(&client->layout, &version, client->error);
}

enum zkha_status client_check_idle(struct client *client)
{
    const char *lock = client->layout.lock.text;
    enum zk_code code = client_exists(client, lock);
    if (code != ZK_OK)
        return client_status(client, code == ZK_NO_NODE ? ZK_OK : code, lock);
    ha_refuse(client->error,
              "a member of cluster %s is active; stop every member first, and if one was killed, "
              "wait for its ZooKeeper session to expire",
              client->cluster->id);
    return ZKHA_IN_USE;
}
