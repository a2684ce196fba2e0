#include "ha/support.h"
#include "ha/uv/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The server hangs up on anything over 1 MiB, which would look like a reason to retry. */
    MAX_REQUEST_BYTES = 1024 * 1024 - 1024,
    FRAMING_BYTES = 32, /* at most, around one op or one grant */
};

struct request {
    struct letter letter;
    STAILQ_ENTRY(request) link;
    struct zk_session *session;
    zk_reply_fn *done;
    void *arg;
    uint64_t tag;
    bool answered;
    zoo_op_result_t *results; /* libzookeeper writes these as the reply to a multi arrives */
    size_t result_count;
    struct zk_reply reply; /* owns what it points to */
};

static void free_request(struct request *request)
{
    const struct zk_reply *reply = &request->reply;
    for (size_t i = 0; i < reply->child_count; i++)
        free((char *)reply->children[i]);
    for (size_t i = 0; i < reply->acl.count; i++) {
        free((char *)reply->acl.grants[i].scheme);
        free((char *)reply->acl.grants[i].id);
    }
    free((void *)reply->children);
    free((void *)reply->acl.grants);
    free((void *)reply->data.data);
    free(request->results);
    free(request);
}

void requests_free(struct zk_session *session)
{
    struct request *request, *next;
    STAILQ_FOREACH_SAFE(request, &session->requests, link, next)
        free_request(request);
}

/* A request that never left is answered sooner than those before it, and waits here for them. */
static void deliver_reply(struct letter *letter)
{
    struct request *request = (struct request *)letter;
    struct zk_session *session = request->session;
    request->answered = true;
    while (!session->closed && (request = STAILQ_FIRST(&session->requests)) && request->answered) {
        STAILQ_REMOVE_HEAD(&session->requests, link);
        request->done(request->arg, request->tag, &request->reply);
        free_request(request);
    }
}

/* ---- Replies, on libzookeeper's completion thread ------------------------------------------- */

static enum zk_code code_of(int status)
{
    switch (status) {
    case ZOK:
        return ZK_OK;
    case ZNONODE:
        return ZK_NO_NODE;
    case ZNODEEXISTS:
        return ZK_NODE_EXISTS;
    case ZBADVERSION:
        return ZK_BAD_VERSION;
    case ZNOTEMPTY:
        return ZK_NOT_EMPTY;
    case ZNOAUTH:
        return ZK_NO_AUTH;
    case ZBADARGUMENTS:
    case ZINVALIDACL:
    case ZNOCHILDRENFOREPHEMERALS:
    case ZUNIMPLEMENTED:
    case -125: /* over a hard quota; the C client has no name for it */
        return ZK_REJECTED;
    default:
        return ZK_UNKNOWN;
    }
}

static void on_done(int status, const void *arg)
{
    struct request *request = (struct request *)arg;
    request->reply.code = code_of(status);
    session_count_in_flight(request->session, -1);
    host_post(request->session->host, &request->letter);
}

static void on_stat(int status, const struct Stat *stat, const void *arg)
{
    if (status == ZOK) {
        ((struct request *)arg)->reply.stat = (struct zk_stat){
            .ephemeral_owner = stat->ephemeralOwner,
            .version = stat->version,
            .acl_version = stat->aversion,
            .children = stat->numChildren,
        };
    }
    on_done(status, arg);
}

static void on_data(int status, const char *data, int length, const struct Stat *stat,
                    const void *arg)
{
    size_t size = length > 0 ? (size_t)length : 0;
    if (status == ZOK)
        ((struct request *)arg)->reply.data = (struct zkha_bytes){ha_copy(data, size), size};
    on_stat(status, stat, arg);
}

static void on_children(int status, const struct String_vector *names, const void *arg)
{
    struct zk_reply *reply = &((struct request *)arg)->reply;
    if (status == ZOK && names->count > 0) {
        const char **children = ha_alloc((size_t)names->count, sizeof *children);
        for (int i = 0; i < names->count; i++)
            children[i] = ha_strdup(names->data[i]);
        reply->children = children;
        reply->child_count = (size_t)names->count;
    }
    on_done(status, arg);
}

static void on_acl(int status, struct ACL_vector *acl, struct Stat *stat, const void *arg)
{
    if (status == ZOK && acl->count > 0) {
        struct zk_grant *grants = ha_alloc((size_t)acl->count, sizeof *grants);
        for (int i = 0; i < acl->count; i++) {
            const struct ACL *entry = &acl->data[i];
            grants[i] = (struct zk_grant){(unsigned)entry->perms, ha_strdup(entry->id.scheme),
                                          ha_strdup(entry->id.id)};
        }
        ((struct request *)arg)->reply.acl = (struct zk_acl){grants, (size_t)acl->count};
    }
    on_stat(status, stat, arg);
}

static void on_multi(int status, const void *arg)
{
    struct request *request = (struct request *)arg;
    for (size_t i = 0; i < request->result_count; i++) {
        if (request->results[i].err != ZOK) {
            request->reply.failed_op = i;
            break;
        }
    }
    on_done(status, arg);
}

/* ---- Checks --------------------------------------------------------------------------------- */

/* zoo_amulti() frees a wild pointer after it meets a bad path, so it must never see one. */
static bool is_path(const char *path)
{
    if (!path || *path != '/')
        return false;
    if (!path[1])
        return true;
    while (*path == '/') {
        const char *name = ++path;
        while (*path != '/' && *path >= ' ' && *path <= '~')
            path++;
        size_t length = (size_t)(path - name);
        if (length <= 2 && strspn(name, ".") >= length)
            return false;
    }
    return !*path;
}

