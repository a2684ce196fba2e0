#include "statestore/follower.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ha/support.h"
#include "statestore/problem.h"

enum {
    POLL_MS = 1000, /* finds what no watch reports: a first store, a changed ACL, a repair */
    RETRY_MS = 50,
    SLICE_US = 3000,
    SWEEP_SLICE = 2000, /* entries */
    ROUND_BYTES = 2 * 1024 * 1024,
    ROUND_MIN_BATCHES = 4,
};

#define NO_GOAL UINT64_MAX

enum phase {
    PAUSED,
    WAITING,  /* for a watch, a connection or the timer */
    READING,  /* a round is under way */
    APPLYING, /* the round's batches, a slice at a time */
    SWEEPING, /* entries that starting over showed to be gone, a slice at a time */
};

struct follower {
    struct ha_host *host;
    const struct layout *layout;
    struct journal *journal;
    follower_report_fn *report;
    void *arg;
    struct zk_session *session; /* NULL unless connected */
    struct ha_timer *timer;

    enum phase phase;
    struct round round;
    size_t applied; /* of the round's batches */
    size_t window;  /* how many batches a round may read */
    uint64_t end;   /* of the journal, as the last round found it; 0 if not known */
    uint64_t goal;  /* caught up is having applied the batches before this */
    bool caught_up;

    /* What the next round owes; see struct round_plan. */
    bool sync;
    bool survey;
    bool verify;
    bool poked; /* the next batch has probably appeared */
};

static void set_timer(struct follower *follower, enum phase phase, uint64_t delay_ms)
{
    follower->phase = phase;
    follower->host->ops->timer_set(follower->timer, delay_ms);
}

static void stop(struct follower *follower, enum phase phase)
{
    follower->phase = phase;
    follower->host->ops->timer_stop(follower->timer);
    round_abandon(&follower->round);
}

static void start_round(struct follower *follower)
{
    stop(follower, follower->session ? READING : WAITING);
    if (!follower->session)
        return;
    const struct journal *journal = follower->journal;
    uint64_t behind = follower->end > journal->next ? follower->end - journal->next : 0;
    size_t count = journal->store_id ? MIN(behind + follower->poked, follower->window) : 0;
    struct round_plan plan = {
        .sync = follower->sync,
        .survey = follower->survey,
        .verify = follower->verify && journal->first < journal->next,
        .from = journal->next,
        .count = count,
        .watch = journal->store_id && count >= behind,
    };
    follower->poked = false;
    follower->applied = 0;
    round_start(&follower->round, follower->session, &plan);
}

/* What was known of the store may no longer hold. */
static void doubt(struct follower *follower)
{
    follower->survey = true;
    follower->caught_up = false;
    follower->goal = NO_GOAL;
}

static void give_up(struct follower *follower, enum zkha_status status,
                    const struct zkha_error *error)
{
    doubt(follower);
    follower->verify = true;
    follower->window = ROUND_MIN_BATCHES;
    round_abandon(&follower->round);
    set_timer(follower, WAITING, POLL_MS);
    follower->report(follower->arg, status, error->message);
}

static void start_over(struct follower *follower, uint64_t store_id)
{
    const struct findings *findings = &follower->round.findings;
    journal_start_over(follower->journal, store_id, findings->first);
    follower->caught_up = false;
    follower->goal = follower->end = findings->end;
    start_round(follower);
    follower->report(follower->arg, ZKHA_UNFIT, NULL);
}

/* ---- After a round's batches are applied ---- */

static void carry_on(struct follower *follower)
{
    bool at_tail = follower->round.findings.watching && !follower->poked &&
                   follower->journal->next >= follower->end;
    if (!at_tail) {
        start_round(follower);
        return;
    }
    round_abandon(&follower->round);
    set_timer(follower, WAITING, POLL_MS);
}

static void sweep_slice(struct follower *follower)
{
    if (!journal_sweep(follower->journal, SWEEP_SLICE)) {
        set_timer(follower, SWEEPING, 0);
        return;
    }
    follower->caught_up = true;
    follower->report(follower->arg, ZKHA_OK, NULL);
    if (follower->phase != PAUSED)
        carry_on(follower);
}

/* Whether the batches read agree with the span of live batches. */
static enum zkha_status check_span(const struct follower *follower, struct zkha_error *error)
{
    const struct round *round = &follower->round;
    const struct findings *findings = &round->findings;
    uint64_t next = follower->journal->next;
    /* An earlier round saw batches beyond this one, and compaction has not taken it. */
    if (findings->found < round->plan.count && next < follower->end)
        return problem_damaged(layout_batch(follower->layout, next).text, "it is missing", error);
    if (findings->end >= next)
        return ZKHA_OK;
    if (findings->has_last || findings->found > 0)
        return problem_damaged(follower->layout->batches.text, "a batch is missing", error);
    return problem_rewound(follower->layout, next - 1, error);
}

static void judge_progress(struct follower *follower)
{
    const struct findings *findings = &follower->round.findings;
    const struct journal *journal = follower->journal;
    if (findings->first > journal->next) {
        start_over(follower, journal->store_id);
        return;
    }
    struct zkha_error error;
    enum zkha_status status = check_span(follower, &error);
    if (status != ZKHA_OK) {
        give_up(follower, status, &error);
        return;
    }
    follower->end = findings->end;
    follower->goal = MIN(follower->goal, findings->end);
    if (!follower->caught_up && journal->next >= follower->goal)
        sweep_slice(follower);
    else
        carry_on(follower);
}

