/* What a task is told: its environment, and where its output goes. */
#ifndef RM_NODE_SUPERVISOR_ENVIRONMENT_H
#define RM_NODE_SUPERVISOR_ENVIRONMENT_H

#include "rm/node/ledger.h"
#include "rm/node/supervisor/host.h"

/* The base, then the job's own variables, then minirm's; the last of each name wins. It always has
 * PATH. */
char **environment_build(const struct host *host, const Rm__JobSpec *spec,
                         const struct task_key *key, uint32_t attempt);
void environment_free(char **environment);

/* NULL if it is not set. */
const char *environment_get(char *const *environment, const char *name);

/* Replaces %j, %t and %%, and leaves any other % as it is. The caller frees the result. */
char *expand_output_pattern(const char *pattern, const struct task_key *key);

#endif
