#include "rm/node/agent.h"

#include <signal.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/base/ready.h"
#include "rm/node/prune.h"
#include "rm/node/reads.h"
#include "rm/node/reports.h"
#include "rm/node/workdir.h"
#include "rm/rpc/methods.h"

enum {
    PROBLEM_RECHECK_MS = 1000,
};

static const int stop_signals[] = {SIGTERM, SIGINT};

struct agent {
    const struct agent_options *options;
    uv_loop_t loop;
    struct tasks tasks;
    struct session session;
    struct reports reports;
    struct reads reads;
    struct prune prune;

    unsigned polls;       /* in flight */
    bool polled_problem;  /* what the latest poll said */
    struct error problem; /* why it takes no new tasks; empty: it does */
    uv_timer_t problem_timer;

    uv_prepare_t flusher;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    enum exit_status status;
    struct error *error;
};

static bool has_problem(const struct agent *agent)
{
    return agent->problem.message[0] != '\0';
}

static void set_problem(struct agent *agent, const char *problem);

static void on_problem_timer(uv_timer_t *timer)
{
    struct agent *agent = timer->data;
    struct error full;
    if (!workdir_has_room(&full)) {
        set_problem(agent, full.message);
        return;
    }
    /* Of any other problem, only the next launch can tell whether it is over. */
    log_info("taking new tasks again");
    agent->problem.message[0] = '\0';
}

static void set_problem(struct agent *agent, const char *problem)
{
    if (!has_problem(agent))
        log_warning("taking no new tasks: %s", problem);
    error_set(&agent->problem, "%s", problem);
    uv_timer_start(&agent->problem_timer, on_problem_timer, PROBLEM_RECHECK_MS, 0);
}

static void check_room(struct agent *agent)
{
    struct error full;
    if (!has_problem(agent) && !workdir_has_room(&full))
        set_problem(agent, full.message);
}

static void renew_lease(struct agent *agent, uint64_t sent_ms)
{
    tasks_renew(&agent->tasks, lease_from_call(sent_ms, agent->session.lost_after_ms,
                                               agent->options->supervisors.kill_grace_ms));
}

static bool brings_leased_task(const Rm__Orders *orders)
{
    for (size_t i = 0; i < orders->n_launches; i++)
        if (orders->launches[i]->spec && orders->launches[i]->spec->stop_if_cut_off)
            return true;
    return false;
}

static void carry_out(struct agent *agent, const Rm__Orders *orders)
{
    uint64_t store_id = agent->session.store_id;
    const Rm__JobSpec *spec = NULL;
    for (size_t i = 0; i < orders->n_launches; i++) {
        const Rm__Launch *launch = orders->launches[i];
        spec = launch->spec ? launch->spec : spec;
        if (launch->id && spec)
            tasks_launch(&agent->tasks, task_key_of(store_id, launch->id), launch->attempt, spec,
                         agent->problem.message);
    }
    for (size_t i = 0; i < orders->n_kills; i++) {
        struct task *task = tasks_find(&agent->tasks, task_key_of(store_id, orders->kills[i]));
        if (task)
            task_stop(task);
    }
    for (size_t i = 0; i < orders->n_reads; i++)
        if (orders->reads[i]->id)
            reads_add(&agent->reads, orders->reads[i]);
    prune_note_dropped(&agent->prune, orders->jobs_dropped);
}

static void poll_for_orders(struct agent *agent, bool lease);

static void on_orders(void *arg, const void *reply, uint64_t sent_ms)
{
    struct agent *agent = arg;
    const Rm__Orders *orders = reply;
    /* Like a lease poll, a launch leaves an RM only once that has confirmed its lead. */
    if (orders->n_launches)
        renew_lease(agent, sent_ms);
    check_room(agent);
    if (--agent->polls == 0)
        poll_for_orders(agent, agent->tasks.leased_count || brings_leased_task(orders));
    carry_out(agent, orders);
}

static void on_orders_with_lease(void *arg, const void *reply, uint64_t sent_ms)
{
    renew_lease(arg, sent_ms);
    on_orders(arg, reply, sent_ms);
}

static void poll_for_orders(struct agent *agent, bool lease)
{
    Rm__PollRequest request = RM__POLL_REQUEST__INIT;
    request.session = agent->session.id;
    request.problem = agent->problem.message;
    request.lease = lease;
    agent->polls++;
    agent->polled_problem = has_problem(agent);
    session_call(&agent->session, &rpc_poll, &request, lease ? on_orders_with_lease : on_orders,
                 agent);
}

/* Before the loop sleeps, so that all the results of one turn share a call. They go ahead of the
 * reads, so that the RM knows why a read found nothing. */
