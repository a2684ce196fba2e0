#include "ha/znodes.h"

#include "ha/support.h"
#include "proto/election.pb-c.h"

#include <stdlib.h>
#include <string.h>

void ha_znodes_init(struct ha_znodes *znodes)
{
    znodes->host->ops->random(znodes->host, &znodes->process, sizeof znodes->process);
    char *directory = znodes->directory = ha_format(HA_ELECTION_ROOT "/%s", znodes->cluster_id);
    znodes->paths[HA_PATH_LOCK] = ha_format("%s/" HA_LOCK_NAME, directory);
    znodes->paths[HA_PATH_EPOCH] = ha_format("%s/EpochNode", directory);
    znodes->paths[HA_PATH_BREADCRUMB] = ha_format("%s/" HA_BREADCRUMB_NAME, directory);
    znodes->paths[HA_PATH_SEAT] =
        ha_format("%s/" HA_SEAT_PREFIX "%s", directory, znodes->member_id);
}

void ha_znodes_free(struct ha_znodes *znodes)
{
    free(znodes->directory);
    for (size_t i = 0; i < HA_PATH_COUNT; i++)
        free(znodes->paths[i]);
}

/* ---- Reading -------------------------------------------------------------------------------- */

static enum ha_kin kin_of(const struct ha_znodes *znodes, const Election__Member *named)
{
    if (named->has_process && named->process == znodes->process)
        return HA_THIS_PROCESS;
    bool same = named->member_id && strcmp(named->member_id, znodes->member_id) == 0 &&
                named->address && *named->address && strcmp(named->address, znodes->address) == 0;
    return same ? HA_SAME_ADDRESS : HA_STRANGER;
}

/* Anyone whom the ACL admits may have written it, so content that makes no sense names nobody. */
static void decode(const struct ha_znodes *znodes, const struct zk_reply *reply,
                   struct ha_znode *znode)
{
    *znode = (struct ha_znode){
        .exists = true, .version = reply->stat.version, .owner = reply->stat.ephemeral_owner};
    Election__Member *named = election__member__unpack(NULL, reply->data.size, reply->data.data);
    if (!named)
        return;
    ha_copy_line(znode->member, sizeof znode->member, named->member_id);
    ha_copy_line(znode->address, sizeof znode->address, named->address);
    znode->process = named->process;
    znode->session = named->session;
    znode->epoch = named->epoch;
    znode->kin = kin_of(znodes, named);
    election__member__free_unpacked(named, NULL);
}

static void ask(struct ha_znodes *znodes, int kind, uint64_t path, zk_reply_fn *done)
{
    struct zk_request request = {.kind = kind, .path = znodes->paths[path], .watch = true};
    znodes->replies_owed++;
    znodes->host->ops->send(znodes->session, &request, done, znodes, path);
}

static void count_reply(struct ha_znodes *znodes, enum zk_code code)
{
    if (code != ZK_OK && code != ZK_NO_NODE && znodes->code == ZK_OK)
        znodes->code = code;
    if (--znodes->replies_owed > 0)
        return;
    if (znodes->torn && znodes->code == ZK_OK)
        ha_znodes_read(znodes, znodes->session);
    else
        znodes->on_done(
            znodes->arg,
            (struct ha_event){.kind = HA_EV_READ, .code = znodes->code, .view = &znodes->view});
}

static void on_exists(void *arg, uint64_t path, const struct zk_reply *reply)
{
    (void)path;
    struct ha_znodes *znodes = arg;
    znodes->torn |= reply->code == ZK_OK; /* it appeared while nothing watched for it */
    count_reply(znodes, reply->code);
}

static void on_got(void *arg, uint64_t path, const struct zk_reply *reply)
{
    struct ha_znodes *znodes = arg;
    struct ha_view *view = &znodes->view;
    struct ha_znode *slots[HA_PATH_COUNT] = {&view->lock, &view->epoch, &view->breadcrumb,
                                             &view->seat};
    if (reply->code == ZK_OK)
        decode(znodes, reply, slots[path]);
    else if (reply->code == ZK_NO_NODE)
        ask(znodes, ZK_EXISTS, path, on_exists); /* a get that fails leaves no watch */
    count_reply(znodes, reply->code);
}

