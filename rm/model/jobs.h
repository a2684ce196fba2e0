/* What the active does to jobs. `now_ms` is the wall clock, and is only stored. */
#ifndef RM_MODEL_JOBS_H
#define RM_MODEL_JOBS_H

#include "proto/client.pb-c.h"
#include "rm/model/edit.h"
#include "rm/model/model.h"

struct submission {
    const Rm__JobSpec *spec;
    const char *key;
    const char *user;
    bool by_token;
    /* The call is a resend, and its job, if it made one, has an id above this. NULL otherwise. */
    const uint64_t *resent_above_id;
};

enum submit_outcome {
    SUBMIT_ACCEPTED, /* a new job, or the one that has this key already */
    SUBMIT_INVALID,
    SUBMIT_CONFLICT,
    SUBMIT_UNKNOWN, /* it may have made a job that has been dropped since */
};

/* Sets `job` if it is accepted, and else `error`. */
enum submit_outcome jobs_submit(struct model *model, const struct submission *submission,
                                uint64_t now_ms, struct job **job, struct error *error);
/* Submits the tasks of an ended job that did not succeed. `submission` has no spec. */
enum submit_outcome jobs_rerun(struct model *model, const struct job *old,
                               const struct submission *submission, uint64_t now_ms,
                               struct job **job, struct error *error);

/* Ends a job that has not ended, and orders its running tasks to stop. */
void jobs_kill(struct model *model, struct job *job, const char *reason, uint64_t now_ms);
/* Adds the ending of a job to `edit`, which must not change the counters otherwise. */
void jobs_end(struct edit *edit, const struct model *model, const struct job *job, Rm__State state,
              const char *reason, uint64_t now_ms);

#endif
