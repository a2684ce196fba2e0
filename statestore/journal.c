#include "statestore/journal.h"

#include <stdlib.h>
#include <sys/param.h>

#include "ha/support.h"

enum {
    RENEW_MIN_BYTES = 32 * 1024,
    /* With the largest commit, still well under ZooKeeper's 1 MB for a request. */
    RENEW_MAX_BYTES = 320 * 1024,
    BATCH_MAX_BYTES = ZKHA_COMMIT_MAX_BYTES + RENEW_MAX_BYTES,
};

struct live_batch {
    STAILQ_ENTRY(live_batch) link;
    size_t bytes;
};

void journal_init(struct journal *journal, zkha_change_fn *on_change, void *arg)
{
    *journal = (struct journal){0};
    copy_init(&journal->copy, on_change, arg);
    STAILQ_INIT(&journal->live);
}

static uint64_t first_stamp(const struct journal *journal)
{
    return journal->next_stamp - (journal->next - journal->first);
}

static void drop_before(struct journal *journal, uint64_t first)
{
    for (; journal->first < first; journal->first++) {
        struct live_batch *oldest = STAILQ_FIRST(&journal->live);
        STAILQ_REMOVE_HEAD(&journal->live, link);
        journal->bytes -= oldest->bytes;
        free(oldest);
    }
}

static void append(struct journal *journal, struct zkha_bytes bytes, uint64_t first)
{
    struct live_batch *newest = ha_alloc(1, sizeof *newest);
    newest->bytes = ZNODE_OVERHEAD_BYTES + bytes.size;
    STAILQ_INSERT_TAIL(&journal->live, newest, link);
    journal->bytes += newest->bytes;
    journal->checksum = batch_checksum(bytes);
    journal->next++;
    journal->next_stamp++;
    drop_before(journal, first);
}

void journal_clear(struct journal *journal)
{
    drop_before(journal, journal->next);
    copy_clear(&journal->copy);
}

void journal_start_over(struct journal *journal, uint64_t store_id, uint64_t first)
{
    drop_before(journal, journal->next);
    journal->store_id = store_id;
    journal->first = journal->next = first;
}

bool journal_sweep(struct journal *journal, size_t limit)
{
    return copy_sweep(&journal->copy, first_stamp(journal), limit);
}

static enum journal_verdict judge(const struct journal *journal, const struct batch_header *header,
                                  const char **flaw)
{
    if (header->store_id != journal->store_id || header->number != journal->next) {
        *flaw = "it belongs elsewhere";
        return JOURNAL_DAMAGED;
    }
    bool has_last = journal->first < journal->next;
    return has_last && header->previous != journal->checksum ? JOURNAL_DIVERGED : JOURNAL_APPLIED;
}

enum journal_verdict journal_apply(struct journal *journal, struct zkha_bytes bytes,
                                   const char **flaw)
{
    struct batch batch;
    *flaw = batch_decode(bytes, &batch);
    if (*flaw)
        return JOURNAL_DAMAGED;
    enum journal_verdict verdict = judge(journal, &batch.header, flaw);
    if (verdict == JOURNAL_APPLIED) {
        for (size_t i = 0; i < batch.count; i++)
            copy_apply(&journal->copy, &batch.changes[i], journal->next_stamp);
        append(journal, bytes, batch.header.first);
    }
    batch_free(&batch);
    return verdict;
}

/* Chooses the oldest entries to put again, and the batches that this leaves empty, for a batch
 * that already has `size` bytes. Renewing at least as much as is written bounds the journal: it
 * grows by no more than the live data while compaction passes over it once.
 * Returns false if compaction is due and can do nothing. */
static bool plan_compaction(const struct journal *journal, size_t size, struct draft *draft)
{
    if (journal->bytes <= 2 * journal->copy.stored_bytes + JOURNAL_SLACK_BYTES)
        return true;
    size_t budget = MIN(MAX(size, RENEW_MIN_BYTES), RENEW_MAX_BYTES);
    uint64_t oldest = first_stamp(journal);
    uint64_t kept = MIN(oldest + MAX_DROPPED_BATCHES, journal->next_stamp - 1);
    size_t renewed_bytes = 0;
    const struct entry *entry;
    TAILQ_FOREACH(entry, &journal->copy.stored.in_order, in_order) {
        if (entry->stamp >= kept)
            break;
        struct zkha_change change = entry_change(entry);
        if (renewed_bytes >= budget ||
            size + renewed_bytes + change_size(&change) > BATCH_MAX_BYTES) {
            kept = entry->stamp;
            break;
        }
        renewed_bytes += change_size(&change);
        draft->renewed++;
    }
    draft->first += kept - oldest;
    return draft->renewed > 0 || kept > oldest;
}

static size_t measure_parcel(const struct copy *copy, uint64_t parcel, size_t *size)
{
    size_t count = 0;
    const struct entry *entry;
    TAILQ_FOREACH(entry, &copy->queued.in_order, in_order) {
        if (entry->stamp != parcel)
            break;
        struct zkha_change change = entry_change(entry);
        *size += change_size(&change);
        count++;
    }
    return count;
}

static void list_oldest(const struct layer *layer, struct zkha_change *changes, size_t count)
{
    const struct entry *entry = TAILQ_FIRST(&layer->in_order);
    for (size_t i = 0; i < count; i++, entry = TAILQ_NEXT(entry, in_order))
        changes[i] = entry_change(entry);
}

struct draft journal_draft(const struct journal *journal, uint64_t parcel, uint64_t epoch)
{
    struct draft draft = {.first = journal->first, .parcel = parcel};
    size_t size = 0;
    size_t count = measure_parcel(&journal->copy, parcel, &size);
    if (count == 0)
        return draft;
    bool stuck = !plan_compaction(journal, size, &draft);
    if (stuck && !journal->parcel_waited) {
        /* A huge entry and a huge parcel do not fit in one batch, so they take turns. */
        draft.parcel = NO_PARCEL;
        count = 0;
        plan_compaction(journal, 0, &draft);
    }

    draft.changes = count;
    struct batch batch = {
        .header = {journal->store_id, journal->next, epoch, draft.first, journal->checksum},
        .changes = ha_alloc(draft.renewed + count, sizeof *batch.changes),
        .count = draft.renewed + count,
    };
    /* Renewals come first, so that a change to the same key wins. */
    list_oldest(&journal->copy.stored, batch.changes, draft.renewed);
    list_oldest(&journal->copy.queued, batch.changes + draft.renewed, count);
    draft.bytes = batch_encode(&batch);
    free(batch.changes);
    return draft;
}

void journal_settle(struct journal *journal, struct draft *draft)
{
    if (!draft->bytes.data)
        return;
    copy_renew(&journal->copy, draft->renewed, journal->next_stamp);
    copy_settle(&journal->copy, draft->parcel, journal->next_stamp);
    append(journal, draft->bytes, draft->first);
    journal->parcel_waited = draft->parcel == NO_PARCEL;
    batch_free_bytes(&draft->bytes);
}
