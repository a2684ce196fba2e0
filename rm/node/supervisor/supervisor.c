#include "rm/node/supervisor/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/clock.h"
#include "rm/node/supervisor/guard.h"
#include "rm/node/supervisor/run.h"

struct supervisor {
    struct host host;
    int ledger;
    int signals;
    int timer;
    uint64_t timer_at_ms;
    int agent;           /* -1: none is connected */
    bool last_task;      /* its own agent has gone, or it was told to end */
    uint64_t watch_past; /* bytes of output; NEVER: nobody waits for any */
};

/* What it waits on, after the task's streams. */
enum {
    WAIT_SIGNALS = STREAM_COUNT,
    WAIT_AGENT,
    WAIT_TIMER,
    WAIT_COUNT,
};

static bool receive(struct supervisor *supervisor, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t received = read(supervisor->agent, (char *)data + done, size - done);
        if (received <= 0) {
            close(supervisor->agent);
            supervisor->agent = -1;
            supervisor->last_task = true;
            return false;
        }
        done += (size_t)received;
    }
    return true;
}

/* At most one notice answers each order, so they never fill the socket. */
static void notify(const struct supervisor *supervisor, enum notice notice)
{
    char byte = (char)notice;
    send(supervisor->agent, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void accept_agent(struct supervisor *supervisor)
{
    supervisor->agent = accept4(SUPERVISOR_LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
}

static void take_order(struct supervisor *supervisor, struct run *run)
{
    struct order order;
    if (supervisor->agent < 0)
        accept_agent(supervisor);
    else if (!receive(supervisor, &order, sizeof order))
        return;
    else if (order.kind == ORDER_STOP)
        fate_end(&run->fate, CAUSE_ORDERED, run->fate.grace_ms, boot_clock_ms());
    else if (order.kind == ORDER_RENEW)
        run->fate.lease = order.lease;
    else if (order.kind == ORDER_WATCH)
        supervisor->watch_past = order.output_bytes;
}

static int take_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof info) != sizeof info)
        return SIGCHLD;
    if (info.ssi_signo != SIGCHLD)
        supervisor->last_task = true;
    return (int)info.ssi_signo;
}

/* Returns whether the task's last process is gone. */
static bool act_on_signal(struct supervisor *supervisor, struct run *run)
{
    int signal = take_signal(supervisor);
    bool over = run_reap(run);
    if (signal != SIGCHLD)
        fate_end(&run->fate, CAUSE_SIGNALLED, signal == SIGQUIT ? 0 : run->fate.grace_ms,
                 boot_clock_ms());
    return over;
}

