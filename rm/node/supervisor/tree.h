/* The calling process's descendants. It is a subreaper, so no daemon leaves the tree. */
#ifndef RM_NODE_SUPERVISOR_TREE_H
#define RM_NODE_SUPERVISOR_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Signals each of them, and never a stranger that has taken over one's id. It misses a process
 * that is forked meanwhile, so repeat it until tree_reap() finds the tree empty. */
void tree_signal(int signal);

/* Reaps those that have ended. If `child` is one of them, sets its exit code: 128 + the signal, if
 * one ended it. Returns whether the tree is now empty. */
bool tree_reap(pid_t child, int *exit_code);

/* Whether they use more memory than this. Pages that they share count once, and cached files do
 * not count. */
bool tree_uses_more_than(uint64_t bytes);

#endif
