#include "statestore/multi.h"

/* The places of the operations that a reply can blame. */
enum {
    CHECK_EPOCH,
    CREATE_LOCK,
    CHECK_PREVIOUS,
    CREATE_BATCH,
};

static void add(struct multi *multi, struct zk_op op)
{
    multi->ops[multi->request.op_count++] = op;
}

static void add_on_batch(struct multi *multi, const struct layout *layout, uint64_t number,
                         struct zk_op op)
{
    struct path *path = &multi->paths[multi->path_count++];
    *path = layout_batch(layout, number);
    op.path = path->text;
    op.version = ZK_ANY_VERSION;
    add(multi, op);
}

void multi_build(struct multi *multi, const struct layout *layout, const struct ha_term *term,
                 struct zk_acl acl, const struct journal *journal, const struct draft *draft)
{
    multi->request = (struct zk_request){ZK_MULTI, .ops = multi->ops};
    multi->path_count = 0;
    const char *lock = layout->fencing_lock.text;

    add(multi, (struct zk_op){ZK_OP_CHECK, layout->epoch.text, .version = term->epoch_version});
    add(multi, (struct zk_op){ZK_OP_CREATE, lock, .acl = acl});
    add_on_batch(multi, layout, journal->next - 1, (struct zk_op){.kind = ZK_OP_CHECK});
    if (draft->bytes.data)
        add_on_batch(multi, layout, journal->next,
                     (struct zk_op){ZK_OP_CREATE, .data = draft->bytes, .acl = acl});
    for (uint64_t number = journal->first; number < draft->first; number++)
        add_on_batch(multi, layout, number, (struct zk_op){.kind = ZK_OP_DELETE});
    if (draft->first > journal->first) {
        multi->first = first_encode(draft->first);
        add(multi, (struct zk_op){ZK_OP_SET, layout->batches.text, ZK_ANY_VERSION,
                                  .data = note_bytes(&multi->first)});
    }
    add(multi, (struct zk_op){ZK_OP_DELETE, lock, .version = ZK_ANY_VERSION});
}

enum multi_outcome multi_outcome(const struct zk_reply *reply)
{
    if (reply->code == ZK_OK)
        return MULTI_STORED;
    if (reply->failed_op == CHECK_EPOCH && reply->code == ZK_BAD_VERSION)
        return MULTI_WRONG_EPOCH;
    if (reply->failed_op == CREATE_LOCK && reply->code == ZK_NO_AUTH)
        return MULTI_ROOT_DENIED;
    if ((reply->failed_op == CHECK_PREVIOUS && reply->code == ZK_NO_NODE) ||
        (reply->failed_op == CREATE_BATCH && reply->code == ZK_NODE_EXISTS))
        return MULTI_MISPLACED;
    return MULTI_REFUSED;
}