/* Not poll()'s own timeout, which stands still while the machine is suspended. */
static void set_timer(struct supervisor *supervisor, uint64_t at_ms)
{
    if (at_ms == supervisor->timer_at_ms)
        return;
    supervisor->timer_at_ms = at_ms;
    struct itimerspec when = {.it_value = timespec_from_ms(at_ms == NEVER ? 0 : at_ms)};
    timerfd_settime(supervisor->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void wait_for_event(struct supervisor *supervisor, const struct run *run,
                           struct pollfd waits[WAIT_COUNT])
{
    const int fds[WAIT_COUNT] = {
        [STREAM_OUT] = run->captures[STREAM_OUT].read_end,
        [STREAM_ERR] = run->captures[STREAM_ERR].read_end,
        [WAIT_SIGNALS] = supervisor->signals,
        [WAIT_AGENT] = supervisor->agent < 0 ? SUPERVISOR_LISTENER_FD : supervisor->agent,
        [WAIT_TIMER] = supervisor->timer,
    };
    for (int i = 0; i < WAIT_COUNT; i++)
        waits[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    poll(waits, WAIT_COUNT, -1);
}

static void tell_of_output(struct supervisor *supervisor, const struct run *run)
{
    if (run->captures[STREAM_OUT].bytes + run->captures[STREAM_ERR].bytes >
        supervisor->watch_past) {
        supervisor->watch_past = NEVER;
        notify(supervisor, NOTICE_OUTPUT);
    }
}

static void supervise(struct supervisor *supervisor, struct run *run)
{
    supervisor->watch_past = NEVER;
    for (;;) {
        struct pollfd waits[WAIT_COUNT];
        set_timer(supervisor, run_step(run));
        wait_for_event(supervisor, run, waits);
        if (waits[WAIT_SIGNALS].revents && act_on_signal(supervisor, run))
            return;
        if (waits[WAIT_AGENT].revents)
            take_order(supervisor, run);
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            if (waits[stream].revents)
                capture_pump(&run->captures[stream]);
        tell_of_output(supervisor, run);
    }
}

/* Returns whether the result is in the ledger. If not, the task never started. */
static bool run_task(struct supervisor *supervisor, const struct launch *launch,
                     const Rm__JobSpec *spec, struct lease lease)
{
    struct run run = {.host = &supervisor->host, .spec = spec, .attempt = launch->attempt};
    if (!record_read(supervisor->ledger, launch->slot, &run.record))
        return false;
    run.record.state = RECORD_STARTED;
    if (!record_write(supervisor->ledger, launch->slot, &run.record))
        return false;
    if (run_start(&run, lease))
        supervise(supervisor, &run);
    run_finish(&run);
    /* A file system that copies on write can be too full even to overwrite. */
    while (!record_write(supervisor->ledger, launch->slot, &run.record))
        sleep(1);
    return true;
}

static Rm__JobSpec *receive_spec(struct supervisor *supervisor, size_t size)
{
    uint8_t *packed = xmalloc(size);
    Rm__JobSpec *spec = NULL;
    if (receive(supervisor, packed, size))
        spec = rm__job_spec__unpack(NULL, size, packed);
    free(packed);
    return spec;
}

static void serve_launch(struct supervisor *supervisor, struct lease lease)
{
    struct launch launch;
    if (!receive(supervisor, &launch, sizeof launch))
        return;
    Rm__JobSpec *spec = receive_spec(supervisor, launch.spec_bytes);
    if (!spec || !run_task(supervisor, &launch, spec, lease))
        supervisor->last_task = true;
    if (!supervisor->last_task)
        notify(supervisor, NOTICE_IDLE);
    if (spec)
        rm__job_spec__free_unpacked(spec, NULL);
}

static void serve(struct supervisor *supervisor)
{
    while (!supervisor->last_task) {
        struct pollfd waits[] = {
            {.fd = supervisor->signals, .events = POLLIN},
            {.fd = supervisor->agent, .events = POLLIN},
        };
        struct order order;
        poll(waits, COUNT_OF(waits), -1);
        if (waits[0].revents)
            take_signal(supervisor);
        else if (waits[1].revents && receive(supervisor, &order, sizeof order) &&
                 order.kind == ORDER_LAUNCH)
            serve_launch(supervisor, order.lease);
    }
}

/* Signals are blocked rather than handled or ignored, so a task has only the mask to undo. Returns
 * those that the supervisor acts on. */
static sigset_t block_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    sigset_t blocked = signals;
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return signals;
}

static bool restore_open_files_limit(rlim_t soft)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return false;
    limit.rlim_cur = soft;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static bool load_host(struct host *host, char **arguments)
{
    struct error error;
    const char *run_as = arguments[ARGUMENT_RUN_AS];
    *host = (struct host){
        .work_dir = arguments[ARGUMENT_WORK_DIR],
        .node = arguments[ARGUMENT_NODE],
        .cgroup = *arguments[ARGUMENT_CGROUP] ? arguments[ARGUMENT_CGROUP] : NULL,
        .kill_grace_ms = strtoull(arguments[ARGUMENT_KILL_GRACE_MS], NULL, 10),
    };
    return restore_open_files_limit(strtoull(arguments[ARGUMENT_OPEN_FILES], NULL, 10)) &&
           user_for_tasks(*run_as ? run_as : NULL, &host->user, &error);
}

int supervisor_main(char **arguments)
{
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    sigset_t signals = block_signals();
    struct supervisor supervisor = {.timer_at_ms = NEVER};
    if (!guard_fork(&signals) || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        !load_host(&supervisor.host, arguments))
        return EXIT_FAILED;
    supervisor.ledger = open(LEDGER_PATH, O_RDWR | O_CLOEXEC);
    supervisor.signals = signalfd(-1, &signals, SFD_CLOEXEC);
    supervisor.timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    accept_agent(&supervisor);
    bool ready = supervisor.ledger >= 0 && supervisor.signals >= 0 && supervisor.timer >= 0 &&
                 supervisor.agent >= 0;
    if (ready)
        serve(&supervisor);
    user_free(&supervisor.host.user);
    return ready ? EXIT_DONE : EXIT_FAILED;
}