static void flush(uv_prepare_t *flusher)
{
    struct agent *agent = flusher->data;
    if (!agent->session.open)
        return;
    if (agent->polled_problem != has_problem(agent))
        poll_for_orders(agent, agent->tasks.leased_count > 0);
    reports_flush(&agent->reports, agent->problem.message);
    reads_flush(&agent->reads);
}

/* Nobody is left to take the result of a task of an earlier store. Returns whether it was one. */
static bool report_or_forget(struct agent *agent, struct task *task)
{
    bool earlier = task->record.key.store_id != agent->session.store_id;
    if (earlier)
        task_forget(task);
    else
        reports_add(&agent->reports, task);
    return earlier;
}

static void on_task_ended(void *arg, struct task *task)
{
    struct agent *agent = arg;
    if (task->record.outcome == RM__RESULT__OUTCOME__DECLINED && !task->inherited)
        set_problem(agent, task->record.reason);
    reads_wake(&agent->reads, task);
    if (agent->session.open && report_or_forget(agent, task))
        prune_earlier_stores(&agent->prune);
}

static void on_task_output(void *arg, struct task *task)
{
    struct agent *agent = arg;
    reads_wake(&agent->reads, task);
}

static void describe(void *arg, Rm__RegisterRequest *request)
{
    struct agent *agent = arg;
    const struct agent_options *options = agent->options;
    check_room(agent);
    request->name = (char *)options->supervisors.node;
    request->vcores = options->vcores;
    request->memory_bytes = options->memory_bytes;
    request->problem = agent->problem.message;
    request->tasks_can_read_key = options->tasks_can_read_key;
}

static void on_session_open(void *arg, uint64_t sent_ms)
{
    struct agent *agent = arg;
    renew_lease(agent, sent_ms);
    poll_for_orders(agent, agent->tasks.leased_count > 0);
    struct task *task, *next;
    HASH_ITER(hh, agent->tasks.by_key, task, next)
        if (!task->supervisor)
            report_or_forget(agent, task);
    prune_earlier_stores(&agent->prune);
}

static void on_session_close(void *arg)
{
    struct agent *agent = arg;
    agent->polls = 0;
    reports_reset(&agent->reports);
    reads_reset(&agent->reads);
    prune_reset(&agent->prune);
}

static void on_refused(void *arg, const char *message)
{
    struct agent *agent = arg;
    agent->status = EXIT_USAGE;
    error_set(agent->error, "%s", message);
    uv_stop(&agent->loop);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    log_info("stopping on SIG%s; tasks go on", sigabbrev_np(number));
    uv_stop(handle->loop);
}

static void start(struct agent *agent)
{
    uv_loop_t *loop = &agent->loop;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(loop, &agent->signals[i]);
        uv_signal_start(&agent->signals[i], on_stop_signal, stop_signals[i]);
    }
    uv_timer_init(loop, &agent->problem_timer);
    uv_prepare_init(loop, &agent->flusher);
    agent->problem_timer.data = agent->flusher.data = agent;
    reports_init(&agent->reports, &agent->session);
    reads_open(&agent->reads, loop, &agent->session);
    prune_open(&agent->prune, loop, &agent->session);
    struct session_hooks hooks = {describe, on_session_open, on_session_close, on_refused, agent};
    session_start(&agent->session, loop, agent->options->config, agent->options->credential,
                  &agent->tasks, hooks);
    uv_prepare_start(&agent->flusher, flush);
}

static void stop(struct agent *agent)
{
    session_stop(&agent->session);
    prune_close(&agent->prune);
    reads_close(&agent->reads);
    uv_close((uv_handle_t *)&agent->flusher, NULL);
    uv_close((uv_handle_t *)&agent->problem_timer, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&agent->signals[i], NULL);
}

enum exit_status agent_run(const struct agent_options *options, struct error *error)
{
    struct agent agent = {.options = options, .error = error};
    int failure = uv_loop_init(&agent.loop);
    if (failure) {
        error_set(error, "cannot start an event loop: %s", uv_strerror(failure));
        return EXIT_FAILED;
    }
    struct tasks_hooks hooks = {on_task_ended, on_task_output, &agent};
    if (tasks_open(&agent.tasks, &agent.loop, options->ledger, &options->supervisors, hooks,
                   error)) {
        start(&agent);
        notify_ready();
        uv_run(&agent.loop, UV_RUN_DEFAULT);
        stop(&agent);
    } else {
        agent.status = EXIT_FAILED;
    }
    tasks_close(&agent.tasks);
    uv_run(&agent.loop, UV_RUN_DEFAULT);
    uv_loop_close(&agent.loop);
    return agent.status;
}
