/* Finds what is wrong with a named job file before any of it is sent. */
#ifndef RM_CLI_JOBS_PRECHECK_H
#define RM_CLI_JOBS_PRECHECK_H

#include "rm/cli/jobs/jobfile.h"
#include "rm/cli/session.h"

/* Reads the file to its end, reports its first few faults, and returns an exit status. The RM is
 * asked only if the file names a queue. */
int precheck_file(struct session *session, struct jobfile *file);

#endif
