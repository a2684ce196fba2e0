/* The subcommands of `minirm cluster`. */
#ifndef RM_CLI_CLUSTER_CLUSTER_H
#define RM_CLI_CLUSTER_CLUSTER_H

#include "rm/base/args.h"

extern const struct command cluster_up_command, cluster_down_command, cluster_ps_command,
    cluster_kill_command, cluster_freeze_command, cluster_thaw_command, cluster_start_command;

#endif
