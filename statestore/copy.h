/* One member's copy of the map: what is stored, and over it what is queued. Pure.
 *
 * Queued changes are grouped in parcels, each of which will be one batch. Stored entries are kept
 * in order of age, so that compaction and starting over both find theirs at the front. Every
 * change to what copy_get() answers is told to on_change, once it is made.
 */
#ifndef STATESTORE_COPY_H
#define STATESTORE_COPY_H

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <zkha.h>

/* A key and its value in one allocation. It moves from queued to stored without being copied. */
struct entry {
    TAILQ_ENTRY(entry) in_order;
    uint64_t stamp; /* queued: its parcel. Stored: its batch's stamp (see journal.h) */
    RB_ENTRY(entry) by_key;
    uint32_t value_size;
    uint16_t key_size;
    bool deleted;    /* queued only */
    bool superseded; /* queued only: a later parcel has this key, so this is not in the tree */
    uint8_t bytes[];
};

/* A tree, as no insertion may pause to rehash millions of keys. */
struct layer {
    RB_HEAD(entry_tree, entry) by_key;
    TAILQ_HEAD(, entry) in_order; /* of stamp */
};

struct copy {
    struct layer stored;
    struct layer queued;
    uint64_t stored_keys;
    uint64_t stored_bytes; /* by change_size() */
    uint64_t queued_bytes;
    zkha_change_fn *on_change; /* may be NULL */
    void *arg;
    bool telling; /* inside on_change */
};

void copy_init(struct copy *copy, zkha_change_fn *on_change, void *arg);
void copy_clear(struct copy *copy);

struct zkha_bytes copy_get(const struct copy *copy, struct zkha_bytes key);
struct zkha_change entry_change(const struct entry *entry);

/* Queues checked changes. Parcel numbers never fall; a parcel keeps one change for each key. */
void copy_queue(struct copy *copy, const struct zkha_change *changes, size_t count,
                uint64_t parcel);
/* The oldest `count` stored entries were put again, in the batch stamped `stamp`. */
void copy_renew(struct copy *copy, size_t count, uint64_t stamp);
/* The oldest parcel, `parcel`, was stored in the batch stamped `stamp`. */
void copy_settle(struct copy *copy, uint64_t parcel, uint64_t stamp);
/* Takes back up to `limit` queued changes. Returns whether none is left. */
bool copy_undo(struct copy *copy, size_t limit);

/* Applies a change that was read, while nothing is queued. */
void copy_apply(struct copy *copy, const struct zkha_change *change, uint64_t stamp);
/* Deletes up to `limit` stored entries that are older than `stamp`. Returns whether none is left.
 */
bool copy_sweep(struct copy *copy, uint64_t stamp, size_t limit);

/* Each stored entry, in order of key. */
void copy_each(const struct copy *copy, zkha_change_fn *visit, void *arg);

#endif
