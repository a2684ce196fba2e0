#include "rm/zkfc/controller.h"

#include <stddef.h>

enum {
    PAUSE_MS = 1000, /* before anything that failed is tried again */
    MAX_DOUBLINGS = 3,
};

/* The last third of a session is for the demotion itself. */
static uint64_t lease_ms(const struct controller *c)
{
    return c->view.session_timeout_ms * 2 / 3;
}

static bool is_due(struct controller *c, uint64_t at_ms)
{
    if (at_ms > c->now_ms && at_ms < c->wake_ms)
        c->wake_ms = at_ms;
    return at_ms <= c->now_ms;
}

static bool is_leading(const struct controller *c)
{
    return c->stage >= STAGE_WON && c->stage <= STAGE_SERVING;
}

bool controller_serves(const struct controller *c, uint64_t now_ms)
{
    return c->stage == STAGE_SERVING && now_ms < c->lease_until_ms;
}

static void leave(struct controller *c, enum exit_cause cause)
{
    c->stage = STAGE_LEAVING;
    c->cause = cause;
    c->lease_until_ms = 0;
    if (cause != CAUSE_HANDOVER)
        c->failed_wish = c->view.wish;
}

/* ---- Who may run ---------------------------------------------------------------------------- */

const char *controller_unfitness(const struct controller *c)
{
    if (!c->view.loaded)
        return "waiting for ZooKeeper";
    switch (c->health) {
    case HEALTH_UNKNOWN:
        return "waiting for a health check";
    case HEALTH_SICK:
        return "its copy is unhealthy";
    case HEALTH_UNFIT:
        return c->view.forced ? NULL : "its copy is a standby that is not fit to promote";
    case HEALTH_ACTIVE:
        return c->view.primary == PRIMARY_OTHER ? "its copy is active, though another has the role"
                                                : NULL;
    case HEALTH_FIT:
        break;
    }
    /* With no record of who had the newest data, promoting a standby could throw that data away. */
    if (c->view.primary == PRIMARY_NONE && !c->view.forced)
        return "no copy has been active yet, and the first to lead must be active already";
    return NULL;
}

const char *controller_abstention(const struct controller *c)
{
    if (controller_unfitness(c))
        return controller_unfitness(c);
    if (c->copy == COPY_MAY_BE_ACTIVE && c->now_ms >= c->lease_until_ms)
        return "its copy must be demoted first";
    if (c->view.rival_chosen)
        return "an operator has chosen another";
    return c->now_ms < c->run_at_ms ? "letting the others run first" : NULL;
}

/* ---- News ----------------------------------------------------------------------------------- */

static void change_term(struct controller *c, uint64_t term)
{
    if (c->view.term)
        c->lease_until_ms = 0;
    c->stage = term ? STAGE_WON : STAGE_STANDBY;
    c->commit = STEP_WAIT;
    c->answer_until_ms = c->now_ms + c->command_timeout_ms;
}

static void observe(struct controller *c, const struct view *view)
{
    /* The claim ends the wish that forced it, but not what that wish allowed. */
    bool still_forced = c->view.forced && view->term && view->term == c->view.term;
    if (view->term != c->view.term)
        change_term(c, view->term);
    if (view->wish && view->wish != c->view.wish)
        c->run_at_ms = 0;
    c->view = *view;
    c->view.forced |= still_forced;
    /* An earlier sidecar promoted this copy, and nothing shows that it has stopped. */
    if (c->copy == COPY_UNKNOWN && c->health == HEALTH_SICK && view->primary == PRIMARY_SELF &&
        !view->primary_demoted)
        c->copy = COPY_MAY_BE_ACTIVE;
}

void controller_recheck(struct controller *c)
{
    c->health_is_current = false;
    c->check_at_ms = 0;
}

