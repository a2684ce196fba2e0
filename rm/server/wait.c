/* Holds a call until its jobs have settled. It watches one job at a time, the first that has not.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/model/describe.h"
#include "rm/rpc/methods.h"
#include "rm/server/services.h"

enum {
    MAX_UNSUCCESSFUL = 10,
    MAX_SCAN = 20 * 1000, /* jobs looked through for unsuccessful ones, when waiting for all */
};

struct tally {
    uint64_t jobs[STATE_COUNT];
    uint64_t tasks[STATE_COUNT];
    struct job *unsuccessful[MAX_UNSUCCESSFUL];
    size_t unsuccessful_count;
};

struct wait {
    struct hold hold;
    struct server *server;
    struct rpc_call *call;
    Rm__WaitStart start;
    size_t next;  /* the ids before it have settled */
    size_t count; /* 0: all */
    uint64_t ids[];
};

static void note_if_unsuccessful(struct tally *tally, struct job *job)
{
    if (job->ended && job->end_state != RM__STATE__SUCCEEDED &&
        tally->unsuccessful_count < MAX_UNSUCCESSFUL)
        tally->unsuccessful[tally->unsuccessful_count++] = job;
}

static void tally_job(struct tally *tally, struct job *job)
{
    uint64_t tasks[STATE_COUNT];
    job_count_tasks(job, tasks);
    for (int state = 0; state < STATE_COUNT; state++)
        tally->tasks[state] += tasks[state];
    tally->jobs[job_state(job)]++;
    note_if_unsuccessful(tally, job);
}

static uint64_t unsuccessful_dropped_since(const struct wait *wait)
{
    return wait->server->model->counters.unsuccessful_dropped - wait->start.unsuccessful_dropped;
}

static void tally_all(const struct wait *wait, struct tally *tally)
{
    struct model *model = wait->server->model;
    memcpy(tally->jobs, model->job_counts, sizeof tally->jobs);
    memcpy(tally->tasks, model->task_counts, sizeof tally->tasks);
    uint64_t unsuccessful =
        MIN(tally->jobs[RM__STATE__FAILED] + tally->jobs[RM__STATE__KILLED], MAX_UNSUCCESSFUL);
    struct job *job = RB_MAX(age_tree, &model->settled);
    for (int i = 0; job && i < MAX_SCAN && tally->unsuccessful_count < unsuccessful; i++) {
        note_if_unsuccessful(tally, job);
        job = RB_PREV(age_tree, NULL, job);
    }
    tally->jobs[RM__STATE__FAILED] += unsuccessful_dropped_since(wait);
}

/* A job that was dropped during the wait succeeded, if all that were dropped did. Otherwise nobody
 * knows any more, and the call is refused. */
static bool tally_named(const struct wait *wait, struct tally *tally)
{
    for (size_t i = 0; i < wait->count; i++) {
        struct job *job = model_job(wait->server->model, wait->ids[i]);
        if (job) {
            tally_job(tally, job);
        } else if (unsuccessful_dropped_since(wait) == 0) {
            tally->jobs[RM__STATE__SUCCEEDED]++;
        } else {
            server_refuse(wait->server, wait->call, RPC_NOT_FOUND,
                          "job %" PRIu64 " was dropped during the wait, and may have failed; "
                          "raise jobs.keep-finished to keep more results",
                          wait->ids[i]);
            return false;
        }
    }
    return true;
}

static void answer(struct wait *wait, bool done)
{
    struct server *server = wait->server;
    struct model *model = server->model;
    struct tally tally = {0};
    if (wait->count == 0)
        tally_all(wait, &tally);
    else if (!tally_named(wait, &tally))
        return;

    struct job_view views[MAX_UNSUCCESSFUL];
    Rm__JobInfo *infos[MAX_UNSUCCESSFUL];
    Rm__Counts jobs = describe_counts(tally.jobs), tasks = describe_counts(tally.tasks);
    Rm__WaitReply reply = RM__WAIT_REPLY__INIT;
    reply.done = done;
    reply.start = &wait->start;
    reply.jobs = &jobs;
    reply.tasks = &tasks;
    reply.unsuccessful = infos;
    reply.n_unsuccessful = tally.unsuccessful_count;
    for (size_t i = 0; i < tally.unsuccessful_count; i++)
        infos[i] = describe_job(model, tally.unsuccessful[i], &views[i]);
    server_tell(server, wait->call, &reply);
}

static const struct job *first_unsettled(struct wait *wait)
{
    struct model *model = wait->server->model;
    if (wait->count == 0) {
        const struct job *job = RB_MIN(age_tree, &model->open);
        return job && job->id <= wait->start.last_job_id ? job : NULL;
    }
    for (; wait->next < wait->count; wait->next++) {
        const struct job *job = model_job(model, wait->ids[wait->next]);
        if (job && !job->is_settled)
            return job;
    }
    return NULL;
}

static void resume(struct hold *hold, bool last)
{
    struct wait *wait = CONTAINER_OF(hold, struct wait, hold);
    struct holds *holds = &wait->server->holds;
    const struct job *job = last ? NULL : first_unsettled(wait);
    if (job && !holds_passed(holds, hold->deadline_ms)) {
        hold_start(holds, hold, job->id, hold->deadline_ms);
        return;
    }
    if (last)
        server_redirect(wait->server, wait->call);
    else
        answer(wait, job == NULL);
    free(wait);
}

/* Returns false if it refused the call. */
static bool find_start(struct server *server, struct rpc_call *call, const Rm__WaitRequest *request,
                       Rm__WaitStart *start)
{
    const Rm__WaitStart *before = request->n_ids <= MAX_CALL_IDS ? request->start : NULL;
    const Rm__Counters *now = &server->model->counters;
    rm__wait_start__init(start);
    start->store_id = zkha_map_stats(server->map).store_id;
    start->last_job_id = before ? before->last_job_id : now->last_job_id;
    start->unsuccessful_dropped = before ? before->unsuccessful_dropped : now->unsuccessful_dropped;
    if (!before)
        return server_find_jobs(server, call, request->ids, request->n_ids, false);
    if (before->store_id != start->store_id)
        server_refuse(server, call, RPC_CONFLICT,
                      "the store was formatted or restored during the wait; see `minirm list`");
    return before->store_id == start->store_id;
}

static void on_wait(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__WaitRequest *request = message;
    Rm__WaitStart start;
    if (!find_start(server, call, request, &start))
        return;
    size_t size = sizeof(struct wait) + request->n_ids * sizeof(uint64_t);
    struct wait *wait = xmalloc(size);
    *wait = (struct wait){
        .hold = {resume, size, .deadline_ms = holds_deadline(&server->holds, request->hold_ms)},
        .server = server,
        .call = call,
        .start = start,
        .count = request->n_ids};
    for (size_t i = 0; i < request->n_ids; i++)
        wait->ids[i] = request->ids[i];
    resume(&wait->hold, false);
}

static const struct rpc_route routes[] = {{&rpc_wait, on_wait, ROUTE_READ_TOKEN}};

const struct service wait_service = {.routes = routes, .route_count = COUNT_OF(routes)};
