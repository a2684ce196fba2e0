/* What the job commands read from their command lines. Each returns a reported exit status. */
#ifndef RM_CLI_JOBS_OPERANDS_H
#define RM_CLI_JOBS_OPERANDS_H

#include "rm/base/args.h"
#include "rm/cli/jobs/ids.h"

int operands_one_id(const struct args *args, uint64_t *id);
int operands_ids(const struct args *args, struct ids *ids); /* at least one */

/* Leaves *value alone if the option was not given. */
int option_number(const struct args *args, const char *option, uint32_t min, uint32_t *value);

#endif
