/* zkha_format(): marks the store incomplete, empties it, fills it, and only then puts it in
 * service.
 *
 * Every write after the first checks the version node, so of two calls at once only the later
 * goes on. */
#include "ha/support.h"
#include "statestore/admin/walk.h"

enum {
    ATTEMPTS = 5,
    DELETES_PER_MULTI = 500,
};

struct format {
    struct client client;
    bool replace;
    const struct zkha_change *entries;
    size_t count;
    uint64_t store_id;
    struct zk_op fence; /* the version node is as this call left it */
};

/* A znode that the store needs, as it was found. */
struct found {
    const char *path;
    bool exists;
    struct zk_stat stat;
};

static enum zkha_status note_found(struct client *client, enum zk_code code, struct found *found)
{
    found->exists = code == ZK_OK;
    found->stat = client->stat;
    return client_status(client, code == ZK_NO_NODE ? ZK_OK : code, found->path);
}

static enum zkha_status look_for(struct client *client, struct found *found)
{
    return note_found(client, client_exists(client, found->path), found);
}

/* Creating is tried only if need be: an operator may have made the znode under a closed parent. */
static enum zkha_status ensure(struct client *client, const char *path, struct zk_acl acl)
{
    enum zk_code code = client_exists(client, path);
    if (code == ZK_NO_NODE)
        code = client_multi(client, &(struct zk_op){ZK_OP_CREATE, path, .acl = acl}, 1);
    return client_status(client, code == ZK_NODE_EXISTS ? ZK_OK : code, path);
}

/* Makes the root, or takes it back from the last active's claim. */
static enum zkha_status open_root(struct client *client)
{
    const char *root = client->layout.root.text;
    struct zk_acl shared = client->access->shared;
    enum zkha_status status = ensure(client, STORES_PATH, client->access->common);
    if (status == ZKHA_OK)
        status = ensure(client, client->layout.home.text, shared);
    if (status == ZKHA_OK)
        status = ensure(client, root, shared);
    if (status == ZKHA_OK)
        status = client_status(client, client_set_acl(client, root, shared), root);
    return status;
}

static struct zk_op put(const struct client *client, const struct found *found,
                        struct zkha_bytes data)
{
    return (struct zk_op){found->exists ? ZK_OP_SET : ZK_OP_CREATE, found->path,
                          found->stat.version, data, .acl = client->access->shared};
}

/* Takes the old store out of service. Bumping the epoch fences whoever believes that it is active,
 * and fails if anyone has won since the lock was seen to be free. */
static enum zkha_status seize(struct format *format, const struct found *epoch,
                              const struct found *version, const struct found *batches)
{
    struct client *client = &format->client;
    struct note mark = version_encode(format->store_id, true);
    struct note first = first_encode(FIRST_BATCH);
    struct zk_op ops[] = {
        put(client, version, note_bytes(&mark)),
        put(client, epoch, (struct zkha_bytes){0}),
        put(client, batches, note_bytes(&first)),
    };
    enum zk_code code = client_multi(client, ops, HA_COUNT(ops));
    if (code == ZK_OK)
        format->fence = (struct zk_op){ZK_OP_CHECK, version->path,
                                       .version = version->exists ? version->stat.version + 1 : 0};
    return client_status(client, code, client->layout.root.text);
}

static enum zkha_status delete_batches(struct format *format)
{
    struct client *client = &format->client;
    struct listing old;
    enum zk_code code = list_children(client, client->layout.batches.text, &old);
    for (size_t i = 0; i < old.count && code == ZK_OK;) {
        struct zk_op ops[1 + DELETES_PER_MULTI] = {format->fence};
        size_t count = 1;
        while (count < HA_COUNT(ops) && i < old.count)
            ops[count++] = (struct zk_op){ZK_OP_DELETE, old.paths[i++], .version = ZK_ANY_VERSION};
        code = client_multi(client, ops, count);
    }
    listing_free(&old);
    return client_status(client, code, client->layout.batches.text);
}

static size_t count_fitting(const struct zkha_change *entries, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += change_size(&entries[i]);
        if (i > 0 && size > BATCH_TARGET_BYTES)
            return i;
    }
    return count;
}

