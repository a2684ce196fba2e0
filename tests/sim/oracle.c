#include "tests/sim/oracle.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "rm/rpc/frame.h"
#include "rm/rpc/methods.h"
#include "statestore/layout.h"
#include "tests/sim/rpc/wire.h"
#include "tests/sim/truth.h"

#define TASK "task %" PRIu64 ".%u"

/* From one winning multi to the next. */
struct term {
    const struct term *earlier;
    struct process *holder;
    int64_t session;
    uint64_t epoch;
    uint64_t ended_step;
    uint64_t heard_us[MOST_NODES]; /* from each node; at first, when the term began */
};

static struct {
    struct layout layout;
    uint64_t lost_after_us;
    void (*on_win)(void);
    struct term *term;           /* NULL: none yet */
    bool was_silent[MOST_NODES]; /* for all of lost-after, in some term */
    bool was_harmed[MOST_NODES];
} oracle;

void oracle_begin(const char *cluster_id, uint64_t lost_after_ms, void (*on_win)(void))
{
    memset(&oracle, 0, sizeof oracle);
    layout_init(&oracle.layout, cluster_id);
    oracle.lost_after_us = MS(lost_after_ms);
    oracle.on_win = on_win;
    truth_begin();
}

struct process *oracle_leader(void)
{
    return oracle.term ? oracle.term->holder : NULL;
}

uint64_t oracle_epoch(void)
{
    return oracle.term ? oracle.term->epoch : 0;
}

/* ---- One active ----------------------------------------------------------------------------- */

static bool is_op(const struct zk_op *op, unsigned kind, const struct path *path)
{
    return op->kind == kind && strcmp(op->path, path->text) == 0;
}

static bool is_win(const struct zk_request *request)
{
    return request->op_count > 0 && is_op(request->ops, ZK_OP_SET, &oracle.layout.epoch);
}

static void begin_term(struct process *winner, int64_t session)
{
    struct term *term = NEW(struct term);
    *term =
        (struct term){oracle.term, winner, session, oracle_epoch() + 1, .ended_step = UINT64_MAX};
    for (int node = 0; node < MOST_NODES; node++)
        term->heard_us[node] = world.now_us;
    if (oracle.term)
        oracle.term->ended_step = world.step;
    oracle.term = term;
    oracle.on_win();
}

static void count_refusal(const struct zk_request *request, const struct zk_reply *reply)
{
    if (is_win(request))
        reach(REACH_WIN_LOST);
    else if (request->op_count > 2 &&
             is_op(&request->ops[1], ZK_OP_CREATE, &oracle.layout.fencing_lock))
        reach(reply->code == ZK_NODE_EXISTS ? REACH_BATCH_RESENT : REACH_FENCED_WRITE);
}

void oracle_on_write(struct process *writer, int64_t session, const struct zk_request *request,
                     const struct zk_reply *reply)
{
    const struct layout *layout = &oracle.layout;
    if (reply->code != ZK_OK) {
        count_refusal(request, reply);
        return;
    }
    if (is_win(request))
        begin_term(writer, session);
    for (size_t i = 0; i < request->op_count; i++) {
        const struct zk_op *op = &request->ops[i];
        uint64_t first;
        if (op->kind == ZK_OP_CREATE && path_is_under(op->path, &layout->batches)) {
            require(!oracle.term || oracle.term->session == session,
                    "promise 2: %s stores a batch, though %s has won epoch %" PRIu64, writer->name,
                    oracle.term->holder->name, oracle.term->epoch);
            truth_add_batch(op->data);
        } else if (is_op(op, ZK_OP_SET, &layout->batches) && first_decode(op->data, &first)) {
            truth_drop_batches(first);
        } else if (request->op_count == 2 && is_op(op, ZK_OP_SET, &layout->lock) &&
                   op->version % 2) {
            reach(REACH_CHALLENGE_ANSWERED);
        }
    }
}

void oracle_on_lost_reply(const struct zk_request *applied)
{
    reach(is_win(applied) ? REACH_UNKNOWN_WIN : REACH_UNKNOWN_APPLIED);
}

