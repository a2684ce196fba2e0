/* Relays tasks' output. Agents open no port, so a reader's call becomes an order, and the agent's
 * next call becomes the reader's answer. The reader names the offsets and gets one piece at a time:
 * that is the back-pressure, and why a failover leaves no gap.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

#include "rm/base/alloc.h"
#include "rm/model/describe.h"
#include "rm/rpc/methods.h"
#include "rm/server/agents.h"
#include "rm/server/services.h"

enum {
    LONGEST_READ_MS = 5000,
    RECHECK_MS = 100, /* for an agent that is away, or whose session took the order with it */
};

struct relay {
    struct server *server;
    struct reading *asked; /* by read_id */
    uint64_t last_read_id;
};

struct reading {
    struct hold hold;
    struct relay *relay;
    struct rpc_call *call;
    Rm__OutputRequest request;
    uint64_t deadline_ms;

    UT_hash_handle hh;
    uint64_t read_id; /* 0: no agent has been asked */
    uint64_t session; /* of the agent that was */
    bool asked_when_over;
};

/* What the store says of the attempt that is being read. */
struct attempt {
    Rm__Task *record;
    const Rm__Placement *placement; /* NULL: it has not started */
    bool over;
    bool retried;
    bool sized; /* record has the sizes of its output */
};

static struct attempt find_attempt(struct model *model, const struct job *job,
                                   Rm__OutputRequest *request)
{
    Rm__Task *record =
        model_read(model, (struct record_key){RECORD_TASK, job->id, .number = request->index});
    if (request->attempt == 0)
        request->attempt = record ? MAX(record->placement->attempt, 1) : 1;
    struct attempt attempt = {.record = record, .over = job->ended};
    if (!record)
        return attempt;

    if (request->attempt <= record->n_earlier) {
        attempt.placement = record->earlier[request->attempt - 1];
        attempt.over = true;
        attempt.retried = request->attempt < record->placement->attempt || !job->ended;
    } else if (record->state != RM__STATE__PENDING) {
        bool latest = request->attempt == record->placement->attempt;
        attempt.placement = latest ? record->placement : NULL;
        attempt.over = record->state != RM__STATE__RUNNING;
        attempt.sized = latest && attempt.over && record->state != RM__STATE__LOST;
    }
    return attempt;
}

static bool has_all(const struct attempt *attempt, const Rm__OutputRequest *request,
                    const Rm__OutputReply *piece)
{
    return attempt->sized &&
           request->stdout_offset + piece->stdout_data.len >= attempt->record->stdout_bytes &&
           request->stderr_offset + piece->stderr_data.len >= attempt->record->stderr_bytes;
}

static void forget_order(struct reading *reading)
{
    if (reading->read_id)
        HASH_DEL(reading->relay->asked, reading);
    reading->read_id = reading->session = 0;
}

static void free_reading(struct reading *reading)
{
    hold_stop(&reading->relay->server->holds, &reading->hold);
    forget_order(reading);
    free(reading);
}

static void answer(struct reading *reading, struct job *job, const struct attempt *attempt,
                   Rm__OutputReply *reply)
{
    struct server *server = reading->relay->server;
    struct job_view job_view;
    struct task_view task_view;
    reply->attempt = reading->request.attempt;
    reply->retried = reply->end && attempt->retried;
    reply->job = describe_job(server->model, job, &job_view);
    reply->task = describe_task(server->model, job, reading->request.index, &task_view);
    server_tell(server, reading->call, reply);
    free_reading(reading);
}

static void ask(struct reading *reading, struct agent *agent, const struct attempt *attempt)
{
    struct relay *relay = reading->relay;
    const Rm__OutputRequest *request = &reading->request;
    forget_order(reading);
    reading->read_id = ++relay->last_read_id;
    reading->session = agent->session;
    reading->asked_when_over = attempt->over;
    HASH_ADD(hh, relay->asked, read_id, sizeof reading->read_id, reading);

    Rm__TaskId id = RM__TASK_ID__INIT;
    id.job = request->id;
    id.index = request->index;
    id.launch = attempt->placement->launch;
    Rm__Read read = RM__READ__INIT;
    read.read_id = reading->read_id;
    read.id = &id;
    read.stdout_offset = request->stdout_offset;
    read.stderr_offset = request->stderr_offset;
    /* With many readers the pieces shrink, so that they cannot swamp an agent or this RM. */
    read.max_bytes = MAX(4096, MAX_OUTPUT_PIECE_BYTES / (1 + HASH_COUNT(relay->asked) / 32));
    read.wait = request->follow && !attempt->over;
    agent_order_read(agent, &read);
}

static void keep_waiting(struct reading *reading, bool recheck)
{
    struct holds *holds = &reading->relay->server->holds;
    uint64_t deadline_ms = reading->deadline_ms;
    if (recheck)
        deadline_ms = MIN(deadline_ms, holds_deadline(holds, RECHECK_MS));
    hold_start(holds, &reading->hold, reading->request.id, deadline_ms);
}

