/* What this process has counted since it started. */
#ifndef RM_WEB_MEASURES_H
#define RM_WEB_MEASURES_H

#include <zkha.h>

enum {
    HISTOGRAM_BUCKETS = 12,
    CAUSE_COUNT = ZKHA_CAUSE_UNHEALTHY + 1,
};

struct histogram {
    const double *bounds;                   /* HISTOGRAM_BUCKETS of them, rising */
    uint64_t counts[HISTOGRAM_BUCKETS + 1]; /* not cumulative; the last is for the rest */
    double sum;
};

struct measures {
    uint64_t started_ms; /* since 1970 */
    uint64_t takeovers[CAUSE_COUNT];
    struct histogram failover_seconds, commit_seconds, batch_bytes, batch_changes, turn_seconds;
    double cpu_seconds; /* of the loop's thread, at the end of its last turn */
};

struct measures measures_new(void);
void measures_add_takeover(struct measures *measures, const struct zkha_takeover *takeover);
/* A zkha_write_fn, whose `arg` is the measures. */
void measures_add_write(void *arg, const struct zkha_write *write);
/* Call it once in each turn of the loop. */
void measures_add_turn(struct measures *measures);

#endif
