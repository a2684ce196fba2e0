/* What submit, run and rerun share. A function that returns int returns a reported exit status. */
#ifndef RM_CLI_JOBS_SUBMITTER_H
#define RM_CLI_JOBS_SUBMITTER_H

#include "rm/cli/jobs/draft.h"
#include "rm/cli/session.h"

struct submitter {
    struct origin origin;
    struct draft draft; /* what the command line says; its key is made up unless given */
    char *user;
};

/* Reads the command line, and finishes the draft if it has a command. Close it even on failure. */
int submitter_open(struct submitter *submitter, const struct args *args);
void submitter_close(struct submitter *submitter);

/* Submits the draft. On EXIT_DONE, *notice_shown says whether the RM had something to remark. */
int submitter_send(struct submitter *submitter, struct session *session, uint64_t *id,
                   bool *notice_shown);

/* Both are the caller's to free. */
char *submitter_name(void);
char *submitter_make_key(void);

/* After a failed call: if it may have made a job all the same, says how to find out. */
void submitter_explain_doubt(const struct session *session, const char *key);
/* Passes on the RM's remark about a job, if it made one. */
void submitter_show_notice(const Rm__Accepted *accepted);

#endif
