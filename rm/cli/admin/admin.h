/* The subcommands of `minirm ha`, and what the administration commands share. */
#ifndef RM_CLI_ADMIN_ADMIN_H
#define RM_CLI_ADMIN_ADMIN_H

#include "rm/base/args.h"

extern const struct command ha_status_command, ha_history_command, ha_failover_command,
    ha_to_active_command, ha_to_standby_command, ha_check_health_command, ha_format_command,
    ha_dump_command, ha_backup_command, ha_restore_command;

/* The command's only operand. If there is not exactly one, says that it takes one `what`, and
 * returns NULL: an EXIT_USAGE. */
const char *one_operand(const struct args *args, const char *what);

#endif
