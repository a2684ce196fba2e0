/* One round trip of a follower's reads: all are sent together, and answered as one.
 *
 * Replies keep the order of requests, and a session never sees the store go back. So each finding
 * below is at least as new as those listed before it.
 */
#ifndef STATESTORE_ROUND_H
#define STATESTORE_ROUND_H

#include "statestore/layout.h"

enum {
    ROUND_MAX_BATCHES = 256,
};

struct round_plan {
    bool sync;   /* write first, so that no read is stale */
    bool survey; /* read and watch the version node */
    bool verify; /* read batch from - 1 again */
    uint64_t from;
    size_t count; /* of batches to read */
    bool watch;   /* for batch from + count */
};

struct findings {
    enum zk_code failure; /* of any read; a missing znode is none */
    struct version version;
    bool has_last;
    uint64_t last_checksum;
    struct zkha_bytes batches[ROUND_MAX_BATCHES];
    size_t found;  /* batches, up to the first that is missing */
    bool watching; /* all were found, and the next is watched for */
    bool has_span;
    uint64_t first; /* the span of live batches */
    uint64_t end;
};

struct round {
    struct ha_host *host;
    const struct layout *layout;
    void (*done)(void *arg);
    void *arg;

    uint64_t tag;
    struct round_plan plan;
    bool gap; /* a batch was missing */
    struct findings findings;
};

/* Abandons any earlier round. */
void round_start(struct round *round, struct zk_session *session, const struct round_plan *plan);
/* Frees the findings. If the round is under way, `done` does not run. */
void round_abandon(struct round *round);

#endif
