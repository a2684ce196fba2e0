#include "ha/elector/internal.h"

#include <stdio.h>
#include <string.h>

#define OVERDUE_US MS(250)
#define YIELD_US MS(1000)
#define FIRST_BACKOFF_US MS(100)
#define MAX_BACKOFF_DOUBLINGS 5
/* A term that lasted this long shows that earlier failures are over. */
#define SETTLED_US MS(10000)

static void enter(struct ha_elector *elector, enum ha_phase phase)
{
    if (phase == HA_MARKED && !elector->guarded)
        phase = HA_ACTIVE;
    elector->phase = phase;
    elector->phase_ends_us =
        elector->now_us +
        (phase == HA_FENCING ? MS(elector->config.fence_timeout_ms) : elector->timeout_us);
    if (phase == HA_ACTIVE) {
        elector->term.active_us = elector->now_us;
        elector->phase_ends_us = HA_NEVER;
    }
}

void term_begin(struct ha_elector *elector)
{
    elector->session.running = elector->session.resigned = false;
    if (elector->close_by_us)
        return;
    elector->epoch = elector->term.epoch;
    elector->view.lock = (struct ha_znode){0}; /* our predecessor's */
    elector->epoch_touched = false;
    elector->yield_until_us = elector->backoff_until_us = elector->asked_until_us = 0;
    elector->term.won_us = elector->now_us;
    enter(elector, elector->config.fences ? HA_WON : HA_MARKED);
}

/* ---- Ending --------------------------------------------------------------------------------- */

void term_end(struct ha_elector *elector, const char *reason)
{
    if (elector->phase == HA_ACTIVE && elector->now_us - elector->term.active_us >= SETTLED_US)
        elector->setbacks = 0;
    if (elector->phase != HA_STANDBY)
        ha_suspicion_reset(&elector->suspicion, elector->now_us);
    elector->phase = HA_STANDBY;
    snprintf(elector->reason, sizeof elector->reason, "%s", reason);
}

void term_resign(struct ha_elector *elector, const char *reason)
{
    /* Until we are active, the breadcrumb may name one who has yet to be fenced. */
    elector->session.resigned = elector->phase == HA_ACTIVE;
    elector->yield_until_us = elector->now_us + YIELD_US;
    term_end(elector, reason);
}

void term_fail(struct ha_elector *elector, const char *reason)
{
    /* A watch fires before the reply to a write that the change made fail. So if the epoch node was
     * touched, we were deposed, which is no fault of ours. */
    bool deposed = elector->phase != HA_STANDBY && elector->epoch_touched;
    elector_fatal(elector, reason);
    if (deposed)
        return;
    elector->backoff_until_us = elector->now_us + (FIRST_BACKOFF_US << elector->setbacks);
    if (elector->setbacks < MAX_BACKOFF_DOUBLINGS)
        elector->setbacks++;
}

void term_on_view(struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    elector->epoch_touched = false;
    if (view->lock.exists && view->lock.owner != elector->session.id) {
        char reason[sizeof elector->reason];
        snprintf(reason, sizeof reason, "deposed by %s", view->lock.member);
        elector_fatal(elector, reason);
    } else if (!view->lock.exists) {
        elector_fatal(elector, "the lock is gone");
    } else if (!view->epoch.exists || view->epoch.version != elector->term.epoch_version) {
        elector_fatal(elector, "the epoch node was changed");
    }
}

void term_check_deadlines(struct ha_elector *elector, uint64_t commit_wait_ms)
{
    if (elector_due(elector, elector->phase_ends_us))
        term_fail(elector, elector->phase == HA_FENCING ? "fencing the predecessor took too long"
                                                        : "becoming active took too long");
    else if (MS(commit_wait_ms) >= elector->timeout_us)
        term_fail(elector, "a commit has waited for a whole session timeout");
    else if (elector->claimed)
        elector_due(elector, elector->now_us + elector->timeout_us - MS(commit_wait_ms));
}

/* Falling silent costs little: it only invites a challenge, which a member that is merely slow
 * answers. */
bool ha_elector_is_responsive(const struct ha_elector *elector, uint64_t now_us,
                              uint64_t commit_wait_ms)
{
    if (elector->phase == HA_STANDBY || !elector->session.connected)
        return false;
    if (elector->phase == HA_ACTIVE)
        return MS(commit_wait_ms) < OVERDUE_US;
    return elector->phase == HA_FENCING || now_us - elector->term.won_us < OVERDUE_US;
}

/* ---- Becoming active ------------------------------------------------------------------------ */

void term_on_fenced(struct ha_elector *elector, uint64_t epoch, bool succeeded)
{
    if (elector->phase != HA_FENCING || epoch != elector->term.epoch)
        return;
    if (succeeded)
        enter(elector, HA_FENCED);
    else
        term_fail(elector, "the predecessor could not be fenced");
}

void term_on_marked(struct ha_elector *elector)
{
    if (elector->phase == HA_FENCED)
        enter(elector, HA_MARKED);
}

void term_on_claimed(struct ha_elector *elector)
{
    if (elector->phase == HA_CLAIMING)
        enter(elector, HA_ACTIVE);
}

struct ha_action term_next(struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    if (ha_is_questioned(&view->lock))
        return WRITE(HA_WRITE_ANSWER);
    if (elector->phase == HA_WON) {
        bool must_fence =
            view->breadcrumb.exists && strcmp(view->breadcrumb.member, view->lock.member) != 0;
        enter(elector, must_fence ? HA_FENCING : HA_FENCED);
        if (must_fence)
            return ACTION(HA_DO_FENCE);
    }
    return elector->phase == HA_FENCED ? WRITE(HA_WRITE_BREADCRUMB) : ACTION(HA_DO_WAIT);
}
