/* Where a request has two things wrong, the order of the checks decides its code. It is
 * ZooKeeper's, and cases.c holds the two together. */
#include "tests/sim/zookeeper/tree.h"

#include <string.h>
#include <uthash.h>

#include "tests/sim/world/world.h"

enum {
    BUCKETS = 256
};

struct change {
    struct change *earlier;
    struct znode *znode;
};

static struct {
    struct znode *buckets[BUCKETS];
    struct change *changes; /* newest first */
    moment now;
} tree;

static const struct content absent;

void tree_begin(void)
{
    static const struct zk_grant open = {ZK_ALL, "world", "anyone"};
    static const struct content root = {.exists = true, .acl = {&open, 1}};
    memset(&tree, 0, sizeof tree);
    tree_find("/")->content = &root;
}

moment tree_now(void)
{
    return tree.now;
}

static struct znode *find(const char *path, size_t length)
{
    unsigned hash;
    HASH_VALUE(path, length, hash);
    struct znode **bucket = &tree.buckets[hash % BUCKETS], *znode;
    for (znode = *bucket; znode; znode = znode->next_in_bucket)
        if (strncmp(znode->path, path, length) == 0 && !znode->path[length])
            return znode;

    znode = NEW(struct znode);
    znode->path = memcpy(world_alloc(length + 1), path, length);
    znode->content = &absent;
    znode->next_in_bucket = *bucket;
    *bucket = znode;
    if (length > 1) {
        size_t slash = (size_t)(strrchr(znode->path, '/') - znode->path);
        znode->parent = find(path, slash ? slash : 1);
        znode->sibling = znode->parent->first_child;
        znode->parent->first_child = znode;
    }
    return znode;
}

struct znode *tree_find(const char *path)
{
    return find(path, strlen(path));
}

const struct content *znode_at(const struct znode *znode, moment when)
{
    const struct content *content = znode->content;
    while (content->since > when)
        content = content->older;
    return content;
}

static bool admits(const struct zk_grant *grant, const struct caller *caller)
{
    for (size_t i = 0; i < caller->identity_count; i++)
        if (strcmp(grant->id, caller->identities[i]) == 0)
            return true;
    return strcmp(grant->scheme, "world") == 0;
}

bool acl_allows(struct zk_acl acl, const struct caller *caller, unsigned permissions)
{
    for (size_t i = 0; i < acl.count; i++)
        if (acl.grants[i].permissions & permissions && admits(&acl.grants[i], caller))
            return true;
    return false;
}

static enum zk_code enter(const struct content *content, const struct caller *caller,
                          unsigned permissions)
{
    if (!content->exists)
        return ZK_NO_NODE;
    return acl_allows(content->acl, caller, permissions) ? ZK_OK : ZK_NO_AUTH;
}

/* ---- Reading -------------------------------------------------------------------------------- */

static void list_children(const struct znode *znode, moment when, struct zk_reply *reply)
{
    const char **names = world_alloc(znode_at(znode, when)->stat.children * sizeof *names);
    for (const struct znode *child = znode->first_child; child; child = child->sibling)
        if (znode_at(child, when)->exists)
            names[reply->child_count++] = strrchr(child->path, '/') + 1;
    reply->children = names;
}

struct zk_reply tree_read(const struct caller *caller, const struct zk_request *request,
                          moment when)
{
    const struct znode *znode = tree_find(request->path);
    const struct content *content = znode_at(znode, when);
    enum zk_code code =
        enter(content, caller, request->kind == ZK_GET_ACL ? ZK_READ | ZK_ADMIN : ZK_READ);
    if (code == ZK_NO_AUTH && request->kind == ZK_EXISTS)
        code = ZK_OK;
    struct zk_reply reply = {.code = code};
    if (code != ZK_OK)
        return reply;
    if (request->kind == ZK_CHILDREN)
        list_children(znode, when, &reply);
    else
        reply.stat = content->stat;
    if (request->kind == ZK_GET)
        reply.data = content->data;
    if (request->kind == ZK_GET_ACL)
        reply.acl = content->acl;
    return reply;
}

/* ---- Writing -------------------------------------------------------------------------------- */

