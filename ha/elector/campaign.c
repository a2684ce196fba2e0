#include "ha/elector/internal.h"

#include <stdio.h>

/* An operator who has long since been told of failure must not be surprised by a takeover. */
#define ASK_LASTS_US MS(5000)

bool campaign_is_able(const struct ha_elector *elector)
{
    return elector->session.connected && !elector->session.over && seat_is_held(elector) &&
           elector->view.epoch.exists && elector->healthy && elector->ready &&
           !elector->close_by_us;
}

/* A session that we gave up can still hold it: ZooKeeper revives sessions when it restarts. */
static bool lock_is_ours(const struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    return view->lock.exists &&
           (view->lock.owner == elector->session.id ||
            (ha_lock_is_fenceable(view) && view->epoch.kin == HA_THIS_PROCESS));
}

/* ---- Evidence ------------------------------------------------------------------------------- */

/* A guarded epoch is the znode's version, which the guarded part can bump too. Our own epoch node
 * may be deleted with the election's directory, and the count must survive that. */
static uint64_t epoch_of(const struct ha_elector *elector, const struct ha_znode *node)
{
    if (elector->guarded)
        return (uint32_t)node->version;
    return node->epoch > elector->epoch ? node->epoch : elector->epoch;
}

void campaign_on_view(struct ha_elector *elector, const struct ha_view *view)
{
    uint64_t epoch = epoch_of(elector, &view->epoch);
    const struct ha_znode *before = &elector->view.lock;
    if (epoch != elector->epoch) {
        elector->epoch = epoch;
        elector->yield_until_us = 0;
        if (elector->dead_epoch != epoch)
            elector->dead_epoch = 0;
        ha_suspicion_reset(&elector->suspicion, elector->now_us);
    } else if (view->lock.owner == before->owner && view->lock.version / 2 > before->version / 2) {
        ha_suspicion_heard(&elector->suspicion, elector->now_us); /* it answered a challenge */
    }
}

/* The user may know of a term that we have yet to read of. */
void campaign_on_peer_dead(struct ha_elector *elector, uint64_t epoch)
{
    if (epoch < elector->epoch || epoch == elector->dead_epoch)
        return;
    elector->dead_epoch = epoch;
    ha_suspicion_reset(&elector->suspicion, elector->now_us); /* it lived until just now */
}

/* The answer must make the same trip as the challenge did, so a slow ZooKeeper earns it more time.
 */
void campaign_on_challenged(struct ha_elector *elector)
{
    uint64_t trip_us = elector->now_us - elector->session.sent_us;
    ha_suspicion_challenged(&elector->suspicion, elector->view.lock.version + 1,
                            elector->now_us + trip_us);
}

enum zkha_status campaign_ask(struct ha_elector *elector, uint64_t epoch, enum zkha_cause cause)
{
    if (elector->phase != HA_STANDBY)
        return epoch == elector->epoch ? ZKHA_OK : ZKHA_STALE;
    if (!campaign_is_able(elector) || elector->session.refusal != ZK_OK)
        return ZKHA_UNFIT;
    if (epoch != elector->epoch)
        return ZKHA_STALE;
    if (elector->view.lock.exists && !ha_lock_is_fenceable(&elector->view))
        return ZKHA_IN_USE;
    elector->asked_epoch = epoch;
    elector->asked_cause = cause;
    elector->asked_until_us = elector->now_us + ASK_LASTS_US;
    return ZKHA_OK;
}

static bool is_asked(const struct ha_elector *elector)
{
    return elector->asked_epoch == elector->epoch && elector->now_us < elector->asked_until_us;
}

static bool holder_has_crashed(const struct ha_elector *elector)
{
    return (elector->dead_epoch != 0 && elector->dead_epoch == elector->epoch) ||
           elector->view.epoch.kin == HA_SAME_ADDRESS;
}

/* ---- Running -------------------------------------------------------------------------------- */

static const char *predecessor(const struct ha_view *view)
{
    if (view->lock.exists)
        return view->lock.member;
    return view->breadcrumb.exists ? view->breadcrumb.member : view->epoch.member;
}

