/* submit --file. */
#ifndef RM_CLI_JOBS_BULK_H
#define RM_CLI_JOBS_BULK_H

#include "rm/cli/jobs/submitter.h"

/* Prints the ids in the file's order, each once its job is stored. Returns an exit status. */
int bulk_submit(struct session *session, const struct submitter *submitter, const char *path);

#endif
