/* minirm's subcommands. main.c lists them in the order of --help. */
#ifndef RM_CLI_COMMANDS_H
#define RM_CLI_COMMANDS_H

#include "rm/base/args.h"

/* jobs/ */
extern const struct command submit_command, run_command, wait_command, status_command, list_command,
    logs_command, kill_command, rerun_command, queues_command, nodes_command, drain_command,
    undrain_command;

/* cluster/ */
extern const struct command cluster_command;

/* admin/ */
extern const struct command ha_command, key_command, token_command, check_command;

extern const struct command yarn_site_command;

#endif
