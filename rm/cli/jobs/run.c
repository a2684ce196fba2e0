/* minirm run: a job that behaves like a local command. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/reasons.h"
#include "rm/cli/commands.h"
#include "rm/cli/jobs/fields.h"
#include "rm/cli/jobs/relay.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/jobs/submitter.h"

enum {
    EXIT_MINIRM_FAILED = 125,
    EXPLAIN_WAIT_AFTER_MS = 1000,
};

struct run {
    struct session *session;
    struct relay relay; /* its id is 0 until the job is stored */
    uint64_t patience_ms;
    bool kill_sent, kill_stored, kill_answered;
};

static void on_killed(void *arg, const struct rpc_result *result)
{
    struct run *run = arg;

    run->kill_stored = result->code == RPC_OK;
    run->kill_answered = true;
    if (!run->kill_stored)
        complain(EXIT_FAILED, "job %" PRIu64 " may still be running; try `minirm kill %" PRIu64 "`",
                 run->relay.id, run->relay.id);
    uv_stop(&run->session->loop);
}

static void kill_job(struct run *run)
{
    Rm__KillRequest request = RM__KILL_REQUEST__INIT;

    if (run->kill_sent || !run->session->client)
        return;
    run->kill_sent = true;
    request.ids = &run->relay.id;
    request.n_ids = 1;
    rpc_client_call(run->session->client, &rpc_kill, &request,
                    (struct rpc_call_options){.patience_ms = run->patience_ms}, on_killed, run);
}

/* The output goes on until the tasks have stopped, so that their last words are seen. */
static bool wind_up(void *arg)
{
    struct run *run = arg;

    if (!run->relay.id) /* with an active, the id is moments away */
        return rpc_client_active(run->session->client) != NULL;
    complain(EXIT_DONE, "killing job %" PRIu64 "; interrupt again to leave without waiting",
             run->relay.id);
    kill_job(run);
    return true;
}

static void on_status(void *arg, const struct rpc_result *result)
{
    const Rm__StatusReply *reply = result->reply;

    (void)arg;
    if (result->code == RPC_OK && reply->job->state == RM__STATE__PENDING)
        complain(EXIT_DONE, "job %" PRIu64 ": %s", reply->job->id, reply->job->reason);
}

static void ask_why_it_waits(uv_timer_t *timer)
{
    struct run *run = timer->data;
    Rm__StatusRequest request = RM__STATUS_REQUEST__INIT;

    request.id = run->relay.id;
    if (run->session->client)
        rpc_client_call(run->session->client, &rpc_status, &request, (struct rpc_call_options){0},
                        on_status, NULL);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static int relay_output(struct run *run, uint32_t tasks, bool explain_wait)
{
    uv_timer_t *timer = xmalloc(sizeof *timer);

    uv_timer_init(&run->session->loop, timer);
    timer->data = run;
    if (explain_wait)
        uv_timer_start(timer, ask_why_it_waits, EXPLAIN_WAIT_AFTER_MS, 0);
    int status = tasks == 1 ? relay_task(&run->relay, 0) : relay_job(&run->relay);
    uv_close((uv_handle_t *)timer, free_handle);
    return status;
}

static void explain_failure(const Rm__JobInfo *job, const Rm__TaskInfo *task)
{
    /* The RM may tell of the last task's end a moment before it has summed up the job. */
    if (job->state == RM__STATE__FAILED || job->state == RM__STATE__KILLED)
        show_outcome(job);
    else
        complain(EXIT_DONE, "job %" PRIu64 " (%s) FAILED: task %u: %s", job->id, job->name,
                 task->index, task->reason);
}

static int exit_as_job_did(const struct relay *relay, uint32_t tasks)
{
    const Rm__TaskInfo *failure = relay->failure;

    if (!failure)
        return relay->incomplete ? EXIT_MINIRM_FAILED : EXIT_DONE;
    /* A lone command that chose its own exit status has said all there is to say. */
    if (tasks > 1 || failure->state != RM__STATE__FAILED ||
        strncmp(failure->reason, REASON_EXIT_CODE, strlen(REASON_EXIT_CODE)) != 0)
        explain_failure(relay->job, failure);
    if (failure->exit_code < 0)
        return EXIT_MINIRM_FAILED;
    return failure->exit_code > 0 ? failure->exit_code : EXIT_FAILED;
}

static int see_through(struct run *run, uint32_t tasks, bool explain_wait)
{
    struct session *session = run->session;

    session->patience_ms = 0;
    if (session->interrupt.signal)
        wind_up(run);
    int status = relay_output(run, tasks, explain_wait);
    if (status == EXIT_READER_LEFT) /* as SIGPIPE would end a local command */
        kill_job(run);
    if (run->kill_sent)
        session_wait(session, &run->kill_answered);

    if (status == EXIT_DONE)
        return exit_as_job_did(&run->relay, tasks);
    if (run->kill_sent)
        return status;
    return complain(EXIT_MINIRM_FAILED,
                    "job %" PRIu64 " was left as it is; `minirm logs -f %" PRIu64 "` follows it",
                    run->relay.id, run->relay.id);
}

static int submit_and_relay(struct session *session, struct submitter *submitter)
{
    struct run run = {
        .session = session,
        .relay = {.session = session, .attempt = 1, .follow = true, .through_retries = true},
        .patience_ms = session->patience_ms,
    };
    bool notice_shown;
    int status = EXIT_MINIRM_FAILED;

    session_catch_interrupts(session, wind_up, &run);
    if (submitter_send(submitter, session, &run.relay.id, &notice_shown) == EXIT_DONE)
        status = see_through(&run, submitter->draft.spec.tasks, !notice_shown);
    relay_free(&run.relay);
    return session->interrupt.signal ? 128 + session->interrupt.signal : status;
}

/* The job's exit status comes back negated, to keep it apart from those of session_run() itself. */
static int run_job(struct session *session)
{
    struct submitter submitter;

    int status = submitter_open(&submitter, session->args);
    if (status == EXIT_DONE)
        status = -submit_and_relay(session, &submitter);
    submitter_close(&submitter);
    return status;
}

static int run_main(const struct args *args)
{
    if (args_operand_count(args) == 0)
        return complain(EXIT_MINIRM_FAILED, "run needs a command: minirm run -- hostname");

    int status = session_run(args, run_job);
    return status > 0 ? EXIT_MINIRM_FAILED : -status;
}

const struct command run_command = {
    .name = "run",
    .operands = "[--] COMMAND [ARG]...",
    .summary = "Run a job, print its output as it comes, and exit as it did",
    .details = "Ctrl-C kills the job. Exit status 125 means that minirm failed, or that the job "
               "has no exit status of its own. Tasks get no input.",
    .options = {field_options, patience_option},
    .operands_end_options = true,
    .usage_status = EXIT_MINIRM_FAILED,
    .run = run_main,
};
