/* Reads the jobs of a file or of standard input, in memory that does not grow with their number. */
#ifndef RM_CLI_JOBS_JOBFILE_H
#define RM_CLI_JOBS_JOBFILE_H

#include "rm/cli/jobs/draft.h"

struct jobfile {
    const char *name; /* for messages */
    const struct draft *defaults;
    int fd;
    bool named;  /* it can be read twice, and never blocks */
    size_t line; /* the last one read, from 1 */
    char *buffer;
    size_t start, end; /* what is unread in the buffer */
    size_t searched;   /* how much of that is known to hold no newline */
    bool at_end;
};

enum jobfile_item {
    JOBFILE_JOB,
    JOBFILE_BAD_LINE, /* reading can go on */
    JOBFILE_BROKEN,   /* it cannot */
    JOBFILE_WAIT,     /* ask again once `fd` is readable */
    JOBFILE_END,
};

/* "-" is standard input. */
bool jobfile_open(struct jobfile *file, const char *path, const struct draft *defaults,
                  struct error *error);
void jobfile_close(struct jobfile *file);

/* Only for a named file. */
void jobfile_rewind(struct jobfile *file);

/* Never blocks. On JOBFILE_JOB, *job is the caller's to free. An error names file and line. */
enum jobfile_item jobfile_next(struct jobfile *file, struct draft *job, struct error *error);

/* Puts "FILE:LINE: " in front of the message. Returns false. */
bool jobfile_blame(const struct jobfile *file, size_t line, struct error *error);

#endif
