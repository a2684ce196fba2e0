/* Memory limits by cgroup v2.
 *
 * A cgroup that holds processes cannot give a controller to its children, and systemd cannot
 * restart a service in a cgroup that has. So the agent never moves itself: it must have been
 * started one level down in a delegated cgroup, and tasks get cgroups beside its own.
 */
#ifndef RM_NODE_CGROUP_H
#define RM_NODE_CGROUP_H

#include "rm/node/ledger.h"

/* Turns on the memory controller in the delegated cgroup and returns its directory, which the
 * caller frees; NULL if there is none. `membership` is the text of /proc/self/cgroup. */
char *cgroup_claim(const char *mount, const char *membership);

/* Makes a task's cgroup. Returns a descriptor for cgroup_join(), or -1. */
int cgroup_create(const char *delegated, const struct task_key *key, uint64_t memory_bytes);
/* Moves the calling process. Safe after vfork(). */
bool cgroup_join(int fd);
bool cgroup_ran_out_of_memory(const char *delegated, const struct task_key *key);
void cgroup_remove(const char *delegated, const struct task_key *key);

#endif
