/* The oracle judges each answer as it leaves its RM. Here it only matters that every call of a
 * user's ends, and that no answer comes from an older epoch than the one before it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "rm/rpc/client.h"
#include "rm/rpc/link.h"
#include "rm/rpc/methods.h"
#include "tests/sim/cast.h"
#include "tests/sim/oracle.h"
#include "tests/sim/truth.h"

enum {
    OPERATOR_PATIENCE_MS = 10 * 1000,
    KEY_BYTES = 16,
};

static struct {
    struct process *user, *admin;
    struct rpc_client *client;
    struct rpc_link *links[MOST_RMS];
    unsigned keys_made, unanswered;
    uint64_t epoch; /* of the user's last answer */
} desk;

static void user_main(void)
{
    uv_loop_t *loop = uv_default_loop();
    desk.client = rpc_client_open(loop, &(struct rpc_client_options){.config = &cast.config});
    uv_run(loop, UV_RUN_DEFAULT);
    rpc_client_close(desk.client);
    uv_run(loop, UV_RUN_DEFAULT);
}

/* Links keep nothing beyond the run. */
static void operator_main(void)
{
    for (int rm = 0; rm < cast.rm_count; rm++)
        desk.links[rm] =
            rpc_link_open(uv_default_loop(), &cast.config.rms[rm].address, NULL, NULL, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void users_begin(void)
{
    memset(&desk, 0, sizeof desk);
    desk.user = process_spawn("user", DESK, user_main);
    desk.admin = process_spawn("operator", DESK, operator_main);
}

const char *users_unrest(void)
{
    return desk.unanswered ? "a user's call is unanswered" : NULL;
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static void on_user_answer(void *arg, const struct rpc_result *result)
{
    (void)arg;
    desk.unanswered--;
    if (result->code == RPC_CANCELLED)
        return;
    require(result->code == RPC_OK ||
                (result->code >= RPC_INVALID && result->code <= RPC_OUTCOME_UNKNOWN),
            "promise 5: a user's call fails: %s", result->message);
    require(result->epoch >= desk.epoch,
            "promise 2: a user hears from epoch %" PRIu64 " after epoch %" PRIu64, result->epoch,
            desk.epoch);
    desk.epoch = result->epoch;
}

static void on_operator_answer(void *arg, const struct rpc_result *result)
{
    (void)arg, (void)result;
}

/* With no link, the call is the user's. */
static void call(struct rpc_link *link, const struct rpc_method *method, const void *request)
{
    if (link) {
        rpc_link_call(link, method, request, OPERATOR_PATIENCE_MS, on_operator_answer, NULL);
        return;
    }
    desk.unanswered++;
    rpc_client_call(desk.client, method, request, (struct rpc_call_options){0}, on_user_answer,
                    NULL);
}

/* Mostly a recent job, and at times the one to come. */
static uint64_t some_job(void)
{
    uint64_t back = spread(1, 8) - 1;
    return back <= truth.last_job_id ? truth.last_job_id + 1 - back : 1;
}

static void submit(struct rpc_link *link, bool plain)
{
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "key%u", ++desk.keys_made);
    uint64_t awaited = some_job();
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    spec.command = (char *[]){"task"};
    spec.n_command = spec.vcores = 1;
    spec.queue = "default";
    spec.tasks = one_in(3) ? MOST_TASKS : 1;
    spec.retries = one_in(3);
    spec.after = &awaited;
    spec.n_after = !plain && one_in(8);
    Rm__Submission submission = RM__SUBMISSION__INIT;
    submission.spec = &spec;
    submission.key = key;
    Rm__SubmitRequest request = RM__SUBMIT_REQUEST__INIT;
    request.jobs = (Rm__Submission *[]){&submission};
    request.n_jobs = 1;
    call(link, &rpc_submit, &request);
    /* A key is rightly free again once its job has been dropped. */
    if (cast.config.jobs.keep_finished >= MOST_JOBS && one_in(8))
        call(link, &rpc_submit, &request);
}

static void rerun(struct rpc_link *link)
{
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "key%u", ++desk.keys_made);
    Rm__RerunRequest request = RM__RERUN_REQUEST__INIT;
    request.id = some_job();
    request.key = key;
    call(link, &rpc_rerun, &request);
}

static void act(struct rpc_link *link)
{
    uint64_t id = some_job(), choice = roll(16);
    if (choice < 8) {
        submit(link, false);
    } else if (choice < 11) {
        Rm__StatusRequest request = RM__STATUS_REQUEST__INIT;
        request.id = id;
        call(link, &rpc_status, &request);
    } else if (choice < 13) {
        Rm__KillRequest request = RM__KILL_REQUEST__INIT;
        request.ids = &id;
        request.n_ids = 1;
        call(link, &rpc_kill, &request);
    } else if (choice == 13) {
        call(link, &rpc_list, &(Rm__ListRequest)RM__LIST_REQUEST__INIT);
    } else if (choice == 14) {
        rerun(link);
    } else {
        call(link, &rpc_rm_status, &(Rm__Empty)RM__EMPTY__INIT);
    }
}

/* ---- Cues, which are posted to the process that is to call ---------------------------------- */

static void on_act(void *link)
{
    act(link ? *(struct rpc_link **)link : NULL);
}

static void on_submit(void *arg)
{
    (void)arg;
    desk.unanswered--;
    submit(NULL, true);
}

static void transition(struct rpc_link *link, const struct rpc_method *method)
{
    Rm__TransitionRequest request = RM__TRANSITION_REQUEST__INIT;
    request.epoch = oracle_epoch();
    call(link, method, &request);
}

static void on_promote(void *link)
{
    transition(*(struct rpc_link **)link, &rpc_to_active);
}

static void on_demote(void *link)
{
    transition(*(struct rpc_link **)link, &rpc_to_standby);
}

void user_act(void)
{
    process_post(desk.user, on_act, NULL);
}

void user_submit(void)
{
    desk.unanswered++; /* from now, so that the run cannot end first */
    process_post(desk.user, on_submit, NULL);
}

void operator_ask(int rm)
{
    process_post(desk.admin, on_act, &desk.links[rm]);
}

void operator_promote(int rm)
{
    process_post(desk.admin, on_promote, &desk.links[rm]);
}

void operator_demote(int rm)
{
    process_post(desk.admin, on_demote, &desk.links[rm]);
}
