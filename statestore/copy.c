#include "statestore/copy.h"

#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "statestore/batch.h"

static int compare_key(struct zkha_bytes key, const struct entry *entry)
{
    size_t shared = key.size < entry->key_size ? key.size : entry->key_size;
    int order = memcmp(key.data, entry->bytes, shared);
    return order != 0 ? order : (key.size > entry->key_size) - (key.size < entry->key_size);
}

static int compare_entries(const struct entry *a, const struct entry *b)
{
    return compare_key((struct zkha_bytes){a->bytes, a->key_size}, b);
}

RB_GENERATE_INTERNAL(entry_tree, entry, by_key, compare_entries, __attribute__((unused)) static)

/* RB_FIND would need the key copied into an entry. */
static struct entry *find(const struct layer *layer, struct zkha_bytes key)
{
    struct entry *entry = RB_ROOT(&layer->by_key);
    while (entry) {
        int order = compare_key(key, entry);
        if (order == 0)
            break;
        entry = order < 0 ? RB_LEFT(entry, by_key) : RB_RIGHT(entry, by_key);
    }
    return entry;
}

/* Adds `entry` as the newest. Returns the one that it displaced from the tree, still in order. */
static struct entry *insert(struct layer *layer, struct entry *entry)
{
    TAILQ_INSERT_TAIL(&layer->in_order, entry, in_order);
    struct entry *old = RB_INSERT(entry_tree, &layer->by_key, entry);
    if (old) {
        RB_REMOVE(entry_tree, &layer->by_key, old);
        RB_INSERT(entry_tree, &layer->by_key, entry);
    }
    return old;
}

static struct entry *entry_new(const struct zkha_change *change, uint64_t stamp)
{
    size_t value_size = change->value.data ? change->value.size : 0;
    struct entry *entry = ha_alloc(1, sizeof *entry + change->key.size + value_size);
    entry->stamp = stamp;
    entry->key_size = (uint16_t)change->key.size;
    entry->value_size = (uint32_t)value_size;
    entry->deleted = !change->value.data;
    memcpy(entry->bytes, change->key.data, change->key.size);
    if (value_size > 0)
        memcpy(entry->bytes + change->key.size, change->value.data, value_size);
    return entry;
}

struct zkha_change entry_change(const struct entry *entry)
{
    return (struct zkha_change){
        .key = {entry->bytes, entry->key_size},
        .value = {entry->deleted ? NULL : entry->bytes + entry->key_size, entry->value_size},
    };
}

static size_t entry_size(const struct entry *entry)
{
    struct zkha_change change = entry_change(entry);
    return change_size(&change);
}

static struct zkha_bytes value_of(const struct entry *entry)
{
    return entry ? entry_change(entry).value : (struct zkha_bytes){0};
}

