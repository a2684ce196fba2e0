/* The live batches that a copy was built from, and the choice of the next one. Pure.
 *
 * Each batch applied gets a stamp: its place among all that this member has applied. Unlike batch
 * numbers, stamps keep rising when the member starts over or the store is replaced.
 */
#ifndef STATESTORE_JOURNAL_H
#define STATESTORE_JOURNAL_H

#include "statestore/batch.h"
#include "statestore/copy.h"

enum {
    /* What a znode counts for besides its data. Far more than its memory: it is about the data
     * that could be read in the time that one more read takes, and so bounds a cold start. */
    ZNODE_OVERHEAD_BYTES = 4096,
    JOURNAL_SLACK_BYTES = 8 * 1024 * 1024,
    MAX_DROPPED_BATCHES = 128, /* by one multi */
    NO_PARCEL = 0,
};

struct journal {
    struct copy copy;
    uint64_t store_id;
    uint64_t first; /* batches first to next - 1 are applied and live */
    uint64_t next;
    uint64_t next_stamp;
    uint64_t checksum; /* of batch next - 1, if first < next */
    uint64_t bytes;    /* of the live batches, overhead included */
    STAILQ_HEAD(, live_batch) live;
    bool parcel_waited; /* the last batch written was compaction alone */
};

/* A batch that is made, and not yet known to be stored. */
struct draft {
    struct zkha_bytes bytes; /* data is NULL if there was nothing to store */
    uint64_t first;          /* the batches before this one go when it is stored */
    uint64_t parcel;         /* NO_PARCEL if compaction needed the whole batch */
    size_t renewed;
    size_t changes; /* besides the renewals */
};

void journal_init(struct journal *journal, zkha_change_fn *on_change, void *arg);
void journal_clear(struct journal *journal);

/* Forgets the batches, and expects batch `first` of `store_id` next. The copy keeps its entries:
 * once the journal is read to its end, journal_sweep() deletes those that were not met again. */
void journal_start_over(struct journal *journal, uint64_t store_id, uint64_t first);
/* Deletes up to `limit` entries. Returns whether none is left to delete. */
bool journal_sweep(struct journal *journal, size_t limit);

enum journal_verdict {
    JOURNAL_APPLIED,
    JOURNAL_DAMAGED,  /* see `flaw` */
    JOURNAL_DIVERGED, /* a sound batch, which follows some other batch than the last applied */
};

/* Applies `bytes`, read as batch `next`, whole or not at all. */
enum journal_verdict journal_apply(struct journal *journal, struct zkha_bytes bytes,
                                   const char **flaw);

/* Makes batch `next` of the oldest parcel, `parcel`, and of a step of compaction if one is due.
 * Until the draft is settled or given up, the journal may change only by copy_queue(). */
struct draft journal_draft(const struct journal *journal, uint64_t parcel, uint64_t epoch);
/* The draft was stored. Frees it. */
void journal_settle(struct journal *journal, struct draft *draft);

#endif
