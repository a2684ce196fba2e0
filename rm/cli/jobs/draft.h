/* A job as the user describes it, by options or by a line of a job file. No I/O happens here. */
#ifndef RM_CLI_JOBS_DRAFT_H
#define RM_CLI_JOBS_DRAFT_H

#include "proto/records.pb-c.h"
#include "rm/base/error.h"

/* What a job takes from whoever submits it. */
struct origin {
    const char *directory;    /* NULL if it has been removed */
    char *const *environment; /* ends with NULL */
};

struct draft {
    const struct origin *origin;
    Rm__JobSpec spec;
    char *key; /* NULL: none given */
    bool scratch;
    bool copy_env;
    void **owned; /* what draft_free() frees; the rest is borrowed */
    size_t owned_count;
};

/* A draft with every default, and no command. */
struct draft draft_new(const struct origin *origin);
/* A draft that starts as `defaults`, bar the key, and borrows from it. */
struct draft draft_from(const struct draft *defaults);
void draft_free(struct draft *draft);

/* Gives the draft some memory to free. Returns it. */
void *draft_own(struct draft *draft, void *memory);

/* Completes `spec`: its name, environment and absolute paths. Then checks it as the RM will. */
bool draft_finish(struct draft *draft, struct error *error);

/* Whether "NAME" or "NAME=value" is a variable that no task may get. */
bool draft_is_secret(const char *variable);

#endif
