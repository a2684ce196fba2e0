/* minirm: the command that users and operators type. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "rm/cli/commands.h"
#include "rm/cli/stdout.h"

static const struct command *const commands[] = {
    /* jobs */
    &submit_command,
    &run_command,
    &wait_command,
    &status_command,
    &list_command,
    &logs_command,
    &kill_command,
    &rerun_command,
    &queues_command,
    &nodes_command,
    &drain_command,
    &undrain_command,

    /* clusters */
    &cluster_command,

    /* administration */
    &ha_command,
    &key_command,
    &token_command,
    &check_command,
    &yarn_site_command,

    NULL,
};

static const struct command program = {
    .name = "minirm",
    .summary = "Run jobs on a cluster, and look after the cluster",
    .details = "Exit status: 0 done; 1 failed; 2 wrong usage, configuration or input; 3 no active "
               "RM within --patience.",
    .subcommands = commands,
};

/* A socket must never get the number of a standard stream that the caller closed. The stand-in is
 * open the wrong way round, so that using the stream still fails. */
static void hold_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    hold_closed_streams();
    signal(SIGPIPE, SIG_IGN); /* an RM that dies mid-call must not take us with it */
    return stdout_finish(args_main(&program, argc, argv));
}
