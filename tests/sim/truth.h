/* What ZooKeeper holds: each batch applied to a plain list as it is stored, and what has ever been
 * stored about each job. It shares only the encodings with the product. */
#ifndef SIM_TRUTH_H
#define SIM_TRUTH_H

#include <zkha.h>

#include "proto/records.pb-c.h"
#include "tests/sim/world/network.h"

enum {
    MOST_JOBS = 128,
    MOST_TASKS = 3,     /* of a job */
    MOST_LAUNCHES = 64, /* of a task */
    MOST_KEYS = 1024,
};

struct true_task {
    Rm__State state;
    uint32_t launch; /* the latest */

    /* What the oracle saw happen, as a bit for each launch. */
    uint64_t ordered, started, succeeded, failed;
    uint64_t start_epoch;
};

struct true_job {
    const char *key;
    uint32_t retries;
    Rm__State end_state;
    uint64_t stored_step, ended_step; /* 0: not yet */
    bool dropped;
    struct true_task tasks[MOST_TASKS];
};

struct true_entry {
    struct zkha_bytes key, value;
    uint64_t batch; /* that last put it */
};

struct truth {
    uint64_t next_batch;
    uint64_t last_job_id;
    struct true_job jobs[MOST_JOBS];
    size_t entry_count;
    struct true_entry entries[MOST_KEYS];
};

extern struct truth truth;

void truth_begin(void);
void truth_add_batch(struct zkha_bytes bytes);
/* Compaction has deleted the batches before `first`. */
void truth_drop_batches(uint64_t first);

struct true_job *truth_job(uint64_t id);
struct true_task *truth_task(uint64_t job, uint32_t index);
int node_number(const char *name); /* from 0 */

/* The oracle's, called as each is stored. */
void oracle_on_task_record(uint64_t job, uint32_t index, const Rm__Task *record);
void oracle_on_node_lost(int node);

#endif
