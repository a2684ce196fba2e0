/* Jobs, tasks and counts, in words and in JSON. */
#ifndef RM_CLI_JOBS_SHOW_H
#define RM_CLI_JOBS_SHOW_H

#include "proto/client.pb-c.h"
#include "rm/cli/json.h"

const char *show_state(Rm__State state);
const char *show_node_state(Rm__NodeInfo__State state);

uint64_t counts_total(const Rm__Counts *counts);
void counts_add(Rm__Counts *sum, const Rm__Counts *counts);

struct counts_text {
    char text[200];
};

/* "3 running, 96 succeeded, 1 failed" */
struct counts_text show_counts(const Rm__Counts *counts);

json_t *show_counts_json(const Rm__Counts *counts);
json_t *show_job_json(const Rm__JobInfo *job);
json_t *show_task_json(const Rm__TaskInfo *task);

/* Says on standard error how a job ended. */
void show_outcome(const Rm__JobInfo *job);

#endif
