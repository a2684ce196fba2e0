#include "statestore/round.h"

#include <sys/param.h>

#include "ha/support.h"
#include "statestore/batch.h"

/* Notes a failure. Returns whether the reply is this round's, and found its znode. */
static bool found(struct round *round, uint64_t tag, const struct zk_reply *reply)
{
    if (tag != round->tag)
        return false;
    if (reply->code != ZK_OK && reply->code != ZK_NO_NODE && round->findings.failure != ZK_UNKNOWN)
        round->findings.failure = reply->code;
    return reply->code == ZK_OK;
}

static void on_sync(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    found(arg, tag, reply);
}

static void on_version(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct round *round = arg;
    if (found(round, tag, reply))
        round->findings.version = version_decode(reply->data);
}

static void on_last(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct round *round = arg;
    if (!found(round, tag, reply))
        return;
    round->findings.has_last = true;
    round->findings.last_checksum = batch_checksum(reply->data);
}

static void on_batch(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct round *round = arg;
    if (tag != round->tag)
        return;
    if (!found(round, tag, reply))
        round->gap = true;
    if (!round->gap)
        round->findings.batches[round->findings.found++] =
            (struct zkha_bytes){ha_copy(reply->data.data, reply->data.size), reply->data.size};
}

static void on_tail(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct round *round = arg;
    if (tag == round->tag && !found(round, tag, reply))
        round->findings.watching = !round->gap;
}

/* Live batches are numbered without a gap, so one read gives both ends and nothing is listed. */
static void on_span(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct round *round = arg;
    struct findings *findings = &round->findings;
    if (found(round, tag, reply) && first_decode(reply->data, &findings->first)) {
        findings->has_span = true;
        /* A store always has a batch, so with no children the first is missing. */
        findings->end = findings->first + (uint64_t)MAX(reply->stat.children, 1);
    }
    if (tag == round->tag)
        round->done(round->arg);
}

static void ask(struct round *round, struct zk_session *session, struct zk_request request,
                zk_reply_fn *done)
{
    round->host->ops->send(session, &request, done, round, round->tag);
}

static void send_survey(struct round *round, struct zk_session *session)
{
    const struct layout *layout = round->layout;
    if (round->plan.sync) {
        /* Even a multi that only checks goes through the quorum, which ZooKeeper's sync does not.
         */
        struct zk_op check = {ZK_OP_CHECK, layout->version.text, .version = ZK_ANY_VERSION};
        ask(round, session, (struct zk_request){ZK_MULTI, .ops = &check, .op_count = 1}, on_sync);
    }
    ask(round, session, (struct zk_request){ZK_GET, layout->version.text, .watch = true},
        on_version);
}

static void get_batch(struct round *round, struct zk_session *session, uint64_t number,
                      zk_reply_fn *done)
{
    struct path path = layout_batch(round->layout, number);
    ask(round, session, (struct zk_request){ZK_GET, .path = path.text}, done);
}

void round_start(struct round *round, struct zk_session *session, const struct round_plan *plan)
{
    round_abandon(round);
    round->plan = *plan;
    if (plan->survey)
        send_survey(round, session);
    if (plan->verify)
        get_batch(round, session, plan->from - 1, on_last);
    for (size_t i = 0; i < plan->count; i++)
        get_batch(round, session, plan->from + i, on_batch);
    if (plan->watch) {
        struct path tail = layout_batch(round->layout, plan->from + plan->count);
        ask(round, session, (struct zk_request){ZK_EXISTS, tail.text, .watch = true}, on_tail);
    }
    ask(round, session, (struct zk_request){ZK_GET, .path = round->layout->batches.text}, on_span);
}

void round_abandon(struct round *round)
{
    for (size_t i = 0; i < round->findings.found; i++)
        batch_free_bytes(&round->findings.batches[i]);
    round->findings = (struct findings){0};
    round->gap = false;
    round->tag++;
}
