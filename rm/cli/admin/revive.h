/* Turns a backup's records into those of a new store. Does no I/O.
 *
 * The world went on after the backup: jobs ran, ids were given out, tokens were revoked. So
 * unfinished jobs fail, ids skip ahead, and tokens and the history of terms are left behind.
 */
#ifndef RM_CLI_ADMIN_REVIVE_H
#define RM_CLI_ADMIN_REVIVE_H

#include "proto/backup.pb-c.h"
#include "rm/model/edit.h"

struct revival {
    struct edit records; /* the caller frees them with edit_free() */
    uint64_t next_job_id;
    uint64_t jobs;
    uint64_t jobs_failed;
    uint64_t tokens_dropped;
    uint64_t records_dropped; /* malformed, repeated, or of a job that the backup lacks */
};

/* The highest job id that a record shows to have been given out; 0 if it shows none. */
uint64_t revive_last_id(const struct zkha_change *entry);

/* Sorts the backup's entries. `used_id` is the highest id known to have been given out since. */
struct revival revive(Rm__Backup *backup, uint64_t used_id, uint64_t now_ms);

#endif
