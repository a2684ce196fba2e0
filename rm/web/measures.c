#include "rm/web/measures.h"

#include <time.h>

#include "rm/base/units.h"

static const double failover_bounds[HISTOGRAM_BUCKETS] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                          0.5,   1,    2.5,   5,    10,  30};
static const double commit_bounds[HISTOGRAM_BUCKETS] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                                        0.05,   0.1,   0.25,   0.5,   1,    5};
static const double byte_bounds[HISTOGRAM_BUCKETS] = {256,   512,   1024,  2048,   4096,   8192,
                                                      16384, 32768, 65536, 131072, 262144, 524288};
static const double change_bounds[HISTOGRAM_BUCKETS] = {1,   2,   5,   10,   20,   50,
                                                        100, 200, 500, 1000, 2000, 5000};
static const double turn_bounds[HISTOGRAM_BUCKETS] = {0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075,
                                                      0.01,   0.025, 0.05,  0.1,   0.25,  1};

static double thread_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

struct measures measures_new(void)
{
    return (struct measures){.started_ms = wall_clock_ms(),
                             .cpu_seconds = thread_cpu_seconds(),
                             .turn_seconds.bounds = turn_bounds,
                             .failover_seconds.bounds = failover_bounds,
                             .commit_seconds.bounds = commit_bounds,
                             .batch_bytes.bounds = byte_bounds,
                             .batch_changes.bounds = change_bounds};
}

static void observe(struct histogram *histogram, double value)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BUCKETS && value > histogram->bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += value;
}

void measures_add_takeover(struct measures *measures, const struct zkha_takeover *takeover)
{
    measures->takeovers[takeover->cause]++;
    if (takeover->cause != ZKHA_CAUSE_FIRST)
        observe(&measures->failover_seconds,
                (double)(takeover->detect_us + takeover->elect_us + takeover->activate_us) / 1e6);
}

void measures_add_turn(struct measures *measures)
{
    double before = measures->cpu_seconds;
    measures->cpu_seconds = thread_cpu_seconds();
    observe(&measures->turn_seconds, measures->cpu_seconds - before);
}

void measures_add_write(void *arg, const struct zkha_write *write)
{
    struct measures *measures = arg;
    observe(&measures->commit_seconds, (double)write->duration_us / 1e6);
    if (write->bytes == 0)
        return; /* it only confirmed the lead */
    observe(&measures->batch_bytes, (double)write->bytes);
    observe(&measures->batch_changes, (double)write->changes);
}