/* Writes at least one batch, as each later write checks that the one before it exists. */
static enum zkha_status write_batches(struct format *format)
{
    struct client *client = &format->client;
    struct batch batch = {
        .header = {format->store_id, FIRST_BATCH, .first = FIRST_BATCH},
        .changes = (struct zkha_change *)format->entries,
    };
    for (size_t left = format->count;; batch.changes += batch.count, batch.header.number++) {
        batch.count = count_fitting(batch.changes, left);
        left -= batch.count;
        struct zkha_bytes bytes = batch_encode(&batch);
        struct path path = layout_batch(&client->layout, batch.header.number);
        struct zk_op ops[] = {
            format->fence,
            {ZK_OP_CREATE, path.text, .data = bytes, .acl = client->access->shared},
        };
        enum zk_code code = client_multi(client, ops, HA_COUNT(ops));
        batch.header.previous = batch_checksum(bytes);
        batch_free_bytes(&bytes);
        if (code != ZK_OK || left == 0)
            return client_status(client, code, client->layout.batches.text);
    }
}

static enum zkha_status fill(struct format *format)
{
    enum zkha_status status = delete_batches(format);
    if (status == ZKHA_OK)
        status = write_batches(format);
    if (status != ZKHA_OK)
        return status;
    struct note mark = version_encode(format->store_id, false);
    struct zk_op op = {ZK_OP_SET, format->fence.path, format->fence.version,
                       .data = note_bytes(&mark)};
    return client_status(&format->client, client_multi(&format->client, &op, 1), op.path);
}

static enum zkha_status refuse_to_replace(struct client *client)
{
    ha_refuse(client->error, "there is a store at %s already; replacing it must be confirmed",
              client->layout.root.text);
    return ZKHA_EXISTS;
}

static enum zkha_status attempt(struct format *format)
{
    struct client *client = &format->client;
    struct found version = {.path = client->layout.version.text};
    struct found epoch = {.path = client->layout.epoch.text};
    struct found batches = {.path = client->layout.batches.text};
    struct version old;
    enum zkha_status status = note_found(client, client_read_version(client, &old), &version);
    if (status == ZKHA_OK)
        status = look_for(client, &batches);
    if (status != ZKHA_OK)
        return status;
    if (old.store_id == format->store_id && !old.incomplete)
        return ZKHA_OK; /* the last attempt lost only its final reply */
    if (!format->replace && !old.incomplete && (version.exists || batches.exists))
        return refuse_to_replace(client);

    status = look_for(client, &epoch);
    if (status == ZKHA_OK)
        status = client_check_idle(client);
    if (status == ZKHA_OK)
        status = open_root(client);
    if (status == ZKHA_OK)
        status = seize(format, &epoch, &version, &batches);
    return status == ZKHA_OK ? fill(format) : status;
}

static enum zkha_status check_entries(const struct zkha_change *entries, size_t count,
                                      struct zkha_error *error)
{
    for (size_t i = 0; i < count; i++) {
        size_t size;
        enum zkha_status status = changes_check(entries ? &entries[i] : NULL, 1, &size);
        if (status != ZKHA_OK) {
            ha_refuse(error, "entry %zu needs a key of 1 to %d bytes, and at most %d bytes in all",
                      i + 1, ZKHA_KEY_MAX_BYTES, ZKHA_COMMIT_MAX_BYTES - CHANGE_OVERHEAD_BYTES);
            return status;
        }
    }
    return ZKHA_OK;
}

enum zkha_status zkha_format(const struct zkha_cluster *cluster, bool replace,
                             const struct zkha_change *entries, size_t count, uint32_t patience_ms,
                             struct zkha_error *error)
{
    struct format format = {.replace = replace, .entries = entries, .count = count};
    struct client *client = &format.client;
    enum zkha_status status = check_entries(entries, count, error);
    if (status == ZKHA_OK)
        status = client_open(client, cluster, patience_ms, error);
    if (status != ZKHA_OK)
        return status;
    while (format.store_id == 0)
        client->host->ops->random(client->host, &format.store_id, sizeof format.store_id);
    for (int i = 0; i < ATTEMPTS; i++) {
        status = attempt(&format);
        /* A conflict after the store was seized means that a later call has taken over. */
        bool lost_race = status == ZKHA_STALE && !format.fence.path;
        if (!lost_race && status != ZKHA_UNREACHABLE)
            break;
    }
    client_close(client);
    return status;
}
