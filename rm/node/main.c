/* minirm-node: the agent that runs tasks, and under another name, its supervisors. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/args.h"
#include "rm/base/log.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/node/agent.h"
#include "rm/node/cgroup.h"
#include "rm/node/files.h"
#include "rm/node/supervisor/supervisor.h"
#include "rm/node/user.h"
#include "rm/node/workdir.h"

static uint64_t machine_memory_bytes(void)
{
    uint64_t limit = uv_get_constrained_memory();
    return limit ? MIN(limit, uv_get_total_memory()) : uv_get_total_memory();
}

/* The agent needs a descriptor for each task. Returns the limit that it was started with. */
static rlim_t raise_open_files_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

static char *claim_cgroup(void)
{
    char membership[PATH_MAX];
    if (!read_text("/proc/self/cgroup", membership, sizeof membership))
        return NULL;
    return cgroup_claim("/sys/fs/cgroup", membership);
}

static int serve(struct agent_options options)
{
    const struct config *config = options.config;
    char *cgroup = claim_cgroup();
    options.supervisors.cgroup = cgroup;
    options.supervisors.open_files = raise_open_files_limit();
    options.vcores = config->node.vcores ? config->node.vcores : uv_available_parallelism();
    options.memory_bytes =
        config->node.memory_bytes ? config->node.memory_bytes : machine_memory_bytes();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN); /* supervisors are known by their sockets, and need no reaping */
    log_start();
    log_info("node %s starts in %s with %u vcores and %s; --memory is enforced by %s",
             options.supervisors.node, options.supervisors.work_dir, options.vcores,
             format_size(options.memory_bytes).text, cgroup ? "cgroup" : "measuring");
    struct error error;
    enum exit_status status = agent_run(&options, &error);
    log_stop();
    free(cgroup);
    return status == EXIT_DONE ? EXIT_DONE : complain(status, "%s", error.message);
}

static int serve_in(const char *work_dir, bool guarded, struct agent_options options)
{
    struct error error;
    struct ledger ledger;
    char absolute[PATH_MAX];
    if (!workdir_enter(work_dir, guarded, absolute, &error) ||
        !ledger_open(&ledger, LEDGER_PATH, &error))
        return complain(EXIT_USAGE, "cannot use the work directory %s: %s", work_dir,
                        error.message);
    options.ledger = &ledger;
    options.supervisors.work_dir = absolute;
    int status = serve(options);
    ledger_close(&ledger);
    return status;
}

static int serve_as(const char *name, const char *work_dir, const struct config *config)
{
    struct error error;
    struct secret key;
    struct user user;
    if (!config_require_rms(config, &error) || !key_load(config->cluster.key_file, &key, &error) ||
        !user_for_tasks(config->node.run_as, &user, &error))
        return complain(EXIT_USAGE, "%s", error.message);
    struct agent_options options = {
        .config = config,
        .credential = key_credential(&key, ""),
        .supervisors = {.node = name,
                        .run_as = config->node.run_as,
                        .kill_grace_ms = config->node.kill_grace_ms},
        .tasks_can_read_key = user_can_read_private_file(&user, config->cluster.key_file),
    };
    bool guarded = user.other;
    user_free(&user);
    return serve_in(work_dir ? work_dir : config->node.work_dir, guarded, options);
}

static int serve_named(const struct args *args, const struct config *config)
{
    struct error error;
    char host_name[HOST_NAME_MAX + 1] = "";
    gethostname(host_name, sizeof host_name);
    const char *name = args_has(args, "name") ? args_value(args, "name") : host_name;
    if (!text_check_name("node", name, &error))
        return complain(EXIT_USAGE, "%s; choose another with --name", error.message);
    return serve_as(name, args_value(args, "work-dir"), config);
}

static int run(const struct args *args)
{
    return config_run(args, serve_named);
}

static const struct arg_option node_options[] = {
    {"name", "NAME", "this node's name in the cluster (default: the host name)", 0},
    {"work-dir", "DIR", "where it keeps records and output (default: node.work-dir)", 0},
    {0},
};

static const struct command program = {
    .name = "minirm-node",
    .summary = "Run a minirm cluster's tasks on this machine",
    .details = "SIGTERM stops the agent and leaves its tasks running. An agent started on the same "
               "work directory finds them again.",
    .options = {node_options},
    .run = run,
};

int main(int argc, char **argv)
{
    if (argc == ARGUMENT_COUNT && strcmp(argv[ARGUMENT_NAME], SUPERVISOR_NAME) == 0)
        return supervisor_main(argv);
    return args_main(&program, argc, argv);
}