static size_t wire_bytes(const char *path, struct zk_acl acl)
{
    size_t bytes = FRAMING_BYTES + strlen(path);
    for (size_t i = 0; i < acl.count; i++)
        bytes += FRAMING_BYTES + strlen(acl.grants[i].scheme) + strlen(acl.grants[i].id);
    return bytes;
}

static bool is_sendable(const struct zk_request *request)
{
    if (request->kind != ZK_MULTI)
        return is_path(request->path) &&
               wire_bytes(request->path, request->acl) <= MAX_REQUEST_BYTES;
    size_t bytes = 0;
    for (size_t i = 0; i < request->op_count; i++) {
        const struct zk_op *op = &request->ops[i];
        if (!is_path(op->path) || op->data.size > MAX_REQUEST_BYTES)
            return false;
        bytes += wire_bytes(op->path, op->acl) + op->data.size;
    }
    return request->op_count > 0 && bytes <= MAX_REQUEST_BYTES;
}

/* ---- Sending -------------------------------------------------------------------------------- */

/* The caller frees `data`. The strings are borrowed. */
static struct ACL_vector to_acl_vector(struct zk_acl acl)
{
    struct ACL *entries = acl.count ? ha_alloc(acl.count, sizeof *entries) : NULL;
    for (size_t i = 0; i < acl.count; i++) {
        const struct zk_grant *grant = &acl.grants[i];
        entries[i] =
            (struct ACL){(int32_t)grant->permissions, {(char *)grant->scheme, (char *)grant->id}};
    }
    return (struct ACL_vector){(int32_t)acl.count, entries};
}

static void init_op(zoo_op_t *out, const struct zk_op *op, const struct ACL_vector *acl)
{
    const char *data = op->data.size ? op->data.data : "";
    int size = (int)op->data.size;
    switch (op->kind) {
    case ZK_OP_CHECK:
        zoo_check_op_init(out, op->path, op->version);
        break;
    case ZK_OP_CREATE:
        zoo_create_op_init(out, op->path, data, size, acl,
                           op->ephemeral ? ZOO_EPHEMERAL : ZOO_PERSISTENT, NULL, 0);
        break;
    case ZK_OP_SET:
        zoo_set_op_init(out, op->path, data, size, op->version, NULL);
        break;
    case ZK_OP_DELETE:
        zoo_delete_op_init(out, op->path, op->version);
        break;
    }
}

/* Asked last of all, as a handle that has just expired trips zoo_amulti() like a bad path. */
static bool is_connected(zhandle_t *handle)
{
    return zoo_state(handle) == ZOO_CONNECTED_STATE;
}

static int send_multi(zhandle_t *handle, const struct zk_request *what, struct request *request)
{
    size_t count = what->op_count;
    zoo_op_t *ops = ha_alloc(count, sizeof *ops);
    struct ACL_vector *acls = ha_alloc(count, sizeof *acls);
    for (size_t i = 0; i < count; i++) {
        acls[i] = to_acl_vector(what->ops[i].acl);
        init_op(&ops[i], &what->ops[i], &acls[i]);
    }
    request->results = ha_alloc(count, sizeof *request->results);
    request->result_count = count;
    int status = is_connected(handle)
                     ? zoo_amulti(handle, (int)count, ops, request->results, on_multi, request)
                     : ZCONNECTIONLOSS;
    for (size_t i = 0; i < count; i++)
        free(acls[i].data);
    free(acls);
    free(ops);
    return status;
}

static int send_acl(zhandle_t *handle, const struct zk_request *what, struct request *request)
{
    struct ACL_vector acl = to_acl_vector(what->acl);
    int status = zoo_aset_acl(handle, what->path, what->acl_version, &acl, on_done, request);
    free(acl.data);
    return status;
}

/* Unless it returns ZOK, no completion will run. */
static int start(zhandle_t *handle, const struct zk_request *what, struct request *request)
{
    if (!is_sendable(what))
        return ZBADARGUMENTS;
    if (!handle || !is_connected(handle))
        return ZCONNECTIONLOSS;
    switch (what->kind) {
    case ZK_GET:
        return zoo_aget(handle, what->path, what->watch, on_data, request);
    case ZK_EXISTS:
        return zoo_aexists(handle, what->path, what->watch, on_stat, request);
    case ZK_CHILDREN:
        return zoo_aget_children(handle, what->path, 0, on_children, request);
    case ZK_GET_ACL:
        return zoo_aget_acl(handle, what->path, on_acl, request);
    case ZK_SET_ACL:
        return send_acl(handle, what, request);
    case ZK_MULTI:
        return send_multi(handle, what, request);
    }
    return ZBADARGUMENTS;
}

void request_send(struct zk_session *session, const struct zk_request *what, zk_reply_fn *done,
                  void *arg, uint64_t tag)
{
    struct request *request = ha_alloc(1, sizeof *request);
    request->letter.deliver = deliver_reply;
    request->session = session;
    request->done = done;
    request->arg = arg;
    request->tag = tag;
    STAILQ_INSERT_TAIL(&session->requests, request, link);
    session_count_in_flight(session, 1);
    int status = start(session->handle, what, request);
    if (status != ZOK)
        on_done(status, request);
}
