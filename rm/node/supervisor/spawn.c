#include "rm/node/supervisor/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rm/node/cgroup.h"
#include "rm/node/files.h"
#include "rm/node/supervisor/environment.h"

/* As a shell has them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

enum step {
    STEP_PROCESS,
    STEP_DIRECTORY,
    STEP_OUTPUT,
    STEP_PROGRAM,
};

struct failure {
    enum step step;
    int error; /* 0: none */
};

/* The functions down to become_task() run after vfork(), in the supervisor's memory. They make
 * system calls and nothing else. */

static bool redirect_output(const struct spawn *spawn)
{
    if (!spawn->output_file)
        return dup2(spawn->pipes[STREAM_OUT], STDOUT_FILENO) >= 0 &&
               dup2(spawn->pipes[STREAM_ERR], STDERR_FILENO) >= 0;
    /* Appending keeps what earlier attempts wrote. A FIFO without a reader must not block. */
    int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK;
    int fd = open_making_parents(spawn->output_file, flags, 0666);
    return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 && dup2(fd, STDOUT_FILENO) >= 0 &&
           dup2(fd, STDERR_FILENO) >= 0;
}

/* Unlike execvp(), this searches the task's PATH, and hands nothing to a shell. */
static void execute(char *const *command, char *const *environment)
{
    const char *name = command[0];
    if (!*name || strchr(name, '/')) {
        execve(name, command, environment);
        return;
    }
    int error = ENOENT;
    for (const char *entry = environment_get(environment, "PATH"), *end;; entry = end + 1) {
        end = strchrnul(entry, ':');
        size_t length = (size_t)(end - entry);
        char path[PATH_MAX];
        if (length + strlen(name) + 2 <= sizeof path) {
            char *slash = mempcpy(path, entry, length);
            *slash = '/';
            memcpy(slash + (length > 0), name, strlen(name) + 1); /* an empty entry means here */
            execve(path, command, environment);
            if (errno == EACCES && access(path, F_OK) == 0)
                error = EACCES;
            else if (errno != EACCES && errno != ENOENT && errno != ENOTDIR)
                return;
        }
        if (!*end)
            break;
    }
    errno = error;
}

/* Returns only if a step fails. */
static enum step become_task(const struct spawn *spawn)
{
    if (setsid() < 0 || (spawn->cgroup >= 0 && !cgroup_join(spawn->cgroup)) ||
        (spawn->scratch && chdir(spawn->directory) != 0) || !user_become(spawn->user))
        return STEP_PROCESS;
    /* The last resort, should the supervisor and its guard be killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!spawn->scratch && chdir(spawn->directory) != 0)
        return STEP_DIRECTORY;
    if (!redirect_output(spawn))
        return STEP_OUTPUT;
    closefrom(STDERR_FILENO + 1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execute(spawn->command, spawn->environment);
    return STEP_PROGRAM;
}

static bool is_shortage(int error)
{
    return error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
}

static const char *remedy(const char *program, int error)
{
    if (error == ENOEXEC)
        return "; a script must start with #!";
    if (error == ENOENT && strchr(program, ' '))
        return "; give each argument as a word of its own, or use sh -c";
    return "";
}

static void explain(const struct spawn *spawn, struct failure failure, struct record *record)
{
    const char *cause = strerror(failure.error);
    if (failure.step == STEP_PROCESS || is_shortage(failure.error))
        record_end(record, RM__RESULT__OUTCOME__DECLINED, -1, "cannot start a process: %s", cause);
    else if (failure.step == STEP_DIRECTORY)
        record_end(record, RM__RESULT__OUTCOME__CANNOT_START, EXIT_CANNOT_RUN,
                   "cannot enter the directory %.300s: %s; choose another with --chdir, or use "
                   "--scratch",
                   spawn->directory, cause);
    else if (failure.step == STEP_OUTPUT)
        record_end(record, RM__RESULT__OUTCOME__CANNOT_START, EXIT_CANNOT_RUN,
                   "cannot open the output file %.300s: %s", spawn->output_file, cause);
    else
        record_end(record, RM__RESULT__OUTCOME__CANNOT_START,
                   failure.error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                   "cannot run %.300s: %s%s", spawn->command[0], cause,
                   remedy(spawn->command[0], failure.error));
}

/* Shared in so many words, as emulators and sanitizers turn vfork() into fork(). */
static volatile struct failure *shared_failure(void)
{
    static void *page = MAP_FAILED;
    if (page == MAP_FAILED)
        page = mmap(NULL, sizeof(struct failure), PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return page == MAP_FAILED ? NULL : page;
}

/* posix_spawn() can neither change the user nor tell which step failed, and fork() costs a third
 * of a short task.
 * NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
static pid_t start_child(const struct spawn *spawn, volatile struct failure *failure)
{
    failure->error = 0;
    pid_t pid = vfork();
    if (pid == 0) {
        failure->step = become_task(spawn);
        failure->error = errno;
        _exit(EXIT_CANNOT_RUN);
    }
    return pid;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

pid_t spawn_task(const struct spawn *spawn, struct record *record)
{
    volatile struct failure *failure = shared_failure();
    pid_t pid = failure ? start_child(spawn, failure) : -1;
    if (pid < 0) {
        explain(spawn, (struct failure){STEP_PROCESS, errno}, record);
        return -1;
    }
    if (!failure->error)
        return pid;
    waitpid(pid, NULL, 0);
    explain(spawn, *failure, record);
    return -1;
}
