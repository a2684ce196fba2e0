/* Starts members, and watches over them until they are ready. */
#ifndef RM_CLI_CLUSTER_LAUNCH_H
#define RM_CLI_CLUSTER_LAUNCH_H

#include "rm/cli/cluster/local.h"

/* Waits for something, however it likes. Returns an exit status, having reported a failure. */
typedef int launch_wait_fn(struct local_cluster *cluster, const struct args *args);

/* From now on, Ctrl-C and its like only end launch(), so that the caller can clean up. */
void launch_hold_interrupts(void);

/* Starts the chosen members of `kind`, and runs `wait`. That is cut short if a member that this
 * process started exits, or on an interrupt. Returns an exit status, having reported a failure. */
int launch(struct local_cluster *cluster, enum member_kind kind, launch_wait_fn *wait,
           const struct args *args);

#endif