/* Why the attempt's output is out of reach for good, or for a caller who will not wait. */
static const char *trouble_with(const struct reading *reading, const struct node *node)
{
    if (!node)
        return "was removed";
    if (node->lost)
        return "is lost";
    if (!node->agent && !reading->request.follow && !server_awaits_agents(reading->relay->server))
        return "is unreachable; try again when it is back";
    return NULL;
}

static void proceed(struct reading *reading, struct job *job, const struct attempt *attempt,
                    bool out_of_time)
{
    Rm__OutputReply reply = RM__OUTPUT_REPLY__INIT;
    char gap[MAX_REASON_BYTES];
    struct node *node = NULL;
    if (!attempt->placement) {
        reply.end = attempt->over || !reading->request.follow;
    } else if (has_all(attempt, &reading->request, &reply)) {
        reply.end = true;
    } else {
        node = model_node(reading->relay->server->model, attempt->placement->node);
        const char *trouble = trouble_with(reading, node);
        if (trouble) {
            snprintf(gap, sizeof gap, "the output is on node %s, which %s",
                     attempt->placement->node, trouble);
            reply.gap = gap;
            reply.end = true;
        }
    }
    if (reply.end || out_of_time) {
        answer(reading, job, attempt, &reply);
        return;
    }
    struct agent *agent = node ? node->agent : NULL;
    if (agent && (agent->session != reading->session || attempt->over != reading->asked_when_over))
        ask(reading, agent, attempt);
    keep_waiting(reading, node != NULL);
}

/* The job, or NULL after refusing the call and freeing the reading. */
static struct job *job_of(struct reading *reading)
{
    struct server *server = reading->relay->server;
    struct job *job = server_find_job(server, reading->call, reading->request.id, true);
    if (job && job_has_task(job, reading->request.index))
        return job;
    if (job)
        server_refuse(server, reading->call, RPC_NOT_FOUND,
                      "job %" PRIu64 " has no task %" PRIu32 "; see `minirm status %" PRIu64 "`",
                      job->id, reading->request.index, job->id);
    free_reading(reading);
    return NULL;
}

static void resume(struct hold *hold, bool last)
{
    struct reading *reading = CONTAINER_OF(hold, struct reading, hold);
    struct server *server = reading->relay->server;
    struct job *job = job_of(reading);
    if (!job)
        return;
    struct attempt attempt = find_attempt(server->model, job, &reading->request);
    proceed(reading, job, &attempt, last || holds_passed(&server->holds, reading->deadline_ms));
    record_free(attempt.record);
}

static void on_output(void *self, struct rpc_call *call, const void *message)
{
    struct relay *relay = self;
    struct reading *reading = xmalloc(sizeof *reading);
    *reading =
        (struct reading){.hold = {.resume = resume, .bytes = sizeof *reading},
                         .relay = relay,
                         .call = call,
                         .request = *(const Rm__OutputRequest *)message,
                         .deadline_ms = holds_deadline(&relay->server->holds, LONGEST_READ_MS)};
    resume(&reading->hold, false);
}

static void pass_on(struct reading *reading, struct job *job, const struct attempt *attempt,
                    const Rm__OutputData *data)
{
    const Rm__OutputRequest *request = &reading->request;
    Rm__OutputReply reply = RM__OUTPUT_REPLY__INIT;
    reply.stdout_data = data->stdout_data;
    reply.stderr_data = data->stderr_data;
    reply.end = *data->error || has_all(attempt, request, &reply) ||
                (!data->more && (reading->asked_when_over || !request->follow));
    reply.gap = data->error;
    if (reply.end && !*reply.gap && reading->asked_when_over && attempt->sized &&
        !has_all(attempt, request, &reply))
        reply.gap = "the rest of the output is no longer in its node's work directory";

    if (reply.end || reply.stdout_data.len > 0 || reply.stderr_data.len > 0) {
        answer(reading, job, attempt, &reply);
        return;
    }
    /* The task is quiet, or it has ended and its result is about to wake this call. */
    forget_order(reading);
    hold_stop(&reading->relay->server->holds, &reading->hold);
    if (attempt->over)
        proceed(reading, job, attempt, false);
    else
        keep_waiting(reading, true);
}

static void on_output_data(void *self, struct rpc_call *call, const void *message)
{
    struct relay *relay = self;
    const Rm__OutputData *data = message;
    if (!agent_of_call(call, data->session))
        return;
    struct reading *reading;
    HASH_FIND(hh, relay->asked, &data->read_id, sizeof data->read_id, reading);
    struct job *job = reading ? job_of(reading) : NULL;
    if (job) {
        struct attempt attempt = find_attempt(relay->server->model, job, &reading->request);
        pass_on(reading, job, &attempt, data);
        record_free(attempt.record);
    }
    rpc_reply(call, &(Rm__Empty)RM__EMPTY__INIT);
}

static void *open_relay(struct server *server, struct error *error)
{
    (void)error;
    struct relay *relay = xcalloc(1, sizeof *relay);
    relay->server = server;
    return relay;
}

static const struct rpc_route routes[] = {
    {&rpc_output, on_output, ROUTE_READ_TOKEN},
    {&rpc_output_data, on_output_data, ROUTE_UNMETERED},
};

const struct service output_service = {
    .routes = routes,
    .route_count = COUNT_OF(routes),
    .open = open_relay,
    .close = free,
};
