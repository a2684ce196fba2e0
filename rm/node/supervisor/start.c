#include "rm/node/supervisor/start.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "rm/node/supervisor/supervisor.h"
#include "rm/node/workdir.h"

static struct sockaddr_un socket_address(uint64_t id)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path(id).text);
    return address;
}

static int close_on_failure(int fd, bool succeeded)
{
    if (succeeded || fd < 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static int listen_as(uint64_t id)
{
    struct sockaddr_un address = socket_address(id);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    return close_on_failure(fd, bound && listen(fd, SOMAXCONN) == 0);
}

int supervisor_connect(uint64_t id)
{
    struct sockaddr_un address = socket_address(id);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return close_on_failure(fd, fd >= 0 &&
                                    connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
}

/* Whatever the agent was started with, a supervisor has no other descriptor and ignores no signal.
 * Returns an errno. */
static int spawn_clean(char *const *arguments, int listener)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, listener, SUPERVISOR_LISTENER_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, SUPERVISOR_LISTENER_FD + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    sigset_t all;
    memset(&all, 0xff, sizeof all); /* sigfillset() leaves out two, which would end up ignored */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    /* This very program, even after an upgrade has replaced its file. */
    int error = posix_spawn(NULL, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool spawn_supervisor(const struct supervisor_options *options, int listener)
{
    char grace[24];
    char open_files[24];
    snprintf(grace, sizeof grace, "%" PRIu64, options->kill_grace_ms);
    snprintf(open_files, sizeof open_files, "%" PRIu64, (uint64_t)options->open_files);
    const char *arguments[ARGUMENT_COUNT + 1] = {
        [ARGUMENT_NAME] = SUPERVISOR_NAME,
        [ARGUMENT_WORK_DIR] = options->work_dir,
        [ARGUMENT_NODE] = options->node,
        [ARGUMENT_RUN_AS] = options->run_as ? options->run_as : "",
        [ARGUMENT_KILL_GRACE_MS] = grace,
        [ARGUMENT_OPEN_FILES] = open_files,
        [ARGUMENT_CGROUP] = options->cgroup ? options->cgroup : "",
    };
    errno = spawn_clean((char *const *)arguments, listener);
    return errno == 0;
}

int supervisor_start(const struct supervisor_options *options, uint64_t id)
{
    int listener = listen_as(id);
    if (listener < 0)
        return -1;
    int fd = supervisor_connect(id);
    fd = close_on_failure(fd, fd >= 0 && spawn_supervisor(options, listener));
    int cause = errno;
    close(listener);
    if (fd < 0)
        unlink(socket_path(id).text);
    errno = cause;
    return fd;
}