static struct ha_action run(struct ha_elector *elector, enum zkha_cause cause)
{
    bool failed =
        cause == ZKHA_CAUSE_EXPIRED || cause == ZKHA_CAUSE_CRASHED || cause == ZKHA_CAUSE_SILENT;
    elector->term = (struct ha_candidacy){
        .cause = cause,
        .epoch = elector->epoch + 1,
        .epoch_version = (int32_t)((uint32_t)elector->view.epoch.version + 1),
        .heard_us = failed ? elector->suspicion.heard_us : elector->now_us,
        .decided_us = elector->now_us,
    };
    snprintf(elector->term.predecessor, sizeof elector->term.predecessor, "%s",
             predecessor(&elector->view));
    elector->session.running = elector->may_hold_lock = true;
    /* The old breadcrumb must stay until its owner is fenced. With no hook, the new epoch is the
     * whole fence, so the breadcrumb can go along and save a round trip. */
    return WRITE(HA_WRITE_WIN, .epoch = elector->term.epoch,
                 .with_breadcrumb = !elector->config.fences);
}

static struct ha_action run_for_free_lock(struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    if (!elector_due(elector, elector->yield_until_us) ||
        !elector_due(elector, elector->backoff_until_us))
        return ACTION(HA_DO_WAIT);
    if (view->breadcrumb.exists)
        return run(elector, holder_has_crashed(elector) ? ZKHA_CAUSE_CRASHED : ZKHA_CAUSE_EXPIRED);
    return run(elector, view->epoch.session ? ZKHA_CAUSE_RESIGNED : ZKHA_CAUSE_FIRST);
}

static struct ha_action watch_holder(struct ha_elector *elector)
{
    struct ha_suspicion *suspicion = &elector->suspicion;
    const struct ha_znode *lock = &elector->view.lock;
    if (!elector->config.suspect_ms || !elector_due(elector, ha_suspicion_challenge_at(suspicion)))
        return ACTION(HA_DO_WAIT);
    if (!ha_is_questioned(lock))
        return WRITE(HA_WRITE_CHALLENGE);
    ha_suspicion_challenged(suspicion, lock->version, elector->now_us);
    if (elector_due(elector, ha_suspicion_take_over_at(suspicion)))
        return run(elector, ZKHA_CAUSE_SILENT);
    /* Wake often, to notice if the whole machine pauses for most of the wait. */
    elector_due(elector, elector->now_us + suspicion->challenge_us / 5);
    return ACTION(HA_DO_WAIT);
}

struct ha_action campaign_next(struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    if (!campaign_is_able(elector) || (view->lock.exists && !ha_lock_is_fenceable(view)))
        return ACTION(HA_DO_WAIT);
    if (is_asked(elector))
        return run(elector, elector->asked_cause);
    if (elector->config.manual)
        return ACTION(HA_DO_WAIT);
    if (!view->lock.exists)
        return run_for_free_lock(elector);
    return holder_has_crashed(elector) ? run(elector, ZKHA_CAUSE_CRASHED) : watch_holder(elector);
}

struct ha_action campaign_tidy_next(struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    /* In manual mode nobody would replace the lock that our crashed predecessor left. */
    bool abandoned = elector->config.manual && !is_asked(elector) && seat_is_held(elector) &&
                     ha_lock_is_fenceable(view) && view->epoch.kin == HA_SAME_ADDRESS;
    if (!lock_is_ours(elector) && !abandoned) {
        elector->may_hold_lock = elector->session.resigned = false;
        return ACTION(HA_DO_WAIT);
    }
    /* We won, and the reply was lost. A read can be stale, so only a write can show that we have
     * not been deposed since. */
    if (elector->session.running && view->lock.owner == elector->session.id &&
        view->epoch.version == elector->term.epoch_version && !elector->close_by_us)
        return WRITE(HA_WRITE_CONFIRM);
    return WRITE(HA_WRITE_UNLOCK,
                 .with_breadcrumb = elector->session.resigned && view->breadcrumb.exists);
}
