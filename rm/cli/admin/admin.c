#include "rm/cli/admin/admin.h"

#include "rm/cli/commands.h"
#include "rm/cli/watch/watch.h"

const char *one_operand(const struct args *args, const char *what)
{
    if (args_operand_count(args) == 1)
        return args_operands(args)[0];
    complain(EXIT_USAGE, "expected one %s, got %zu; see --help", what, args_operand_count(args));
    return NULL;
}

static const struct command *const subcommands[] = {
    &ha_status_command,    &ha_watch_command,      &ha_history_command,      &ha_failover_command,
    &ha_to_active_command, &ha_to_standby_command, &ha_check_health_command, &ha_format_command,
    &ha_dump_command,      &ha_backup_command,     &ha_restore_command,      NULL,
};

const struct command ha_command = {
    .name = "ha",
    .summary = "See and steer failover; create, save and restore the store",
    .subcommands = subcommands,
};
