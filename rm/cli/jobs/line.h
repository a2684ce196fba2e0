/* One line of a job file: {"command": ["sleep", "1"], "name": "x"}. A pure function of its input.
 */
#ifndef RM_CLI_JOBS_LINE_H
#define RM_CLI_JOBS_LINE_H

#include "rm/cli/jobs/draft.h"

enum line_kind {
    LINE_JOB,
    LINE_EMPTY,
    LINE_BAD,
};

/* `text` is any bytes, without the newline. On LINE_JOB, *job is finished and the caller's to free;
 * it borrows from `defaults`, and not from `text`. */
enum line_kind line_parse(const char *text, size_t length, const struct draft *defaults,
                          struct draft *job, struct error *error);

#endif