void oracle_on_read_of_deleted(const char *path)
{
    if (path_is_under(path, &oracle.layout.batches))
        reach(REACH_OVERTAKEN);
}

static bool has_led_since(const struct process *process, uint64_t step)
{
    for (const struct term *term = oracle.term; term && term->ended_step > step;
         term = term->earlier)
        if (term->holder == process)
            return true;
    return false;
}

void oracle_check_copy(const char *name, const struct zkha_map *map)
{
    uint64_t keys = zkha_map_stats(map).keys;
    require(keys == truth.entry_count, "promise 1: %s has %" PRIu64 " keys, and the store %zu",
            name, keys, truth.entry_count);
    for (const struct true_entry *entry = truth.entries; entry < truth.entries + keys; entry++) {
        struct zkha_bytes value = zkha_get(map, entry->key);
        require(value.data && value.size == entry->value.size &&
                    memcmp(value.data, entry->value.data, value.size) == 0,
                "promise 1: %s lacks a change of batch %" PRIu64, name, entry->batch);
    }
}

void oracle_on_activation(const struct zkha_state *state, const struct zkha_map *map)
{
    static const enum reach causes[] = {
        [ZKHA_CAUSE_RESIGNED] = REACH_RESIGNATION_TAKEOVER,
        [ZKHA_CAUSE_EXPIRED] = REACH_EXPIRY_TAKEOVER,
        [ZKHA_CAUSE_CRASHED] = REACH_CRASH_TAKEOVER,
        [ZKHA_CAUSE_SILENT] = REACH_SILENCE_TAKEOVER,
        [ZKHA_CAUSE_ASKED] = REACH_HANDOVER,
        [ZKHA_CAUSE_UNHEALTHY] = REACH_HANDOVER,
    };
    const struct term *term = oracle.term;
    while (term && term->epoch != state->epoch)
        term = term->earlier;
    require(term && term->holder == current,
            "promise 2: %s is active in epoch %" PRIu64 ", which it did not win", current->name,
            state->epoch);
    if (term == oracle.term)
        oracle_check_copy(current->name, map);
    if (!term->earlier)
        return;
    bool misled = state->takeover.cause == ZKHA_CAUSE_CRASHED && !term->earlier->holder->dead;
    reach(misled ? REACH_FALSE_CRASH_TAKEOVER : causes[state->takeover.cause]);
    int terms = 0;
    for (; term; term = term->earlier)
        terms += term->holder == current;
    if (terms == 3)
        reach(REACH_TERM_AGAIN);
}

/* ---- Answers -------------------------------------------------------------------------------- */

static void check_accepted(const struct rpc_call *call, uint64_t id, const char *key)
{
    const struct true_job *job = truth_job(id);
    require(job->key ? strcmp(job->key, key) == 0 : job->dropped,
            "promise 1: %s acknowledges %s as job %" PRIu64 ", which is not stored", current->name,
            key, id);
    if (call->resend && job->stored_step < call->arrived_step)
        reach(REACH_RESEND_FOUND);
}

/* So a cluster that still keeps its recent jobs turns no submission away. */
static void check_doubt(const struct rpc_call *call, const void *request)
{
    const Rm__Floor *floor = call->method == &rpc_submit
                                 ? ((const Rm__SubmitRequest *)request)->floor
                                 : ((const Rm__RerunRequest *)request)->floor;
    uint64_t id = truth.last_job_id;
    while (id > 0 && !truth_job(id)->dropped)
        id--;
    require(floor && id > floor->last_job_id,
            "promise 5: %s answers \"outcome unknown\", though no job of that time was dropped",
            current->name);
    reach(REACH_RESEND_UNKNOWN);
}

static void check_ended(uint64_t id)
{
    require(truth_job(id)->ended_step || truth_job(id)->dropped,
            "promise 1: %s tells of the end of job %" PRIu64 ", which is not stored", current->name,
            id);
}