void controller_checked(struct controller *c, enum health health, uint64_t now_ms)
{
    c->command = STEP_WAIT;
    if (c->check_at_ms == 0)
        return; /* it was asked the old question */
    c->health = health;
    c->health_is_current = true;
    c->check_at_ms = now_ms + c->health_interval_ms;
    if (health == HEALTH_FIT || health == HEALTH_UNFIT) {
        c->copy = COPY_DOWN;
        c->cannot_demote = false;
    } else if (health == HEALTH_ACTIVE && c->copy != COPY_MAY_BE_ACTIVE) {
        /* It gets one lease's time to win, which is what a sidecar's restart relies on. */
        c->copy = COPY_MAY_BE_ACTIVE;
        c->lease_until_ms = now_ms + lease_ms(c);
    }
}

static void on_demoted(struct controller *c, bool succeeded, uint64_t now_ms)
{
    c->health = HEALTH_UNKNOWN;
    c->cannot_demote = !succeeded;
    c->demote_at_ms = now_ms + PAUSE_MS;
    c->followed_epoch = 0;
    if (succeeded)
        c->copy = COPY_DOWN;
}

void controller_ran(struct controller *c, bool succeeded, uint64_t now_ms)
{
    enum step command = c->command;
    c->command = STEP_WAIT;
    if (command == STEP_DEMOTE) {
        on_demoted(c, succeeded, now_ms);
    } else if (command == STEP_FOLLOW) {
        c->has_followed = succeeded;
        c->follow_at_ms = now_ms + PAUSE_MS;
    } else if (command == STEP_FENCE && c->stage == STAGE_FENCING) {
        if (succeeded)
            c->stage = STAGE_FENCED;
        else
            leave(c, CAUSE_FENCE_FAILED);
    } else if (command == STEP_PROMOTE && c->stage == STAGE_CLAIMED) {
        if (succeeded)
            c->stage = STAGE_PROMOTED;
        else
            leave(c, CAUSE_PROMOTE_FAILED);
    }
}

void controller_committed(struct controller *c)
{
    enum step commit = c->commit;
    c->commit = STEP_WAIT;
    /* From when it was sent: the session was alive at some moment after that. */
    if (is_leading(c))
        c->lease_until_ms = c->commit_sent_ms + lease_ms(c);
    if (commit == STEP_CONFIRM && c->stage == STAGE_WON) {
        c->stage = STAGE_FENCING;
    } else if (commit == STEP_CLAIM && c->stage == STAGE_FENCED) {
        c->stage = STAGE_CLAIMED;
    } else if (commit == STEP_ANNOUNCE && c->stage == STAGE_PROMOTED) {
        c->stage = STAGE_SERVING;
        c->setbacks = 0;
    } else if (commit == STEP_RELEASE) {
        c->stage = STAGE_RELEASED;
    }
}

/* ---- A term --------------------------------------------------------------------------------- */

static bool predecessor_is_harmless(const struct view *view)
{
    return view->primary != PRIMARY_OTHER || view->primary_demoted || view->vouched ||
           view->answer == ANSWER_STOOD_DOWN;
}

static bool lease_has_ended(struct controller *c)
{
    bool needs_lease = c->stage > STAGE_WON || c->copy == COPY_MAY_BE_ACTIVE;
    return needs_lease && is_due(c, c->lease_until_ms);
}

static void review_term(struct controller *c)
{
    bool promoted = c->stage >= STAGE_PROMOTED;
    if (lease_has_ended(c))
        leave(c, CAUSE_CUT_OFF);
    else if (c->health_is_current &&
             (promoted ? c->health != HEALTH_ACTIVE : controller_unfitness(c) != NULL))
        leave(c, c->stage == STAGE_PROMOTED ? CAUSE_PROMOTE_FAILED : CAUSE_UNHEALTHY);
    else if (c->view.rival_chosen)
        leave(c, CAUSE_HANDOVER);
    else if (c->stage == STAGE_FENCING && predecessor_is_harmless(&c->view))
        c->stage = STAGE_FENCED;
    else if (c->stage == STAGE_CLAIMED && c->health_is_current && c->health == HEALTH_ACTIVE)
        c->stage = STAGE_PROMOTED;
}

