#include "rm/cli/cluster/launch.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "rm/cli/cluster/zookeeper.h"
#include "rm/config/locate.h"

enum {
    MAX_WORDS = 32,
};

/* ---- Starting ---- */

static struct path program_beside_us(const char *name)
{
    char self[PATH_MAX] = "";
    size_t size = sizeof self;
    uv_exepath(self, &size);
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", dirname(self), name);
    return path;
}

static bool spawn(struct local_cluster *cluster, struct member *member, char *const *argv,
                  struct error *error)
{
    return process_spawn(&member->process, argv, cluster->directory,
                         local_path(cluster, "%s.log", member->name).text,
                         local_path(cluster, "members/%s", member->name).text, error);
}

static bool start_zookeeper(struct local_cluster *cluster, struct member *member,
                            struct error *error)
{
    struct path settings = local_path(cluster, "%s.cfg", member->name);
    char *argv[MAX_WORDS] = {0};
    size_t count = 0;
    for (; zookeeper_command[count]; count++)
        argv[count] = zookeeper_command[count];
    argv[count] = settings.text;
    return zookeeper_prepare(cluster, member, error) && spawn(cluster, member, argv, error);
}

static bool start_member(struct local_cluster *cluster, struct member *member, struct error *error)
{
    if (member->kind == MEMBER_ZOOKEEPER)
        return start_zookeeper(cluster, member, error);
    struct path program = program_beside_us(member->kind == MEMBER_RM ? "minirmd" : "minirm-node");
    struct path config = local_path(cluster, CONFIG_FILE_NAME);
    struct path work_dir = local_path(cluster, "%s", member->name);
    char *rm[] = {program.text, "--config", config.text, "--id", member->name, NULL};
    char *node[] = {program.text, "--config",   config.text,   "--name",
                    member->name, "--work-dir", work_dir.text, NULL};
    return spawn(cluster, member, member->kind == MEMBER_RM ? rm : node, error);
}

/* ---- Watching ---- */

static sigset_t watched_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

void launch_hold_interrupts(void)
{
    sigset_t signals = watched_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL); /* if our caller ignores it, no exit would be reported */
}

/* A daemon's last words are why it gave up. */
static const char *last_line(const char *path, char *buffer, size_t size)
{
    FILE *log = fopen(path, "re");
    if (!log)
        return "";
    fseek(log, 1 - (long)size, SEEK_END); /* a shorter log is read from its start */
    size_t length = fread(buffer, 1, size - 1, log);
    fclose(log);
    while (length > 0 && buffer[length - 1] == '\n')
        length--;
    buffer[length] = '\0';
    const char *newline = strrchr(buffer, '\n');
    return newline ? newline + 1 : buffer;
}

static int report_exit(const struct local_cluster *cluster, const struct member *member, int status)
{
    struct path log = local_path(cluster, "%s.log", member->name);
    char buffer[2048];
    if (WIFSIGNALED(status))
        return complain(EXIT_FAILED, "%s did not start: %s (see %s)", member->name,
                        strsignal(WTERMSIG(status)), log.text);
    return complain(WEXITSTATUS(status) == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED,
                    "%s did not start: %s (see %s)", member->name,
                    last_line(log.text, buffer, sizeof buffer), log.text);
}

/* Returns the exit status that the launch ends with. Sets *waiter to 0 if that has exited. */
static int watch(const struct local_cluster *cluster, pid_t *waiter)
{
    sigset_t signals = watched_signals();
    for (;;) {
        int status;
        for (size_t i = 0; i < cluster->member_count; i++) {
            const struct member *member = &cluster->members[i];
            if (member->process.pid && waitpid(member->process.pid, &status, WNOHANG) > 0)
                return report_exit(cluster, member, status);
        }
        if (waitpid(*waiter, &status, WNOHANG) > 0) {
            *waiter = 0;
            return WIFEXITED(status) ? WEXITSTATUS(status)
                                     : complain(EXIT_FAILED, "%s", strsignal(WTERMSIG(status)));
        }
        int caught = sigwaitinfo(&signals, NULL);
        if (caught > 0 && caught != SIGCHLD)
            return complain(128 + caught, "interrupted; stopping what was started");
    }
}

/* The wait runs in a process of its own, so that any call that it blocks in can be cut short. */
static int await(struct local_cluster *cluster, launch_wait_fn *wait, const struct args *args)
{
    pid_t waiter = fork();
    if (waiter < 0)
        return complain(EXIT_FAILED, "cannot fork: %s", strerror(errno));
    if (waiter == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(wait(cluster, args));
    }
    int status = watch(cluster, &waiter);
    if (waiter) {
        kill(waiter, SIGKILL);
        waitpid(waiter, NULL, 0);
    }
    return status;
}

int launch(struct local_cluster *cluster, enum member_kind kind, launch_wait_fn *wait,
           const struct args *args)
{
    struct error error;
    for (size_t i = 0; i < cluster->member_count; i++) {
        struct member *member = &cluster->members[i];
        if (member->chosen && member->kind == kind && !start_member(cluster, member, &error))
            return complain(EXIT_FAILED, "cannot start %s: %s", member->name, error.message);
    }
    return await(cluster, wait, args);
}