static void check_job_info(const struct rpc_call *call, const Rm__JobInfo *info)
{
    const struct true_job *job = truth_job(info->id);
    require(job->stored_step || job->dropped,
            "promise 1: %s shows job %" PRIu64 ", which is not stored", current->name, info->id);
    if (info->state > RM__STATE__RUNNING)
        check_ended(info->id);
    if (job->ended_step &&
        (job->ended_step < call->arrived_step || info->state > RM__STATE__RUNNING))
        require(info->state == job->end_state,
                "promise 1: %s has forgotten how job %" PRIu64 " ended", current->name, info->id);
}

static void check_missing(const struct rpc_call *call, uint64_t id)
{
    const struct true_job *job = truth_job(id);
    require(!job->stored_step || job->stored_step > call->arrived_step || job->dropped,
            "promise 1: %s has lost job %" PRIu64, current->name, id);
}

static void check_list(const struct rpc_call *call, const Rm__ListReply *reply)
{
    size_t listed = 0;
    for (uint64_t id = 1; id < (reply->next_id ? reply->next_id : MOST_JOBS); id++) {
        if (listed < reply->n_jobs && reply->jobs[listed]->id == id)
            check_job_info(call, reply->jobs[listed++]);
        else
            check_missing(call, id);
    }
}

/* Whether the store is done with the launch: it has its result, or has given it up. */
static bool is_settled(const Rm__TaskId *id)
{
    const struct true_task *task = truth_task(id->job, id->index);
    return truth_job(id->job)->dropped || task->launch > id->launch ||
           (task->launch == id->launch && task->state != RM__STATE__RUNNING);
}

static void check_orders(const Rm__Orders *orders)
{
    for (size_t i = 0; i < orders->n_launches; i++) {
        const Rm__TaskId *id = orders->launches[i]->id;
        struct true_task *task = truth_task(id->job, id->index);
        require(task->launch >= id->launch || truth_job(id->job)->dropped,
                "promise 1: %s launches " TASK ", whose placement is not stored", current->name,
                id->job, id->index);
        if (task->ordered >> id->launch & 1)
            reach(REACH_LAUNCH_RESENT);
        task->ordered |= 1ULL << id->launch;
    }
}

static void check_report(const Rm__ReportRequest *request)
{
    for (size_t i = 0; i < request->n_results; i++) {
        const Rm__TaskId *id = request->results[i]->id;
        require(is_settled(id),
                "promise 1: %s acknowledges a result of " TASK " that is not stored", current->name,
                id->job, id->index);
    }
}

static void check_content(const struct rpc_call *call, const void *request, const void *reply)
{
    if (call->method == &rpc_submit)
        check_accepted(call, ((const Rm__SubmitReply *)reply)->jobs[0]->id,
                       ((const Rm__SubmitRequest *)request)->jobs[0]->key);
    else if (call->method == &rpc_rerun)
        check_accepted(call, ((const Rm__Accepted *)reply)->id,
                       ((const Rm__RerunRequest *)request)->key);
    else if (call->method == &rpc_status)
        check_job_info(call, ((const Rm__StatusReply *)reply)->job);
    else if (call->method == &rpc_list)
        check_list(call, reply);
    else if (call->method == &rpc_kill)
        check_ended(((const Rm__KillRequest *)request)->ids[0]);
    else if (call->method == &rpc_poll)
        check_orders(reply);
    else if (call->method == &rpc_report)
        check_report(request);
}

/* Hints, pings and empty polls only route calls and keep them alive. */
static bool speaks_as_active(const struct rpc_call *call, const void *reply)
{
    if (call->method->reply == &rm__rm_status__descriptor)
        return reply && ((const Rm__RmStatus *)reply)->active;
    if (call->method == &rpc_poll)
        return reply &&
               ((const Rm__Orders *)reply)->n_launches + ((const Rm__Orders *)reply)->n_kills;
    return true;
}

