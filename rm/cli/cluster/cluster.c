#include "rm/cli/cluster/cluster.h"

#include "rm/cli/commands.h"

static const struct command *const subcommands[] = {
    &cluster_up_command,   &cluster_ps_command,    &cluster_kill_command, &cluster_freeze_command,
    &cluster_thaw_command, &cluster_start_command, &cluster_down_command, NULL,
};

const struct command cluster_command = {
    .name = "cluster",
    .summary = "Run a whole cluster on this machine, and break it on purpose",
    .details =
        "Members are zk1..., rm1... and node1...; 'active' names the active RM. Each logs to "
        "NAME.log in the cluster's directory.",
    .subcommands = subcommands,
};
