/* Holds a call until its jobs have settled. It watches one job at a time, the first that has not.
 */
#include <stdlib.h>
#include <string.h>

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
    uint64_t unsuccessful[MAX_UNSUCCESSFUL];
    size_t unsuccessful_count;
};

struct wait {
    struct hold hold;
    struct server *server;
    struct rpc_call *call;
    uint64_t all_through_id;
    struct tally settled; /* of ids[0..next), which may be dropped while the others are awaited */
    size_t next;
    size_t count; /* 0: all */
    uint64_t ids[];
};

static void note_if_unsuccessful(struct tally *tally, const struct job *job)
{
    if (job->ended && job->end_state != RM__STATE__SUCCEEDED &&
        tally->unsuccessful_count < MAX_UNSUCCESSFUL)
        tally->unsuccessful[tally->unsuccessful_count++] = job->id;
}

static void tally_job(struct tally *tally, const struct job *job)
{
    uint64_t tasks[STATE_COUNT];
    job_count_tasks(job, tasks);
    for (int state = 0; state < STATE_COUNT; state++)
        tally->tasks[state] += tasks[state];
    tally->jobs[job_state(job)]++;
    note_if_unsuccessful(tally, job);
}

static void tally_all(struct model *model, struct tally *tally)
{
    memcpy(tally->jobs, model->job_counts, sizeof tally->jobs);
    memcpy(tally->tasks, model->task_counts, sizeof tally->tasks);
    uint64_t unsuccessful = tally->jobs[RM__STATE__FAILED] + tally->jobs[RM__STATE__KILLED];
    struct job *job = RB_MAX(age_tree, &model->settled);
    for (int i = 0; job && i < MAX_SCAN && tally->unsuccessful_count < unsuccessful; i++) {
        note_if_unsuccessful(tally, job);
        job = RB_PREV(age_tree, NULL, job);
    }
}

static void answer(struct wait *wait, bool done)
{
    struct server *server = wait->server;
    struct model *model = server->model;
    struct tally tally = wait->settled;
    if (wait->count == 0)
        tally_all(model, &tally);
    for (size_t i = wait->next; i < wait->count; i++) {
        const struct job *job = server_find_job(server, wait->call, wait->ids[i], false);
        if (!job)
            return;
        tally_job(&tally, job);
    }

    struct job_view views[MAX_UNSUCCESSFUL];
    Rm__JobInfo *infos[MAX_UNSUCCESSFUL];
    Rm__Counts jobs = describe_counts(tally.jobs), tasks = describe_counts(tally.tasks);
    Rm__WaitReply reply = RM__WAIT_REPLY__INIT;
    reply.done = done;
    reply.all_through_id = wait->all_through_id;
    reply.jobs = &jobs;
    reply.tasks = &tasks;
    reply.unsuccessful = infos;
    for (size_t i = 0; i < tally.unsuccessful_count; i++) {
        struct job *job = model_job(model, tally.unsuccessful[i]);
        if (job)
            infos[reply.n_unsuccessful++] = describe_job(model, job, &views[i]);
    }
    server_tell(server, wait->call, &reply);
}

/* NULL if there is none, or it has been dropped unseen, which answer() reports. */
static const struct job *first_unsettled(struct wait *wait)
{
    struct model *model = wait->server->model;
    if (wait->count == 0) {
        const struct job *job = RB_MIN(age_tree, &model->open);
        return job && job->id <= wait->all_through_id ? job : NULL;
    }
    for (; wait->next < wait->count; wait->next++) {
        const struct job *job = model_job(model, wait->ids[wait->next]);
        if (!job || !job->is_settled)
            return job;
        tally_job(&wait->settled, job);
    }
    return NULL;
}

static void resume(struct hold *hold, bool last)
{
    struct wait *wait = CONTAINER_OF(hold, struct wait, hold);
    struct holds *holds = &wait->server->holds;
    const struct job *job = first_unsettled(wait);
    if (job && !last && !holds_passed(holds, hold->deadline_ms)) {
        hold_start(holds, hold, job->id, hold->deadline_ms);
        return;
    }
    answer(wait, job == NULL);
    free(wait);
}

static void on_wait(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = arg;
    const Rm__WaitRequest *request = message;
    if (!server_find_jobs(server, call, request->ids, request->n_ids, false))
        return;
    size_t size = sizeof(struct wait) + request->n_ids * sizeof(uint64_t);
    struct wait *wait = xmalloc(size);
    *wait = (struct wait){
        .hold = {resume, size, .deadline_ms = holds_deadline(&server->holds, request->hold_ms)},
        .server = server,
        .call = call,
        .all_through_id =
            request->all_through_id ? request->all_through_id : server->model->counters.last_job_id,
        .count = request->n_ids};
    for (size_t i = 0; i < request->n_ids; i++)
        wait->ids[i] = request->ids[i];
    resume(&wait->hold, false);
}

static const struct rpc_route routes[] = {{&rpc_wait, on_wait, ROUTE_READ_TOKEN}};

const struct service wait_service = {.routes = routes, .route_count = COUNT_OF(routes)};