static bool same_value(struct zkha_bytes a, struct zkha_bytes b)
{
    if (!a.data || !b.data)
        return a.data == b.data;
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void tell(struct copy *copy, const struct entry *entry, struct zkha_bytes value)
{
    if (!copy->on_change)
        return;
    copy->telling = true;
    copy->on_change(copy->arg, &(struct zkha_change){entry_change(entry).key, value});
    copy->telling = false;
}

void copy_init(struct copy *copy, zkha_change_fn *on_change, void *arg)
{
    *copy = (struct copy){.on_change = on_change, .arg = arg};
    TAILQ_INIT(&copy->stored.in_order);
    TAILQ_INIT(&copy->queued.in_order);
}

static void free_entries(struct layer *layer)
{
    struct entry *entry, *next;
    TAILQ_FOREACH_SAFE(entry, &layer->in_order, in_order, next)
        free(entry);
}

void copy_clear(struct copy *copy)
{
    free_entries(&copy->stored);
    free_entries(&copy->queued);
    copy_init(copy, copy->on_change, copy->arg);
}

struct zkha_bytes copy_get(const struct copy *copy, struct zkha_bytes key)
{
    const struct entry *queued = find(&copy->queued, key);
    return value_of(queued ? queued : find(&copy->stored, key));
}

void copy_each(const struct copy *copy, zkha_change_fn *visit, void *arg)
{
    struct entry *entry;
    RB_FOREACH(entry, entry_tree, (struct entry_tree *)&copy->stored.by_key) {
        struct zkha_change change = entry_change(entry);
        visit(arg, &change);
    }
}

/* ---- What is stored ---- */

static void unlist_stored(struct copy *copy, struct entry *entry)
{
    TAILQ_REMOVE(&copy->stored.in_order, entry, in_order);
    copy->stored_keys--;
    copy->stored_bytes -= entry_size(entry);
}

/* Returns the entry that `entry` replaces or deletes, if any, for the caller to free. The copy
 * keeps `entry` unless it is a deletion. */
static struct entry *store(struct copy *copy, struct entry *entry)
{
    struct entry *old;
    if (entry->deleted) {
        old = find(&copy->stored, entry_change(entry).key);
        if (old)
            RB_REMOVE(entry_tree, &copy->stored.by_key, old);
    } else {
        old = insert(&copy->stored, entry);
        copy->stored_keys++;
        copy->stored_bytes += entry_size(entry);
    }
    if (old)
        unlist_stored(copy, old);
    return old;
}

void copy_apply(struct copy *copy, const struct zkha_change *change, uint64_t stamp)
{
    struct entry *entry = entry_new(change, stamp);
    struct entry *old = store(copy, entry);
    if (!same_value(value_of(old), value_of(entry)))
        tell(copy, entry, value_of(entry));
    free(old);
    if (entry->deleted)
        free(entry);
}

bool copy_sweep(struct copy *copy, uint64_t stamp, size_t limit)
{
    struct entry *entry, *next;
    TAILQ_FOREACH_SAFE(entry, &copy->stored.in_order, in_order, next) {
        if (entry->stamp >= stamp)
            break;
        if (limit-- == 0)
            return false;
        RB_REMOVE(entry_tree, &copy->stored.by_key, entry);
        unlist_stored(copy, entry);
        tell(copy, entry, (struct zkha_bytes){0});
        free(entry);
    }
    return true;
}

void copy_renew(struct copy *copy, size_t count, uint64_t stamp)
{
    for (; count > 0; count--) {
        struct entry *entry = TAILQ_FIRST(&copy->stored.in_order);
        TAILQ_REMOVE(&copy->stored.in_order, entry, in_order);
        TAILQ_INSERT_TAIL(&copy->stored.in_order, entry, in_order);
        entry->stamp = stamp;
    }
}

/* ---- What is queued ---- */

static void unqueue(struct copy *copy, struct entry *entry)
{
    if (!entry->superseded)
        RB_REMOVE(entry_tree, &copy->queued.by_key, entry);
    TAILQ_REMOVE(&copy->queued.in_order, entry, in_order);
    copy->queued_bytes -= entry_size(entry);
}

static void enqueue(struct copy *copy, struct entry *entry)
{
    copy->queued_bytes += entry_size(entry);
    struct entry *old = insert(&copy->queued, entry);
    if (!old)
        return;
    old->superseded = true;
    if (old->stamp == entry->stamp) {
        unqueue(copy, old);
        free(old);
    }
}

void copy_queue(struct copy *copy, const struct zkha_change *changes, size_t count, uint64_t parcel)
{
    /* Copy all first: a change may point into an entry that an earlier change will free. */
    TAILQ_HEAD(, entry) fresh = TAILQ_HEAD_INITIALIZER(fresh);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = entry_new(&changes[i], parcel);
        TAILQ_INSERT_TAIL(&fresh, entry, in_order);
    }
    struct entry *entry, *next;
    TAILQ_FOREACH_SAFE(entry, &fresh, in_order, next) {
        enqueue(copy, entry);
        tell(copy, entry, value_of(entry));
    }
}

void copy_settle(struct copy *copy, uint64_t parcel, uint64_t stamp)
{
    struct entry *entry, *next;
    TAILQ_FOREACH_SAFE(entry, &copy->queued.in_order, in_order, next) {
        if (entry->stamp != parcel)
            break;
        unqueue(copy, entry);
        entry->stamp = stamp;
        free(store(copy, entry));
        if (entry->deleted)
            free(entry);
    }
}

bool copy_undo(struct copy *copy, size_t limit)
{
    struct entry *entry, *next;
    TAILQ_FOREACH_SAFE(entry, &copy->queued.in_order, in_order, next) {
        if (limit-- == 0)
            return false;
        unqueue(copy, entry);
        if (!entry->superseded) {
            struct zkha_bytes stored = value_of(find(&copy->stored, entry_change(entry).key));
            if (!same_value(stored, value_of(entry)))
                tell(copy, entry, stored);
        }
        free(entry);
    }
    return true;
}