static struct content *change(struct znode *znode)
{
    struct change *change = NEW(struct change);
    *change = (struct change){tree.changes, znode};
    tree.changes = change;
    struct content *content = world_copy(znode->content, sizeof *content);
    content->older = znode->content;
    content->since = ++tree.now;
    znode->content = content;
    return content;
}

static struct content *touch(struct znode *znode)
{
    struct content *content = change(znode);
    content->touched = content->since;
    return content;
}

static void undo_back_to(moment when)
{
    for (; tree.now > when; tree.now--, tree.changes = tree.changes->earlier)
        tree.changes->znode->content = tree.changes->znode->content->older;
}

static bool matches(int32_t version, int32_t expected)
{
    return expected == ZK_ANY_VERSION || expected == version;
}

static enum zk_code create(struct znode *znode, const struct caller *caller, const struct zk_op *op)
{
    const struct content *parent = znode->parent->content;
    enum zk_code code = op->acl.count ? enter(parent, caller, ZK_CREATE) : ZK_REJECTED;
    if (code != ZK_OK)
        return code;
    if (znode->content->exists)
        return ZK_NODE_EXISTS;
    if (parent->stat.ephemeral_owner)
        return ZK_REJECTED;
    struct content *content = touch(znode);
    content->exists = true;
    content->stat = (struct zk_stat){.ephemeral_owner = op->ephemeral ? caller->session : 0};
    content->data = op->data;
    content->acl = op->acl;
    change(znode->parent)->stat.children++;
    return ZK_OK;
}

static void unlink_znode(struct znode *znode)
{
    touch(znode)->exists = false;
    change(znode->parent)->stat.children--;
}

static enum zk_code erase(struct znode *znode, const struct caller *caller, const struct zk_op *op)
{
    enum zk_code code = enter(znode->parent->content, caller, ZK_DELETE);
    if (code != ZK_OK)
        return code;
    if (!znode->content->exists)
        return ZK_NO_NODE;
    if (!matches(znode->content->stat.version, op->version))
        return ZK_BAD_VERSION;
    if (znode->content->stat.children > 0)
        return ZK_NOT_EMPTY;
    unlink_znode(znode);
    return ZK_OK;
}

static enum zk_code apply(const struct caller *caller, const struct zk_op *op)
{
    struct znode *znode = tree_find(op->path);
    if (op->kind == ZK_OP_CREATE)
        return create(znode, caller, op);
    if (op->kind == ZK_OP_DELETE)
        return erase(znode, caller, op);

    enum zk_code code = enter(znode->content, caller, op->kind == ZK_OP_SET ? ZK_WRITE : ZK_READ);
    if (code == ZK_OK && !matches(znode->content->stat.version, op->version))
        code = ZK_BAD_VERSION;
    if (code == ZK_OK && op->kind == ZK_OP_SET) {
        struct content *content = touch(znode);
        content->data = op->data;
        content->stat.version++;
    }
    return code;
}

static enum zk_code set_acl(const struct caller *caller, const struct zk_request *request)
{
    struct znode *znode = tree_find(request->path);
    enum zk_code code = request->acl.count ? enter(znode->content, caller, ZK_ADMIN) : ZK_REJECTED;
    if (code != ZK_OK)
        return code;
    if (!matches(znode->content->stat.acl_version, request->acl_version))
        return ZK_BAD_VERSION;
    struct content *content = change(znode);
    content->acl = request->acl;
    content->stat.acl_version++;
    return ZK_OK;
}

struct zk_reply tree_write(const struct caller *caller, const struct zk_request *request)
{
    if (request->kind == ZK_SET_ACL)
        return (struct zk_reply){.code = set_acl(caller, request)};
    moment before = tree.now;
    for (size_t i = 0; i < request->op_count; i++) {
        enum zk_code code = apply(caller, &request->ops[i]);
        if (code != ZK_OK) {
            undo_back_to(before);
            return (struct zk_reply){.code = code, .failed_op = i};
        }
    }
    return (struct zk_reply){.code = ZK_OK};
}

void tree_delete_ephemerals(int64_t session)
{
    for (const struct change *each = tree.changes; each; each = each->earlier)
        if (each->znode->content->exists && each->znode->content->stat.ephemeral_owner == session)
            unlink_znode(each->znode);
}
