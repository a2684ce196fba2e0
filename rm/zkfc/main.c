/* minirm-zkfc: failover for a service that knows nothing of ZooKeeper. */
#include <signal.h>

#include "rm/base/args.h"
#include "rm/base/log.h"
#include "rm/base/text.h"
#include "rm/zkfc/sidecar.h"

static int guard(const struct args *args, const struct config *config)
{
    const char *name = args_value(args, "service");
    const char *id = args_value(args, "id");
    struct error error;
    const struct config_zkfc *service = config_find_service(config, name, &error);
    if (!service || !text_check_name("id", id, &error))
        return complain(EXIT_USAGE, "%s", error.message);

    signal(SIGPIPE, SIG_IGN);
    log_start();
    int status = sidecar_run(config, service, id);
    log_stop();
    return status;
}

static int run(const struct args *args)
{
    if (!args_has(args, "service") || !args_has(args, "id"))
        return complain(EXIT_USAGE, "say which copy of which service: --service NAME --id ID");
    return config_run(args, guard);
}

static const struct arg_option options[] = {
    {"service", "NAME", "which [zkfc.NAME] section of the configuration to follow", 0},
    {"id", "ID", "the name of the copy that this sidecar runs beside", 0},
    {0},
};

static const struct command zkfc = {
    .name = "minirm-zkfc",
    .summary = "Keep one copy of a service active, and promote another when it fails",
    .details = "Run one beside each copy. It stays in the foreground and logs to standard error.\n"
               "On SIGTERM it leaves its copy as it is. If that is the active one, start the\n"
               "sidecar again within the session timeout, or a standby will fence the copy.",
    .options = {options},
    .run = run,
};

int main(int argc, char **argv)
{
    return args_main(&zkfc, argc, argv);
}
