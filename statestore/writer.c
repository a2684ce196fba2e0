#include "statestore/writer.h"

#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "statestore/multi.h"

enum {
    RETRY_MS = 50, /* after an unknown outcome, unless a reconnect comes first */
};

enum step {
    STOPPED,
    CLAIMING, /* the root; a multi that it denied may be waiting */
    IDLE,
    WRITING,
    READING_BACK, /* the batch, to learn whether an unanswered multi stored it */
};

struct waiter {
    STAILQ_ENTRY(waiter) link;
    uint64_t parcel;
    zkha_commit_fn *done;
    void *arg;
};

struct writer {
    struct zkha *ha;
    struct ha_host *host;
    const struct layout *layout;
    struct journal *journal;
    void (*claimed)(void *arg);
    void *arg;
    struct zk_session *session; /* NULL unless connected */
    struct ha_timer *timer;     /* takes the step */
    uint64_t tag;               /* of the replies that the step waits for */
    bool stalled;               /* the step must be taken again */

    enum step step;
    struct ha_term term;
    int32_t acl_version; /* of the root, as last read */

    /* Parcels from `unsent` to `open` have not been sent, and new commits join `open`. */
    uint64_t unsent;
    uint64_t open;
    size_t open_bytes;
    bool open_used;
    STAILQ_HEAD(, waiter) waiters;

    bool in_flight;
    bool maybe_stored; /* an attempt went unanswered */
    struct draft draft;
    uint64_t sent_us;
    uint64_t fenced_writes;
    zkha_write_fn *on_write;
    void *observer;
};

static void take_step(struct writer *writer, enum step step);

static void ask(struct writer *writer, struct zk_request request, zk_reply_fn *done)
{
    writer->host->ops->send(writer->session, &request, done, writer, writer->tag);
}

static void stop(struct writer *writer)
{
    writer->step = STOPPED;
    writer->stalled = false;
    writer->tag++;
    writer->host->ops->timer_stop(writer->timer);
}

static void fail(struct writer *writer, const char *reason)
{
    stop(writer);
    ha_member_fail(writer->ha, reason);
}

static void fenced(struct writer *writer, const char *reason)
{
    writer->fenced_writes += writer->in_flight;
    fail(writer, reason);
}

/* Whether `reply` answers the current step. If its outcome is unknown, the step is taken again. */
static bool answered(struct writer *writer, uint64_t tag, const struct zk_reply *reply)
{
    if (tag != writer->tag)
        return false;
    if (reply->code != ZK_UNKNOWN)
        return true;
    writer->maybe_stored |= writer->step == WRITING;
    writer->stalled = true;
    writer->tag++;
    writer->host->ops->timer_set(writer->timer, RETRY_MS);
    return false;
}

/* ---- Claiming the root ----
 * The ACL's version is read before the epoch is confirmed, and the ACL is set at that version. So
 * a deposed member cannot undo its successor's claim. */

static void on_acl_set(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct writer *writer = arg;
    if (!answered(writer, tag, reply))
        return;
    if (reply->code == ZK_BAD_VERSION) {
        take_step(writer, CLAIMING);
    } else if (reply->code != ZK_OK) {
        fail(writer, "ZooKeeper refused to set the ACL of the store's root; the cluster's ACL must "
                     "give its members all of rwcda");
    } else {
        take_step(writer, writer->in_flight ? WRITING : IDLE);
        writer->claimed(writer->arg);
    }
}

static void on_epoch(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct writer *writer = arg;
    if (!answered(writer, tag, reply))
        return;
    if (reply->code != ZK_OK || reply->stat.version != writer->term.epoch_version) {
        fenced(writer, "fenced: the store's root belongs to a later epoch");
        return;
    }
    struct zk_request request = {ZK_SET_ACL, writer->layout->root.text,
                                 .acl = ha_member_access(writer->ha)->claimed,
                                 .acl_version = writer->acl_version};
    ask(writer, request, on_acl_set);
}

static void on_root(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct writer *writer = arg;
    if (!answered(writer, tag, reply))
        return;
    if (reply->code == ZK_OK)
        writer->acl_version = reply->stat.acl_version;
    else
        fail(writer, "the store's root is gone, or closed to this member");
}

static void send_claim(struct writer *writer)
{
    ask(writer, (struct zk_request){ZK_EXISTS, .path = writer->layout->root.text}, on_root);
    ask(writer, (struct zk_request){ZK_EXISTS, .path = writer->layout->epoch.text}, on_epoch);
}

/* ---- Writing ---- */

static void end_commits(struct writer *writer, uint64_t last_parcel, enum zkha_status status)
{
    struct waiter *waiter;
    while ((waiter = STAILQ_FIRST(&writer->waiters)) && waiter->parcel <= last_parcel) {
        STAILQ_REMOVE_HEAD(&writer->waiters, link);
        waiter->done(waiter->arg, status);
        free(waiter);
    }
}

static void stored(struct writer *writer)
{
    struct zkha_write write = {writer->host->ops->now_us(writer->host) - writer->sent_us,
                               writer->draft.bytes.size, writer->draft.changes};
    if (writer->on_write)
        writer->on_write(writer->observer, &write);
    journal_settle(writer->journal, &writer->draft);
    writer->in_flight = false;
    take_step(writer, IDLE);
    end_commits(writer, writer->draft.parcel, ZKHA_OK);
}

static void on_read_back(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct writer *writer = arg;
    if (!answered(writer, tag, reply))
        return;
    struct zkha_bytes mine = writer->draft.bytes;
    if (reply->code == ZK_OK && reply->data.size == mine.size &&
        memcmp(reply->data.data, mine.data, mine.size) == 0)
        stored(writer);
    else
        fail(writer, "the journal changed underneath this member");
}