static enum step resign(struct controller *c)
{
    c->stage = STAGE_RESIGNED;
    c->run_at_ms = c->now_ms + ((uint64_t)PAUSE_MS << c->setbacks);
    if (c->cause != CAUSE_HANDOVER && c->setbacks < MAX_DOUBLINGS)
        c->setbacks++;
    return STEP_RESIGN;
}

static enum step next_commit(struct controller *c)
{
    if (c->commit != STEP_WAIT)
        return STEP_WAIT;
    if (c->stage == STAGE_LEAVING) {
        if (c->command == STEP_DEMOTE || (c->copy == COPY_MAY_BE_ACTIVE && !c->cannot_demote))
            return STEP_WAIT;
        return c->view.primary == PRIMARY_SELF ? STEP_RELEASE : resign(c);
    }
    if (c->stage == STAGE_RELEASED)
        return resign(c);
    if (c->stage == STAGE_FENCED && c->health_is_current)
        return STEP_CLAIM;
    if (c->stage == STAGE_PROMOTED && c->health_is_current)
        return STEP_ANNOUNCE;
    if (c->stage == STAGE_WON || (is_leading(c) && is_due(c, c->commit_sent_ms + lease_ms(c) / 6)))
        return STEP_CONFIRM;
    return STEP_WAIT;
}

/* ---- Commands ------------------------------------------------------------------------------- */

static bool must_demote(struct controller *c)
{
    if (c->copy != COPY_MAY_BE_ACTIVE || is_leading(c))
        return false;
    if (c->health == HEALTH_SICK || c->view.primary == PRIMARY_OTHER ||
        (c->view.primary == PRIMARY_SELF && c->view.rival_leads))
        c->lease_until_ms = 0;
    return is_due(c, c->lease_until_ms) && is_due(c, c->demote_at_ms);
}

static bool must_follow(struct controller *c)
{
    if (!c->can_follow || !c->view.serving_epoch || c->copy == COPY_MAY_BE_ACTIVE)
        return false;
    if (c->followed_epoch != c->view.serving_epoch)
        return true;
    return (!c->has_followed || c->health == HEALTH_UNFIT) && is_due(c, c->follow_at_ms);
}

static enum step next_command(struct controller *c)
{
    if (c->command != STEP_DEMOTE && must_demote(c))
        return STEP_DEMOTE;
    /* Whoever leads next may be the very one that this fence is aimed at. */
    if (c->command == STEP_FENCE && c->stage != STAGE_FENCING)
        return STEP_CANCEL;
    if (c->command != STEP_WAIT && c->command != STEP_CHECK)
        return STEP_WAIT;
    if (c->health_is_current) {
        if (c->stage == STAGE_FENCING &&
            (c->view.answer == ANSWER_NONE || is_due(c, c->answer_until_ms)))
            return STEP_FENCE;
        if (c->stage == STAGE_CLAIMED)
            return STEP_PROMOTE;
        if (must_follow(c))
            return STEP_FOLLOW;
    }
    return c->command == STEP_WAIT && is_due(c, c->check_at_ms) ? STEP_CHECK : STEP_WAIT;
}

static void start_command(struct controller *c, enum step command)
{
    c->command = command == STEP_CANCEL ? STEP_WAIT : command;
    if (command == STEP_CHECK) {
        c->check_at_ms = UINT64_MAX;
        return;
    }
    controller_recheck(c);
    if (command == STEP_FOLLOW) {
        c->followed_epoch = c->view.serving_epoch;
    } else if (command == STEP_PROMOTE) {
        c->copy = COPY_MAY_BE_ACTIVE;
        c->demote_at_ms = 0;
    }
}

enum step controller_next(struct controller *c, const struct view *view, uint64_t now_ms)
{
    c->now_ms = now_ms;
    c->wake_ms = UINT64_MAX;
    observe(c, view);
    is_due(c, c->run_at_ms);
    if (is_leading(c))
        review_term(c);

    enum step step = next_command(c);
    if (step != STEP_WAIT) {
        start_command(c, step);
        return step;
    }
    step = next_commit(c);
    if (step != STEP_WAIT && step != STEP_RESIGN) {
        c->commit = step;
        c->commit_sent_ms = now_ms;
    }
    return step;
}
