#include "rm/base/shell.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"

enum {
    LINE_BYTES = 200,
    PIPE_BYTES = 64 * 1024,
    /* A killed process that is stuck in the kernel, as on a dead disk, is not waited for. */
    REAP_PATIENCE_MS = 1000,
};

struct shell {
    uv_signal_t child_ended;
    uv_timer_t deadline;
    uv_poll_t readable;
    int open_handles;
    int output_fd; /* -1: none */
    pid_t pid;
    int spawn_error;
    uint64_t timeout_ms;
    bool killed;
    char last_line[LINE_BYTES + 1];
    size_t column;
    shell_done_fn *done; /* NULL once cancelled */
    void *arg;
};

/* ---- Starting ------------------------------------------------------------------------------- */

static bool is_overridden(const char *inherited, const char *const *variables, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(inherited, variables[i], strcspn(variables[i], "=") + 1) == 0)
            return true;
    return false;
}

static const char **make_environment(const char *const *variables)
{
    size_t added = 0, inherited = 0, count = 0;
    while (variables && variables[added])
        added++;
    while (environ[inherited])
        inherited++;
    const char **all = xcalloc(added + inherited + 1, sizeof *all);
    for (size_t i = 0; i < added; i++)
        all[count++] = variables[i];
    for (size_t i = 0; i < inherited; i++)
        if (!is_overridden(environ[i], variables, added))
            all[count++] = environ[i];
    return all;
}

/* uv_spawn() forks, and copying the page tables of a large process stalls its loop for tens of
 * milliseconds. posix_spawn() shares them. Returns an errno. */
static int spawn(pid_t *pid, const char *command, const char *const *variables, int output_fd)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    const char *argv[] = {"sh", "-c", command, NULL};
    const char **environment = make_environment(variables);
    int error = posix_spawn(pid, "/bin/sh", &files, &attributes, (char *const *)argv,
                            (char *const *)environment);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

/* ---- Output --------------------------------------------------------------------------------- */

static void keep_last_line(struct shell *shell, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r') {
            shell->column = 0;
        } else if (shell->column < LINE_BYTES) {
            shell->last_line[shell->column++] = bytes[i];
            shell->last_line[shell->column] = '\0';
        }
    }
}

static void read_output(struct shell *shell)
{
    char bytes[PIPE_BYTES];
    ssize_t size = read(shell->output_fd, bytes, sizeof bytes);
    if (size > 0)
        keep_last_line(shell, bytes, (size_t)size);
    else if (size == 0)
        uv_poll_stop(&shell->readable);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    read_output(handle->data);
}

/* ---- Ending --------------------------------------------------------------------------------- */

static void on_closed(uv_handle_t *handle)
{
    struct shell *shell = handle->data;
    if (--shell->open_handles == 0)
        free(shell);
}

static char *describe_end(const struct shell *shell, int wait_status)
{
    if (shell->spawn_error)
        return xasprintf("could not start: %s", strerror(shell->spawn_error));
    if (shell->killed)
        return xasprintf("timed out after %s", format_duration(shell->timeout_ms).text);
    if (WIFSIGNALED(wait_status))
        return xasprintf("died of signal %d", WTERMSIG(wait_status));
    return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
}

static void report(const struct shell *shell, int wait_status)
{
    bool exited = !shell->spawn_error && !shell->killed && WIFEXITED(wait_status);
    char *end = describe_end(shell, wait_status);
    char *summary = xasprintf("%s%s%s", end, *shell->last_line ? ": " : "", shell->last_line);
    struct shell_result result = {exited ? WEXITSTATUS(wait_status) : -1, summary};
    shell->done(shell->arg, &result);
    free(summary);
    free(end);
}

static void finish(struct shell *shell, int wait_status)
{
    uv_close((uv_handle_t *)&shell->child_ended, on_closed);
    uv_close((uv_handle_t *)&shell->deadline, on_closed);
    if (shell->output_fd >= 0) {
        read_output(shell);
        uv_close((uv_handle_t *)&shell->readable, on_closed);
        close(shell->output_fd);
    }
    if (shell->done)
        report(shell, wait_status);
}

static bool reap(struct shell *shell)
{
    int wait_status;
    if (waitpid(shell->pid, &wait_status, WNOHANG) != shell->pid)
        return false;
    finish(shell, wait_status);
    return true;
}

static void on_child_ended(uv_signal_t *handle, int number)
{
    (void)number;
    reap(handle->data);
}

/* The leader is not reaped yet, so its id cannot have passed to a stranger. */
static void kill_session(pid_t leader)
{
    kill(-leader, SIGKILL);
    /* Programs such as timeout(1) leave the process group, and stay in the session. */
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && getsid(pid) == leader)
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

static void on_unreaped(uv_timer_t *timer)
{
    finish(timer->data, 0);
}

static void kill_command(struct shell *shell)
{
    if (shell->spawn_error)
        return;
    shell->killed = true;
    kill_session(shell->pid);
    uv_timer_start(&shell->deadline, on_unreaped, REAP_PATIENCE_MS, 0);
}

static void on_deadline(uv_timer_t *timer)
{
    /* After a stall of this process, timers run before the news of an exit. */
    if (!reap(timer->data))
        kill_command(timer->data);
}

/* ---- The interface -------------------------------------------------------------------------- */

static int start(struct shell *shell, const char *command, const char *const *variables)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    shell->output_fd = ends[0];
    uv_poll_init(shell->deadline.loop, &shell->readable, shell->output_fd);
    shell->readable.data = shell;
    shell->open_handles++;
    uv_poll_start(&shell->readable, UV_READABLE, on_readable);

    int error = spawn(&shell->pid, command, variables, ends[1]);
    close(ends[1]);
    if (!error)
        uv_timer_start(&shell->deadline, on_deadline, shell->timeout_ms, 0);
    return error;
}

struct shell *shell_run(uv_loop_t *loop, const char *command, const char *const *variables,
                        uint64_t timeout_ms, shell_done_fn *done, void *arg)
{
    struct shell *shell = xmalloc(sizeof *shell);
    *shell = (struct shell){
        .open_handles = 2, .output_fd = -1, .timeout_ms = timeout_ms, .done = done, .arg = arg};
    uv_timer_init(loop, &shell->deadline);
    uv_signal_init(loop, &shell->child_ended);
    shell->deadline.data = shell->child_ended.data = shell;
    uv_signal_start(&shell->child_ended, on_child_ended, SIGCHLD);
    uv_update_time(loop);

    shell->spawn_error = start(shell, command, variables);
    if (shell->spawn_error) {
        uv_signal_stop(&shell->child_ended);
        uv_timer_start(&shell->deadline, on_unreaped, 0, 0);
    }
    return shell;
}

void shell_cancel(struct shell *shell)
{
    shell->done = NULL;
    kill_command(shell);
}