void ha_znodes_read(struct ha_znodes *znodes, struct zk_session *session)
{
    znodes->session = session;
    znodes->view = (struct ha_view){0};
    znodes->replies_owed = 0;
    znodes->code = ZK_OK;
    znodes->torn = false;
    for (uint64_t path = 0; path < HA_PATH_COUNT; path++)
        ask(znodes, ZK_GET, path, on_got);
}

/* ---- Writing -------------------------------------------------------------------------------- */

enum {
    MAX_OPS = 6,
    MAX_CONTENT_BYTES = 2 * HA_NAME_MAX_BYTES + HA_ADDRESS_MAX_BYTES + 64,
};

struct multi {
    struct ha_znodes *znodes;
    const struct ha_view *view;
    struct zk_op ops[MAX_OPS];
    size_t count;
    uint8_t info[MAX_CONTENT_BYTES], member[MAX_CONTENT_BYTES]; /* what the ops point into */
};

static const struct zkha_bytes nothing;

static struct zkha_bytes encode_info(struct multi *multi, const char *member_id)
{
    Election__ActiveInfo info = ELECTION__ACTIVE_INFO__INIT;
    info.cluster_id = (char *)multi->znodes->cluster_id;
    info.member_id = (char *)member_id;
    return (struct zkha_bytes){multi->info, election__active_info__pack(&info, multi->info)};
}

static struct zkha_bytes encode_member(struct multi *multi, const char *address, uint64_t process,
                                       int64_t session, uint64_t epoch)
{
    Election__Member member = ELECTION__MEMBER__INIT;
    member.member_id = (char *)multi->znodes->member_id;
    member.address = (char *)address;
    member.process = process;
    member.session = session;
    member.epoch = epoch;
    member.has_process = true;
    member.has_session = member.has_epoch = epoch != 0;
    return (struct zkha_bytes){multi->member, election__member__pack(&member, multi->member)};
}

static struct zkha_bytes encode_self(struct multi *multi, int64_t session, uint64_t epoch)
{
    return encode_member(multi, multi->znodes->address, multi->znodes->process, session, epoch);
}

static void add(struct multi *multi, int kind, enum ha_path path, int32_t version,
                struct zkha_bytes data)
{
    multi->ops[multi->count++] = (struct zk_op){
        .kind = kind,
        .path = multi->znodes->paths[path],
        .version = version,
        .data = data,
        .acl = kind == ZK_OP_CREATE ? multi->znodes->access->shared : (struct zk_acl){0},
        .ephemeral = path == HA_PATH_LOCK || path == HA_PATH_SEAT,
    };
}

static void add_replacement(struct multi *multi, enum ha_path path, const struct ha_znode *old,
                            struct zkha_bytes data)
{
    if (old->exists)
        add(multi, ZK_OP_DELETE, path, old->version, nothing);
    add(multi, ZK_OP_CREATE, path, 0, data);
}

static void add_breadcrumb(struct multi *multi)
{
    const struct ha_znode *old = &multi->view->breadcrumb;
    add(multi, old->exists ? ZK_OP_SET : ZK_OP_CREATE, HA_PATH_BREADCRUMB, old->version,
        encode_info(multi, multi->znodes->member_id));
}

static void add_win(struct multi *multi, int64_t session_id, const struct ha_write *write)
{
    struct zkha_bytes info = encode_info(multi, multi->znodes->member_id);
    add(multi, ZK_OP_SET, HA_PATH_EPOCH, multi->view->epoch.version,
        encode_self(multi, session_id, write->epoch));
    add_replacement(multi, HA_PATH_LOCK, &multi->view->lock, info);
    for (int32_t version = 0; version < HA_LOCK_FIRST_VERSION; version++)
        add(multi, ZK_OP_SET, HA_PATH_LOCK, version, info);
    if (write->with_breadcrumb)
        add_breadcrumb(multi);
}

