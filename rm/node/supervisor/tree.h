/* The calling process's descendants. It is a subreaper, so no daemon leaves the tree. */
#ifndef RM_NODE_SUPERVISOR_TREE_H
#define RM_NODE_SUPERVISOR_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Signals a process group that a descendant made. Returns false, having done nothing, if none of
 * the caller's children is in it, as its id might then be a stranger's by now. */
bool tree_signal_group(pid_t group, int signal);

/* Signals each descendant outside `spared_group` (0: all of them), and never a stranger that has
 * taken over one's id. It misses a process that is forked meanwhile, so repeat it until tree_reap()
 * finds the tree empty. */
void tree_signal(int signal, pid_t spared_group);

/* Reaps those that have ended. If `child` is one of them, sets its status, as waitpid() gives it.
 * Returns whether the tree is now empty. */
bool tree_reap(pid_t child, int *child_status);

/* Whether they use more memory than this. Pages that they share count once, and cached files do
 * not count. */
bool tree_uses_more_than(uint64_t bytes);

#endif
