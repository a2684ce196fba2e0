#include "rm/node/supervisor/guard.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "rm/node/clock.h"
#include "rm/node/supervisor/fate.h"
#include "rm/node/supervisor/supervisor.h"
#include "rm/node/supervisor/tree.h"

static void wait_for_supervisor(pid_t supervisor, const sigset_t *signals)
{
    for (int status = -1; status < 0;) {
        int signal = sigwaitinfo(signals, NULL);
        if (signal == SIGCHLD)
            tree_reap(supervisor, &status);
        else if (signal > 0)
            kill(supervisor, signal); /* not yet reaped, so the id is still its own */
    }
}

static void kill_orphans(const sigset_t *signals)
{
    struct fate fate = {0};
    fate_end(&fate, CAUSE_SIGNALLED, 0, 0);
    while (!tree_reap(-1, NULL)) {
        if (fate_step(&fate, boot_clock_ms()) != BLOW_NONE)
            tree_signal(SIGKILL, 0);
        struct timespec pause = timespec_from_ms(fate.kill_pause_ms);
        sigtimedwait(signals, NULL, &pause);
    }
}

static void remove_socket(void)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    if (getsockname(SUPERVISOR_LISTENER_FD, (struct sockaddr *)&address, &size) == 0)
        unlink(address.sun_path);
}

bool guard_fork(const sigset_t *signals)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return false;
    pid_t supervisor = fork();
    if (supervisor <= 0)
        return supervisor == 0;
    wait_for_supervisor(supervisor, signals);
    kill_orphans(signals);
    remove_socket();
    _exit(EXIT_SUCCESS);
}