static void on_written(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    struct writer *writer = arg;
    if (!answered(writer, tag, reply))
        return;
    switch (multi_outcome(reply)) {
    case MULTI_STORED:
        stored(writer);
        break;
    case MULTI_WRONG_EPOCH:
        fenced(writer, "fenced: a write failed the epoch check");
        break;
    case MULTI_ROOT_DENIED:
        take_step(writer, CLAIMING);
        break;
    case MULTI_MISPLACED:
        if (writer->maybe_stored && writer->draft.bytes.data)
            take_step(writer, READING_BACK);
        else
            fail(writer, "the journal changed underneath this member");
        break;
    case MULTI_REFUSED:
        fail(writer, "ZooKeeper refused a write: the store's znodes were changed from outside");
        break;
    }
}

static void send_multi(struct writer *writer)
{
    struct multi multi;
    multi_build(&multi, writer->layout, &writer->term, ha_member_access(writer->ha)->shared,
                writer->journal, &writer->draft);
    ask(writer, multi.request, on_written);
}

static void send_read_back(struct writer *writer)
{
    struct path path = layout_batch(writer->layout, writer->journal->next);
    ask(writer, (struct zk_request){ZK_GET, .path = path.text}, on_read_back);
}

static void close_parcel(struct writer *writer)
{
    writer->open++;
    writer->open_bytes = 0;
    writer->open_used = false;
}

static void write_next(struct writer *writer)
{
    if (writer->unsent == writer->open)
        close_parcel(writer);
    writer->draft = journal_draft(writer->journal, writer->unsent, writer->term.epoch);
    if (writer->draft.parcel != NO_PARCEL)
        writer->unsent++;
    writer->in_flight = true;
    writer->maybe_stored = false;
    writer->sent_us = writer->host->ops->now_us(writer->host);
    take_step(writer, WRITING);
}

static void take_step(struct writer *writer, enum step step)
{
    stop(writer);
    writer->step = step;
    if (step == IDLE) {
        /* At the end of the turn, so that all of this turn's commits travel together. */
        if (writer->unsent < writer->open || writer->open_used)
            writer->host->ops->timer_set(writer->timer, 0);
    } else if (!writer->session) {
        writer->stalled = true;
    } else if (step == CLAIMING) {
        send_claim(writer);
    } else if (step == WRITING) {
        send_multi(writer);
    } else {
        send_read_back(writer);
    }
}

static void on_timer(void *arg)
{
    struct writer *writer = arg;
    if (writer->step == IDLE)
        write_next(writer);
    else
        take_step(writer, writer->step);
}

enum zkha_status writer_commit(struct writer *writer, const struct zkha_change *changes,
                               size_t count, zkha_commit_fn *done, void *arg)
{
    size_t size;
    enum zkha_status status = changes_check(changes, count, &size);
    if (status != ZKHA_OK)
        return status;
    if (size > 0 && writer->open_bytes > 0 && writer->open_bytes + size > BATCH_TARGET_BYTES)
        close_parcel(writer);
    if (done) {
        struct waiter *waiter = ha_alloc(1, sizeof *waiter);
        *waiter = (struct waiter){.parcel = writer->open, .done = done, .arg = arg};
        STAILQ_INSERT_TAIL(&writer->waiters, waiter, link);
    }
    if (writer->step == IDLE && !writer->open_used)
        writer->host->ops->timer_set(writer->timer, 0);
    writer->open_used = true;

    /* Count what the parcel grew by, which is less than `size` when it had some of the keys. */
    struct copy *copy = &writer->journal->copy;
    uint64_t other_bytes = copy->queued_bytes - writer->open_bytes;
    copy_queue(copy, changes, count, writer->open);
    writer->open_bytes = copy->queued_bytes - other_bytes;
    return ZKHA_OK;
}

/* ---- The term ---- */

void writer_on_session(struct writer *writer, struct zk_session *session,
                       const struct zk_event *event)
{
    if (event->kind == ZK_EVENT_WATCH)
        return;
    writer->session = event->kind == ZK_EVENT_CONNECTED ? session : NULL;
    if (writer->session && writer->stalled)
        take_step(writer, writer->step);
}

void writer_begin(struct writer *writer, const struct ha_term *term)
{
    writer->term = *term;
    close_parcel(writer);
    writer->unsent = writer->open;
    take_step(writer, CLAIMING);
}

void writer_end(struct writer *writer)
{
    stop(writer);
    batch_free_bytes(&writer->draft.bytes);
    writer->in_flight = false;
    end_commits(writer, writer->open, ZKHA_DEPOSED);
}

uint64_t writer_waiting_ms(const struct writer *writer)
{
    if (!writer->in_flight)
        return 0;
    return (writer->host->ops->now_us(writer->host) - writer->sent_us) / 1000;
}

uint64_t writer_fenced_writes(const struct writer *writer)
{
    return writer->fenced_writes;
}

void writer_observe(struct writer *writer, zkha_write_fn *on_write, void *arg)
{
    writer->on_write = on_write;
    writer->observer = arg;
}

struct writer *writer_new(struct zkha *ha, const struct layout *layout, struct journal *journal,
                          void (*claimed)(void *arg), void *arg)
{
    struct writer *writer = ha_alloc(1, sizeof *writer);
    writer->ha = ha;
    writer->host = ha_member_host(ha);
    writer->layout = layout;
    writer->journal = journal;
    writer->claimed = claimed;
    writer->arg = arg;
    writer->timer = writer->host->ops->timer_new(writer->host, on_timer, writer);
    STAILQ_INIT(&writer->waiters);
    return writer;
}

void writer_free(struct writer *writer)
{
    writer_end(writer);
    writer->host->ops->timer_free(writer->timer);
    free(writer);
}
