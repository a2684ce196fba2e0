/* A supervisor's guard: its parent, which does nothing unless the supervisor is killed. The task's
 * processes then fall to the guard, which kills them all before it lets go of the socket. */
#ifndef RM_NODE_SUPERVISOR_GUARD_H
#define RM_NODE_SUPERVISOR_GUARD_H

#include <signal.h>
#include <stdbool.h>

/* Forks, and returns in the child; false if that failed. The guard passes `signals` on. They must
 * be blocked, and include SIGCHLD. */
bool guard_fork(const sigset_t *signals);

#endif
