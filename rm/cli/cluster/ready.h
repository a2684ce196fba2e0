/* The waits that launch() runs. */
#ifndef RM_CLI_CLUSTER_READY_H
#define RM_CLI_CLUSTER_READY_H

#include "rm/cli/cluster/launch.h"

/* For `up`: ZooKeeper serves and has a store, which is made if the cluster is new; an RM is active
 * and the others can take over; every agent is in touch with the active. */
launch_wait_fn ready_store, ready_rms, ready_nodes;

/* For `start`: the chosen member is as ready as the others, which may be down, let it be. */
launch_wait_fn ready_member;

#endif
