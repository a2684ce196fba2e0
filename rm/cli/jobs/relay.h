/* Copies a job's output to ours, byte for byte: task after task, so that none is mixed with
 * another.
 *
 * Each piece is asked for by offset once the last is written. So a slow reader slows the transfer
 * and nothing else, and a call that is sent again after a failover leaves no gap and no repeat.
 */
#ifndef RM_CLI_JOBS_RELAY_H
#define RM_CLI_JOBS_RELAY_H

#include "rm/cli/session.h"
#include "rm/cli/stdout.h"

struct relay {
    struct session *session;
    uint64_t id;
    uint32_t attempt; /* where each task starts; 0: its latest */
    bool follow;
    bool through_retries;

    /* What it found. */
    Rm__JobInfo *job;      /* as last seen */
    Rm__TaskInfo *failure; /* the first task that did not succeed, or NULL */
    uint32_t attempts;     /* the most that any task has had */
    bool incomplete;       /* some of a last attempt's output could not be had */
};

/* Both return a reported exit status, or EXIT_READER_LEFT. That is about the copying, not the job.
 */
int relay_task(struct relay *relay, uint32_t index);
int relay_job(struct relay *relay);

void relay_free(struct relay *relay);

#endif
