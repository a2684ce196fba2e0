#include "rm/cli/cluster/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>
#include <uv.h>

#include "rm/base/files.h"

enum {
    GRACE_MS = 10 * 1000,
    KILL_WAIT_MS = 30 * 1000,
};

/* The start of a small file, or "" if it cannot be read. Zero bytes follow it. */
struct snippet {
    char text[2 * PATH_MAX];
};

static void read_snippet(const char *path, struct snippet *snippet)
{
    memset(snippet, 0, sizeof *snippet);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (read(fd, snippet->text, sizeof snippet->text - 2) < 0)
        snippet->text[0] = '\0';
    close(fd);
}

static void read_proc(pid_t pid, const char *name, struct snippet *snippet)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    read_snippet(path, snippet);
}

/* Field `number` of /proc/PID/stat, counted as in proc(5), and all after it. */
static const char *stat_field(pid_t pid, int number, struct snippet *stat)
{
    read_proc(pid, "stat", stat);
    const char *before = strrchr(stat->text, ')'); /* the second field may hold spaces */
    for (int i = 2; before && i < number; i++)
        before = strchr(before + 1, ' ');
    return before ? before + 1 : "";
}

struct identity {
    char text[128];
};

static struct identity identify(pid_t pid)
{
    struct snippet stat, boot;
    struct identity identity;
    read_snippet("/proc/sys/kernel/random/boot_id", &boot);
    snprintf(identity.text, sizeof identity.text, "pid=%d started=%llu boot=%s", pid,
             strtoull(stat_field(pid, 22, &stat), NULL, 10), boot.text);
    return identity;
}

/* Whether it has gone, with all its threads, within `timeout_ms`. */
static bool await_exit(struct process process, int timeout_ms)
{
    struct pollfd exited = {.fd = process.fd, .events = POLLIN};
    return !process.pid || TEMP_FAILURE_RETRY(poll(&exited, 1, timeout_ms)) > 0;
}

static struct process process_open(pid_t pid)
{
    int fd = pidfd_open(pid, 0);
    struct process process = {fd < 0 ? 0 : pid, fd};
    if (await_exit(process, 0))
        process_close(&process); /* a zombie */
    return process;
}

void process_close(struct process *process)
{
    if (process->pid)
        close(process->fd);
    *process = (struct process){0};
}

static int spawn_detached(pid_t *pid, char *const *argv, const char *directory, int log_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, log_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log_fd, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, directory);

    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    int failure = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool process_spawn(struct process *process, char *const *argv, const char *directory,
                   const char *log, const char *record, struct error *error)
{
    int log_fd = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return error_set(error, "cannot open %s: %s", log, strerror(errno));
    pid_t pid;
    int failure = spawn_detached(&pid, argv, directory, log_fd);
    close(log_fd);
    if (failure)
        return error_set(error, "cannot run %s: %s", argv[0], strerror(failure));

    /* Until we reap it, the id cannot be another's. */
    int fd = pidfd_open(pid, 0);
    if (fd < 0) {
        error_set(error, "cannot keep track of %s: pidfd_open: %s", argv[0], strerror(errno));
        kill(pid, SIGKILL);
        return false;
    }
    *process = (struct process){pid, fd};
    return file_replace(record, identify(pid).text, error);
}

struct process process_from_record(const char *record)
{
    struct snippet recorded;
    read_snippet(record, &recorded);
    struct process process = process_open((pid_t)strtol(recorded.text + strlen("pid="), NULL, 10));
    if (process.pid && strcmp(identify(process.pid).text, recorded.text) != 0)
        process_close(&process);
    return process;
}

static bool has_arguments(pid_t pid, const char *argv0, const char *argv1)
{
    struct snippet line;
    read_proc(pid, "cmdline", &line);
    return strcmp(line.text, argv0) == 0 && strcmp(line.text + strlen(argv0) + 1, argv1) == 0;
}

void process_find(const char *argv0, const char *argv1,
                  void (*found)(void *arg, struct process process), void *arg)
{
    DIR *all = opendir("/proc");
    if (!all)
        return;
    for (struct dirent *entry; (entry = readdir(all));) {
        struct process process = process_open((pid_t)strtol(entry->d_name, NULL, 10));
        if (process.pid && has_arguments(process.pid, argv0, argv1))
            found(arg, process);
        else
            process_close(&process);
    }
    closedir(all);
}

bool process_signal(struct process process, int signal, struct error *error)
{
    return !process.pid || pidfd_send_signal(process.fd, signal, NULL, 0) == 0 || errno == ESRCH ||
           error_set(error, "cannot signal process %d: %s", process.pid, strerror(errno));
}

bool process_is_stopped(struct process process)
{
    struct snippet stat;
    char state = process.pid ? stat_field(process.pid, 3, &stat)[0] : '\0';
    return state == 'T' || state == 't';
}

void process_await_stop(struct process process)
{
    for (int waited_ms = 0; waited_ms < GRACE_MS; waited_ms++) {
        if (process_is_stopped(process) || await_exit(process, 1))
            return;
    }
}

/* Returns whether all have gone. */
static bool signal_all(struct process *processes, size_t count, int signal, int wait_ms,
                       struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!process_signal(processes[i], SIGCONT, error) ||
            !process_signal(processes[i], signal, error))
            return false;
    }
    int64_t deadline_ms = (int64_t)(uv_hrtime() / 1000000) + wait_ms;
    for (size_t i = 0; i < count; i++) {
        int64_t left_ms = deadline_ms - (int64_t)(uv_hrtime() / 1000000);
        if (!await_exit(processes[i], left_ms > 0 ? (int)left_ms : 0))
            return error_set(error, "process %d does not end", processes[i].pid);
        process_close(&processes[i]);
    }
    return true;
}

bool process_end_all(struct process *processes, size_t count, int signal, struct error *error)
{
    return signal_all(processes, count, signal, GRACE_MS, error) ||
           signal_all(processes, count, SIGKILL, KILL_WAIT_MS, error);
}