static void add_ops(struct multi *multi, int64_t session_id, const struct ha_write *write)
{
    const struct ha_view *view = multi->view;
    if (write->kind > HA_WRITE_WIN)
        add(multi, ZK_OP_CHECK, HA_PATH_EPOCH, view->epoch.version, nothing);
    switch (write->kind) {
    case HA_WRITE_DIRECTORY:
        multi->ops[multi->count++] = (struct zk_op){.kind = ZK_OP_CREATE,
                                                    .path = multi->znodes->directory,
                                                    .acl = multi->znodes->access->shared};
        break;
    case HA_WRITE_EPOCH_NODE:
        add(multi, ZK_OP_CREATE, HA_PATH_EPOCH, 0, nothing);
        break;
    case HA_WRITE_SEAT:
        add_replacement(multi, HA_PATH_SEAT, &view->seat, encode_self(multi, 0, 0));
        break;
    case HA_WRITE_KNOCK:
        add(multi, ZK_OP_SET, HA_PATH_SEAT, view->seat.version,
            encode_member(multi, view->seat.address, view->seat.process, 0, 0));
        break;
    case HA_WRITE_STAY:
        add(multi, ZK_OP_SET, HA_PATH_SEAT, view->seat.version, encode_self(multi, 0, 0));
        break;
    case HA_WRITE_WIN:
        add_win(multi, session_id, write);
        break;
    case HA_WRITE_BREADCRUMB:
        add_breadcrumb(multi);
        break;
    case HA_WRITE_CHALLENGE:
    case HA_WRITE_ANSWER:
        add(multi, ZK_OP_SET, HA_PATH_LOCK, view->lock.version,
            encode_info(multi, view->lock.member));
        break;
    case HA_WRITE_UNLOCK:
        add(multi, ZK_OP_DELETE, HA_PATH_LOCK, view->lock.version, nothing);
        if (write->with_breadcrumb)
            add(multi, ZK_OP_DELETE, HA_PATH_BREADCRUMB, view->breadcrumb.version, nothing);
        break;
    case HA_WRITE_CONFIRM:
    case HA_WRITE_NONE:
        break;
    }
}

static void on_written(void *arg, uint64_t kind, const struct zk_reply *reply)
{
    struct ha_znodes *znodes = arg;
    /* The root was asked for just before the directory. If it is still missing, we may not make it.
     */
    bool no_root = kind == HA_WRITE_DIRECTORY && reply->code == ZK_NO_NODE;
    if (kind != HA_WRITE_NONE)
        znodes->on_done(znodes->arg, (struct ha_event){.kind = HA_EV_WRITTEN,
                                                       .code = no_root ? ZK_NO_AUTH : reply->code});
}

static void send_multi(struct ha_znodes *znodes, struct zk_session *session,
                       const struct zk_op *ops, size_t count, enum ha_write_kind kind)
{
    struct zk_request request = {.kind = ZK_MULTI, .ops = ops, .op_count = count};
    znodes->host->ops->send(session, &request, on_written, znodes, kind);
}

void ha_znodes_write(struct ha_znodes *znodes, struct zk_session *session, int64_t session_id,
                     const struct ha_view *view, const struct ha_write *write)
{
    if (write->kind == HA_WRITE_DIRECTORY) {
        struct zk_op root = {
            .kind = ZK_OP_CREATE, .path = HA_ELECTION_ROOT, .acl = znodes->access->common};
        send_multi(znodes, session, &root, 1, HA_WRITE_NONE);
    }
    struct multi multi = {.znodes = znodes, .view = view};
    add_ops(&multi, session_id, write);
    send_multi(znodes, session, multi.ops, multi.count, write->kind);
}