void oracle_on_answer(const struct rpc_call *call)
{
    if (call->method == &rpc_ping || call->method == &rpc_watch_active ||
        call->code == RPC_STANDBY || call->code == RPC_BUSY || call->code == RPC_NO_SESSION)
        return;
    void *request = message_unpack(call->method->request, call->body);
    void *reply = call->code == RPC_OK ? message_unpack(call->method->reply, call->reply) : NULL;
    require(!speaks_as_active(call, reply) || has_led_since(current, call->arrived_step),
            "promise 2: %s answers %s as the active, and was deposed before the call came",
            current->name, call->method->name);
    if (reply)
        check_content(call, request, reply);
    else if (call->method == &rpc_status)
        check_missing(call, ((const Rm__StatusRequest *)request)->id);
    else if (call->code == RPC_OUTCOME_UNKNOWN)
        check_doubt(call, request);
    message_free(request);
    message_free(reply);
}

/* ---- Nodes and tasks ------------------------------------------------------------------------ */

static bool was_silent(int node)
{
    oracle.was_silent[node] |= world.now_us - oracle.term->heard_us[node] >= oracle.lost_after_us;
    return oracle.was_silent[node];
}

void oracle_on_call_held(const struct rpc_call *call)
{
    int node = call->wire->up.from - FIRST_NODE;
    if (call->method == &rpc_watch_active)
        return;
    if (current != oracle_leader()) {
        if (call->method->reply != &rm__rm_status__descriptor)
            reach(REACH_DEPOSED_ASKED);
    } else if (node >= 0 && node < MOST_NODES && call->method != &rpc_summary) {
        was_silent(node);
        oracle.term->heard_us[node] = world.now_us;
    }
}

void oracle_excuse_node(int node)
{
    oracle.was_harmed[node] = true;
}

void oracle_on_node_lost(int node)
{
    require(was_silent(node), "promise 4: node%d is called lost before lost-after has passed",
            node + 1);
    reach(REACH_NODE_LOST);
}

static bool may_lose_tasks(int node)
{
    return oracle.was_harmed[node] || was_silent(node);
}

static void check_attempt_failed(uint64_t job, uint32_t index, const Rm__Placement *placement)
{
    require(truth_task(job, index)->failed >> placement->launch & 1 ||
                may_lose_tasks(node_number(placement->node)),
            "promise 4: " TASK " is given up, though nothing befell it", job, index);
}

void oracle_on_task_record(uint64_t job, uint32_t index, const Rm__Task *record)
{
    require(record->state != RM__STATE__SUCCEEDED ||
                truth_task(job, index)->succeeded >> record->placement->launch & 1,
            "promise 1: " TASK " is stored as a success that it never had", job, index);
    if (record->state == RM__STATE__FAILED || record->state == RM__STATE__LOST)
        check_attempt_failed(job, index, record->placement);
    for (size_t i = 0; i < record->n_earlier; i++)
        check_attempt_failed(job, index, record->earlier[i]);
    if (record->state == RM__STATE__LOST)
        reach(REACH_TASK_LOST);
}

void oracle_on_task_start(const Rm__TaskId *id)
{
    struct true_task *task = truth_task(id->job, id->index);
    uint32_t runs = (uint32_t)__builtin_popcountll(task->started);
    require(!(task->started >> id->launch & 1) && runs <= truth_job(id->job)->retries,
            "promise 3: " TASK " runs twice", id->job, id->index);
    task->started |= 1ULL << id->launch;
    task->start_epoch = oracle_epoch();
    reach(runs ? REACH_TASK_RETRIED : REACH_TASK);
}

void oracle_on_task_exit(const Rm__TaskId *id, int exit_code)
{
    struct true_task *task = truth_task(id->job, id->index);
    *(exit_code ? &task->failed : &task->succeeded) |= 1ULL << id->launch;
    if (task->start_epoch != oracle_epoch())
        reach(REACH_TASK_OUTLIVED_TERM);
}

void oracle_on_task_stop(const Rm__TaskId *id)
{
    require(truth_job(id->job)->ended_step || is_settled(id),
            "promise 4: " TASK " is stopped, though the store wants it to run", id->job, id->index);
    reach(REACH_TASK_STOPPED);
}
