/* The calls that make and end jobs. */
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/model/describe.h"
#include "rm/model/jobs.h"
#include "rm/rpc/methods.h"
#include "rm/server/services.h"

static const enum rpc_code refusal_codes[] = {
    [SUBMIT_INVALID] = RPC_INVALID,
    [SUBMIT_CONFLICT] = RPC_CONFLICT,
    [SUBMIT_UNKNOWN] = RPC_OUTCOME_UNKNOWN,
};

/* Fills in who asks, and whether they have asked before. Returns false if it refused the call. */
static bool identify(struct server *server, struct rpc_call *call, const char *claimed_user,
                     const Rm__Floor *floor, struct submission *submission)
{
    const Rm__Token *token = server_caller_token(server, call);
    *submission =
        (struct submission){.user = token ? token->user : claimed_user, .by_token = token != NULL};
    bool same_store = floor && floor->store_id == zkha_map_stats(server->map).store_id;
    /* A first sending can be held up on its way, and come after its own resend has made a job. */
    bool overtaken = same_store && floor->last_job_id < server->resent_job_id;
    if (!rpc_call_is_resend(call) && !overtaken)
        return true;
    if (same_store) {
        submission->resent_above_id = &floor->last_job_id;
        return true;
    }
    server_refuse(server, call, RPC_OUTCOME_UNKNOWN,
                  "outcome unknown: the store was formatted or restored during this call; check "
                  "whether the job ran before you submit it again");
    return false;
}

static void note_resend(struct server *server, const struct rpc_call *call)
{
    if (rpc_call_is_resend(call))
        server->resent_job_id = server->model->counters.last_job_id;
}

/* Nothing says which jobs of earlier terms came of resends. */
static void on_activate(void *arg)
{
    struct server *server = arg;
    server->resent_job_id = server->model->counters.last_job_id;
}

static void fill_accepted(struct server *server, struct job *job, Rm__Accepted *accepted)
{
    char notice[MAX_REASON_BYTES];
    bool misfit = !job->ended && describe_misfit(server->model, job, notice);
    rm__accepted__init(accepted);
    accepted->id = job->id;
    accepted->notice = misfit ? xstrdup(notice) : NULL;
}

static enum submit_outcome submit_each(struct server *server, const Rm__SubmitRequest *request,
                                       struct submission *submission, Rm__SubmitReply *reply,
                                       struct error *error)
{
    uint64_t now_ms = wall_clock_ms();
    for (size_t i = 0; i < request->n_jobs; i++) {
        static const Rm__JobSpec empty = RM__JOB_SPEC__INIT;
        submission->spec = request->jobs[i]->spec ? request->jobs[i]->spec : &empty;
        submission->key = request->jobs[i]->key;
        struct job *job;
        enum submit_outcome outcome = jobs_submit(server->model, submission, now_ms, &job, error);
        if (outcome != SUBMIT_ACCEPTED) {
            reply->refusal = error->message;
            return outcome;
        }
        fill_accepted(server, job, reply->jobs[reply->n_jobs++]);
    }
    return SUBMIT_ACCEPTED;
}

static size_t count_awaited(const Rm__SubmitRequest *request)
{
    size_t count = 0;
    for (size_t i = 0; i < request->n_jobs; i++)
        count += request->jobs[i]->spec ? request->jobs[i]->spec->n_after : 0;
    return count;
}

static void on_submit(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__SubmitRequest *request = message;
    struct submission submission;
    if (request->n_jobs > MAX_BATCH_JOBS || count_awaited(request) > MAX_CALL_IDS) {
        server_refuse(server, call, RPC_INVALID,
                      "the limit is %d jobs a call, which together may wait for %d", MAX_BATCH_JOBS,
                      MAX_CALL_IDS);
        return;
    }
    if (!identify(server, call, request->user, request->floor, &submission))
        return;

    Rm__Accepted accepted[MAX_BATCH_JOBS], *pointers[MAX_BATCH_JOBS];
    for (size_t i = 0; i < request->n_jobs; i++)
        pointers[i] = &accepted[i];
    Rm__SubmitReply reply = RM__SUBMIT_REPLY__INIT;
    reply.jobs = pointers;
    struct error error;
    enum submit_outcome outcome = submit_each(server, request, &submission, &reply, &error);
    note_resend(server, call);
    if (outcome != SUBMIT_ACCEPTED && reply.n_jobs == 0)
        server_refuse(server, call, refusal_codes[outcome], "%s", error.message);
    else
        server_tell(server, call, &reply);
    for (size_t i = 0; i < reply.n_jobs; i++)
        free(reply.jobs[i]->notice);
}

static void on_rerun(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__RerunRequest *request = message;
    struct submission submission;
    if (!identify(server, call, request->user, request->floor, &submission))
        return;
    submission.key = request->key;

    /* A resend finds its job even if the old one has been dropped meanwhile. */
    struct job *job =
        model_job_by_key(server->model, submission.by_token ? submission.user : NULL, request->key);
    if (!job || !rpc_call_is_resend(call)) {
        const struct job *old = server_find_job(server, call, request->id, true);
        if (!old)
            return;
        struct error error;
        enum submit_outcome outcome =
            jobs_rerun(server->model, old, &submission, wall_clock_ms(), &job, &error);
        if (outcome != SUBMIT_ACCEPTED) {
            server_refuse(server, call, refusal_codes[outcome], "%s", error.message);
            return;
        }
    }
    note_resend(server, call);
    Rm__Accepted accepted;
    fill_accepted(server, job, &accepted);
    server_tell(server, call, &accepted);
    free(accepted.notice);
}

static void on_kill(void *arg, struct rpc_call *call, const void *message)
{
    enum {
        MAX_LISTED = 20
    };
    struct server *server = arg;
    const Rm__KillRequest *request = message;
    if (!server_find_jobs(server, call, request->ids, request->n_ids, true))
        return;

    struct job_view views[MAX_LISTED];
    Rm__JobInfo *ended[MAX_LISTED];
    Rm__KillReply reply = RM__KILL_REPLY__INIT;
    reply.already_ended = ended;
    uint64_t now_ms = wall_clock_ms();
    for (size_t i = 0; i < request->n_ids; i++) {
        struct job *job = model_job(server->model, request->ids[i]);
        size_t listed = reply.n_already_ended;
        if (!job->ended)
            jobs_kill(server->model, job, "killed on request", now_ms);
        else if (job->end_state != RM__STATE__KILLED && listed < MAX_LISTED)
            ended[reply.n_already_ended++] = describe_job(server->model, job, &views[listed]);
    }
    server_tell(server, call, &reply);
}

static const struct rpc_route routes[] = {
    {&rpc_submit, on_submit, ROUTE_SUBMIT_TOKEN},
    {&rpc_rerun, on_rerun, ROUTE_SUBMIT_TOKEN},
    {&rpc_kill, on_kill, ROUTE_SUBMIT_TOKEN},
};

const struct service submit_service = {routes, COUNT_OF(routes), .activate = on_activate};
