/* The multi that carries each write of a term, and what its reply means. Pure. */
#ifndef STATESTORE_MULTI_H
#define STATESTORE_MULTI_H

#include "ha/member.h"
#include "statestore/journal.h"
#include "statestore/layout.h"

/* Its request points into it, so it must not be copied. */
struct multi {
    struct zk_request request;
    struct zk_op ops[MAX_DROPPED_BATCHES + 6];
    struct path paths[MAX_DROPPED_BATCHES + 2];
    size_t path_count;
    struct note first;
};

void multi_build(struct multi *multi, const struct layout *layout, const struct ha_term *term,
                 struct zk_acl acl, const struct journal *journal, const struct draft *draft);

enum multi_outcome {
    MULTI_STORED,
    MULTI_WRONG_EPOCH, /* the second fence */
    MULTI_ROOT_DENIED, /* the first fence */
    MULTI_MISPLACED,   /* the batch before is missing, or this one is there already */
    MULTI_REFUSED,
};

/* For any reply but ZK_UNKNOWN. */
enum multi_outcome multi_outcome(const struct zk_reply *reply);

#endif