static enum zkha_status apply_batch(struct follower *follower, struct zkha_error *error)
{
    const char *flaw;
    struct zkha_bytes bytes = follower->round.findings.batches[follower->applied++];
    enum journal_verdict verdict = journal_apply(follower->journal, bytes, &flaw);
    uint64_t next = follower->journal->next;
    if (verdict == JOURNAL_DAMAGED)
        return problem_damaged(layout_batch(follower->layout, next).text, flaw, error);
    if (verdict == JOURNAL_DIVERGED)
        return problem_rewound(follower->layout, next - 1, error);
    return ZKHA_OK;
}

static void apply_slice(struct follower *follower)
{
    struct ha_host *host = follower->host;
    uint64_t until_us = host->ops->now_us(host) + SLICE_US;
    while (follower->applied < follower->round.findings.found) {
        struct zkha_error error;
        enum zkha_status status = apply_batch(follower, &error);
        if (status != ZKHA_OK) {
            give_up(follower, status, &error);
            return;
        }
        if (host->ops->now_us(host) >= until_us) {
            set_timer(follower, APPLYING, 0);
            return;
        }
    }
    judge_progress(follower);
}

/* ---- When a round is answered ---- */

static enum zkha_status check_znodes(const struct follower *follower, struct zkha_error *error)
{
    const struct layout *layout = follower->layout;
    const struct findings *findings = &follower->round.findings;
    if (findings->failure != ZK_OK)
        return problem_denied(layout->root.text, error);
    if (follower->round.plan.survey) {
        enum zkha_status status = problem_of_version(layout, &findings->version, error);
        if (status != ZKHA_OK)
            return status;
    }
    if (!findings->has_span)
        return problem_damaged(layout->batches.text, "it does not name the first batch", error);
    return ZKHA_OK;
}

/* Whether the store still holds the last batch applied, unless compaction took it. */
static enum zkha_status check_history(const struct follower *follower, struct zkha_error *error)
{
    const struct findings *findings = &follower->round.findings;
    const struct journal *journal = follower->journal;
    bool intact = findings->has_last ? findings->last_checksum == journal->checksum
                                     : findings->first >= journal->next;
    if (follower->round.plan.verify && !intact)
        return problem_rewound(follower->layout, journal->next - 1, error);
    return ZKHA_OK;
}

/* Reads further ahead while batches are small, and holds little memory when they are large. */
static void size_window(struct follower *follower)
{
    const struct findings *findings = &follower->round.findings;
    size_t largest = 1;
    for (size_t i = 0; i < findings->found; i++)
        largest = MAX(largest, findings->batches[i].size);
    size_t window = MIN(ROUND_BYTES / largest, MAX(follower->window, 4 * findings->found));
    follower->window = MAX(ROUND_MIN_BATCHES, MIN(window, ROUND_MAX_BATCHES));
}

static void on_round(void *arg)
{
    struct follower *follower = arg;
    const struct round *round = &follower->round;
    if (round->findings.failure == ZK_UNKNOWN) {
        set_timer(follower, WAITING, RETRY_MS);
        return;
    }
    follower->sync = follower->survey = follower->verify = false;
    struct zkha_error error;
    enum zkha_status status = check_znodes(follower, &error);
    uint64_t store_id = round->findings.version.store_id;
    if (status == ZKHA_OK && round->plan.survey && store_id != follower->journal->store_id) {
        start_over(follower, store_id);
        return;
    }
    if (status == ZKHA_OK)
        status = check_history(follower, &error);
    if (status != ZKHA_OK) {
        give_up(follower, status, &error);
        return;
    }
    size_window(follower);
    set_timer(follower, APPLYING, 0);
}

/* ---- Events ---- */

static void on_timer(void *arg)
{
    struct follower *follower = arg;
    if (follower->phase == APPLYING) {
        apply_slice(follower);
    } else if (follower->phase == SWEEPING) {
        sweep_slice(follower);
    } else {
        follower->survey = true;
        start_round(follower);
    }
}

/* Drops what is under way, which may be about another store, and begins with a survey. */
static void look_again(struct follower *follower)
{
    bool was_caught_up = follower->caught_up;
    doubt(follower);
    follower->end = 0;
    if (follower->phase == PAUSED)
        return;
    start_round(follower);
    if (was_caught_up)
        follower->report(follower->arg, ZKHA_UNFIT, NULL);
}

void follower_on_session(struct follower *follower, struct zk_session *session,
                         const struct zk_event *event)
{
    if (event->kind != ZK_EVENT_WATCH) {
        /* The next server may lag behind, or have been given older data. */
        follower->session = event->kind == ZK_EVENT_CONNECTED ? session : NULL;
        follower->sync = follower->verify = true;
        look_again(follower);
        return;
    }
    if (strcmp(event->path, follower->layout->version.text) == 0) {
        look_again(follower);
    } else if (path_is_under(event->path, &follower->layout->batches)) {
        follower->poked = true;
        if (follower->phase == WAITING && !follower->survey)
            start_round(follower);
    }
}

void follower_run(struct follower *follower)
{
    doubt(follower);
    follower->poked = true; /* a predecessor's last batch then costs no further round trip */
    start_round(follower);
}

void follower_pause(struct follower *follower)
{
    stop(follower, PAUSED);
}

struct follower *follower_new(struct ha_host *host, const struct layout *layout,
                              struct journal *journal, follower_report_fn *report, void *arg)
{
    struct follower *follower = ha_alloc(1, sizeof *follower);
    follower->host = host;
    follower->layout = layout;
    follower->journal = journal;
    follower->report = report;
    follower->arg = arg;
    follower->timer = host->ops->timer_new(host, on_timer, follower);
    follower->round = (struct round){host, layout, on_round, .arg = follower};
    follower->window = ROUND_MIN_BATCHES;
    return follower;
}

void follower_free(struct follower *follower)
{
    round_abandon(&follower->round);
    follower->host->ops->timer_free(follower->timer);
    free(follower);
}
