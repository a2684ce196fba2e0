/* minirmd: the ResourceManager. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/args.h"
#include "rm/base/log.h"
#include "rm/server/admin.h"
#include "rm/server/agents.h"
#include "rm/server/elector.h"
#include "rm/server/health.h"
#include "rm/server/peers.h"
#include "rm/server/services.h"
#include "rm/server/tokens.h"
#include "rm/web/web.h"
#include "rm/yarn/yarn.h"

/* `agents` advances after `dispatch`, so that orders leave with the commit that stores them. */
static const struct service *const services[] = {
    &hint_service,     &history_service, &health_service,   &peers_service,
    &admin_service,    &tokens_service,  &submit_service,   &query_service,
    &wait_service,     &drain_service,   &dispatch_service, &agents_service,
    &liveness_service, &output_service,  &yarn_service,     &web_service,
};

static int serve(const struct args *args, const struct config *config)
{
    const char *id = args_value(args, "id");
    if (!id && config->rm_count == 1)
        id = config->rms[0].id;
    if (!id)
        return complain(EXIT_USAGE, "say which RM this is: --id ID, for a section [rm.ID] of %s",
                        config->path);
    struct error error;
    const struct config_rm *self = config_find_rm(config, id, &error);
    if (!self)
        return complain(EXIT_USAGE, "%s", error.message);

    signal(SIGPIPE, SIG_IGN);
    log_start();
    int status = elector_run(config, self, services, COUNT_OF(services));
    log_stop();
    return status;
}

static int run(const struct args *args)
{
    return config_run(args, serve);
}

static const struct arg_option options[] = {
    {"id", "ID", "which [rm.ID] section of the configuration this process is", 0},
    {0},
};

static const struct command minirmd = {
    .name = "minirmd",
    .summary = "Run one ResourceManager of a minirm cluster",
    .details = "It joins the election in ZooKeeper, and serves while it is the active. It stays in "
               "the foreground and logs to standard error. On SIGTERM it hands the lead to a "
               "standby and exits; tasks keep running.",
    .options = {options},
    .run = run,
};

/* A standby learns of a crash when the active's sockets close, and the kernel closes them only
 * after it has freed the process's memory: 90 ms a gigabyte in small pages, 3 ms in huge ones.
 * glibc reads this setting only as a program starts. An operator's own tunables prevail. */
static void restart_on_huge_pages(char **argv)
{
    char path[PATH_MAX];
    size_t size = sizeof path;
    if (getenv("GLIBC_TUNABLES") || uv_exepath(path, &size) != 0)
        return;
    setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 1);
    execv(path, argv);
}

int main(int argc, char **argv)
{
    restart_on_huge_pages(argv);
    return args_main(&minirmd, argc, argv);
}
