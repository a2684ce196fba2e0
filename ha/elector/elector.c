#include "ha/elector/internal.h"

#include <string.h>

#define MAX_RETRIES 3
#define RETRY_PAUSE_US MS(50)
#define REFUSAL_PAUSE_US MS(1000)
#define CLOSE_PATIENCE_US MS(1000)
/* What broke our connection may have broken the active's too, and it may be slower to return. */
#define RECONNECT_GRACE_US MS(750)

void ha_elector_init(struct ha_elector *elector, const struct ha_elector_config *config,
                     uint64_t now_us)
{
    *elector = (struct ha_elector){
        .config = *config,
        .now_us = now_us,
        .wake_us = HA_NEVER,
        .healthy = true,
        .ready = true,
        .timeout_us = MS(config->session_timeout_ms),
        .offline_us = now_us,
        .suspicion = {.suspect_us = MS(config->suspect_ms),
                      .challenge_us = MS(config->challenge_ms),
                      .heard_us = now_us},
    };
}

bool elector_due(struct ha_elector *elector, uint64_t at_us)
{
    if (elector->now_us >= at_us)
        return true;
    if (at_us < elector->wake_us)
        elector->wake_us = at_us;
    return false;
}

void elector_fatal(struct ha_elector *elector, const char *reason)
{
    if (elector->session.over)
        return;
    elector->session.over = true;
    term_end(elector, reason);
}

/* ---- Events --------------------------------------------------------------------------------- */

static void on_connected(struct ha_elector *elector, const struct ha_event *event)
{
    uint64_t grace_us = elector->session.id ? RECONNECT_GRACE_US : 0;
    ha_suspicion_excuse(&elector->suspicion, elector->now_us + grace_us);
    elector->session.id = event->session;
    elector->session.connected = elector->session.stale = true;
    elector->timeout_us = MS(event->timeout_ms);
}

static void on_disconnected(struct ha_elector *elector)
{
    if (elector->session.connected)
        elector->offline_us = elector->now_us;
    elector->session.connected = false;
}

static void on_refusal(struct ha_elector *elector, enum zk_code code)
{
    elector->session.refusal = code;
    elector->session.paused_until_us = elector->now_us + REFUSAL_PAUSE_US;
    if (elector->phase != HA_STANDBY)
        term_fail(elector, "ZooKeeper refused a request of the election");
}

static void on_view(struct ha_elector *elector, const struct ha_view *view)
{
    campaign_on_view(elector, view);
    elector->view = *view;
    elector->session.has_view = true;
    if (elector->phase != HA_STANDBY)
        term_on_view(elector);
    seat_on_view(elector);
}

static void on_read(struct ha_elector *elector, const struct ha_event *event)
{
    elector->session.reading = false;
    if (event->code == ZK_OK) {
        /* If a watch fired meanwhile, the znodes may have been read at different moments. */
        if (!elector->session.stale)
            on_view(elector, event->view);
        return;
    }
    elector->session.stale = true;
    if (event->code == ZK_UNKNOWN)
        elector->session.paused_until_us = elector->now_us + RETRY_PAUSE_US;
    else
        on_refusal(elector, event->code);
}

static void on_write_applied(struct ha_elector *elector, enum ha_write_kind kind)
{
    elector->session.failures = 0;
    elector->session.refusal = ZK_OK;
    if (kind == HA_WRITE_WIN || kind == HA_WRITE_CONFIRM)
        term_begin(elector);
    else if (kind == HA_WRITE_BREADCRUMB)
        term_on_marked(elector);
    else if (kind == HA_WRITE_CHALLENGE)
        campaign_on_challenged(elector);
    else if (kind == HA_WRITE_KNOCK)
        seat_on_knocked(elector);
}

static void on_written(struct ha_elector *elector, enum zk_code code)
{
    enum ha_write_kind kind = elector->session.writing;
    elector->session.writing = HA_WRITE_NONE;
    elector->session.stale = true;
    elector->session.no_directory = code == ZK_NO_NODE && kind == HA_WRITE_SEAT;
    if (code == ZK_UNKNOWN)
        elector->session.paused_until_us = elector->now_us + RETRY_PAUSE_US;

    if (code == ZK_OK)
        on_write_applied(elector, kind);
    else if (code == ZK_NO_AUTH || code == ZK_REJECTED || code == ZK_NOT_EMPTY)
        on_refusal(elector, code);
    else if (++elector->session.failures > MAX_RETRIES)
        term_fail(elector, "a write of the election failed, and so did three retries");
}

static enum zkha_status on_resign(struct ha_elector *elector, const struct ha_event *event)
{
    if (elector->phase == HA_STANDBY)
        return ZKHA_NOT_ACTIVE;
    if (event->epoch != elector->epoch)
        return ZKHA_STALE;
    term_resign(elector, event->reason);
    return ZKHA_OK;
}

static void on_close(struct ha_elector *elector)
{
    elector->close_by_us = elector->now_us + CLOSE_PATIENCE_US;
    if (elector->phase != HA_STANDBY)
        term_resign(elector, "shutting down");
}

enum zkha_status ha_elector_step(struct ha_elector *elector, const struct ha_event *event)
{
    elector->now_us = event->now_us;
    switch (event->kind) {
    case HA_EV_CONNECTED:
        on_connected(elector, event);
        break;
    case HA_EV_DISCONNECTED:
        on_disconnected(elector);
        break;
    case HA_EV_EPOCH_CHANGED:
        elector->epoch_touched = elector->session.stale = true;
        break;
    case HA_EV_CHANGED:
        elector->session.stale = true;
        break;
    case HA_EV_READ:
        on_read(elector, event);
        break;
    case HA_EV_WRITTEN:
        on_written(elector, event->code);
        break;
    case HA_EV_GUARDED:
        elector->guarded = true;
        elector->ready = false;
        break;
    case HA_EV_HEALTH:
        elector->healthy = event->good;
        break;
    case HA_EV_READY:
        elector->ready = event->good;
        break;
    case HA_EV_FENCED:
        term_on_fenced(elector, event->epoch, event->good);
        break;
    case HA_EV_CLAIMED:
        term_on_claimed(elector);
        break;
    case HA_EV_PEER_ALIVE:
        if (event->epoch == elector->epoch)
            ha_suspicion_heard(&elector->suspicion, elector->now_us);
        break;
    case HA_EV_PEER_DEAD:
        campaign_on_peer_dead(elector, event->epoch);
        break;
    case HA_EV_PEER_UNHEALTHY:
        if (!elector->config.manual)
            campaign_ask(elector, event->epoch, ZKHA_CAUSE_UNHEALTHY);
        break;
    case HA_EV_TAKE_OVER:
        return campaign_ask(elector, event->epoch, ZKHA_CAUSE_ASKED);
    case HA_EV_RESIGN:
        return on_resign(elector, event);
    case HA_EV_CLOSE:
        on_close(elector);
        break;
    case HA_EV_EXPIRED:
        elector_fatal(elector, "the ZooKeeper session has expired");
        break;
    case HA_EV_FAILED:
        if (elector->session.id && !elector->session.over)
            term_fail(elector, event->reason);
        break;
    }
    return ZKHA_OK;
}

/* ---- Actions -------------------------------------------------------------------------------- */

static void check_connection(struct ha_elector *elector)
{
    if (elector->session.connected)
        return;
    elector_due(elector, elector->offline_us + TROUBLE_DELAY_US);
    /* No epoch fences an unguarded active, so it must stop before its session can expire. Two
     * thirds of the timeout may have passed in silence before the connection was given up. */
    bool unfenced = elector->phase != HA_STANDBY && !elector->guarded;
    uint64_t patience_us = unfenced ? elector->timeout_us / 4 : elector->timeout_us;
    if (elector->session.id && elector_due(elector, elector->offline_us + patience_us))
        elector_fatal(elector, "ZooKeeper has been out of reach for too long");
}

/* The machine that took the active down may have held our ZooKeeper server too. A standby loses
 * nothing with its session, so it looks for another server long before the client would. */
static void check_challenge(struct ha_elector *elector)
{
    uint64_t patience_us = elector->timeout_us / 20 + 2 * elector->suspicion.challenge_us;
    if (elector->session.writing == HA_WRITE_CHALLENGE &&
        elector_due(elector, elector->session.sent_us + patience_us))
        elector_fatal(elector, "the ZooKeeper server has fallen silent, as the active has");
}

static struct ha_action rejoin(struct ha_elector *elector)
{
    on_disconnected(elector);
    memset(&elector->session, 0, sizeof elector->session);
    return ACTION(HA_DO_REJOIN);
}

static struct ha_action choose_from_view(struct ha_elector *elector)
{
    /* With no store, nothing shows that our secret is the cluster's. A directory made under a wrong
     * one would lock the right members out. */
    if (elector->guarded && !elector->view.epoch.exists)
        return ACTION(HA_DO_WAIT);
    bool standby = elector->phase == HA_STANDBY;
    struct ha_action action = standby ? campaign_tidy_next(elector) : term_next(elector);
    if (action.kind != HA_DO_WAIT || elector->close_by_us || elector->seat.refused)
        return action;
    action = seat_next(elector);
    if (action.kind != HA_DO_WAIT || !standby || !seat_is_held(elector))
        return action;
    return elector->view.epoch.exists ? campaign_next(elector) : WRITE(HA_WRITE_EPOCH_NODE);
}

static struct ha_action choose_request(struct ha_elector *elector)
{
    if (!elector->session.connected || elector->session.reading || elector->session.writing ||
        !elector_due(elector, elector->session.paused_until_us))
        return ACTION(HA_DO_WAIT);
    if (elector->session.stale) {
        elector->session.stale = false;
        elector->session.reading = true;
        return ACTION(HA_DO_READ);
    }
    struct ha_action action = choose_from_view(elector);
    elector->session.writing = action.write.kind;
    elector->session.sent_us = elector->now_us;
    if (action.kind == HA_DO_WAIT) { /* whatever failed no longer needs doing */
        elector->session.failures = 0;
        elector->session.refusal = ZK_OK;
    }
    return action;
}

static struct ha_action choose(struct ha_elector *elector)
{
    if (elector->claimed && elector->phase < HA_CLAIMING) {
        elector->claimed = false;
        return ACTION(HA_DO_RELEASE);
    }
    if (elector->session.over)
        return rejoin(elector);
    if (elector->phase == HA_MARKED) {
        elector->phase = HA_CLAIMING;
        elector->claimed = true;
        return ACTION(HA_DO_CLAIM);
    }
    struct ha_action action = choose_request(elector);
    if (action.kind == HA_DO_WAIT && elector->close_by_us &&
        (!elector->may_hold_lock || elector_due(elector, elector->close_by_us)))
        return ACTION(HA_DO_FINISH);
    return action;
}

struct ha_action ha_elector_next(struct ha_elector *elector, uint64_t now_us,
                                 uint64_t commit_wait_ms)
{
    /* We overslept. Whatever held us up may have held up the active, or its answers. */
    if (now_us > elector->wake_us && now_us - elector->wake_us > elector->suspicion.suspect_us / 2)
        ha_suspicion_excuse(&elector->suspicion, now_us);
    elector->now_us = now_us;
    elector->wake_us = HA_NEVER;

    check_connection(elector);
    check_challenge(elector);
    if (elector->phase != HA_STANDBY)
        term_check_deadlines(elector, commit_wait_ms);
    elector_due(elector, elector->yield_until_us); /* when these end, we are fit again */
    elector_due(elector, elector->backoff_until_us);

    struct ha_action action = choose(elector);
    action.wake_us = elector->wake_us;
    return action;
}

/* ---- What the user sees --------------------------------------------------------------------- */

enum zkha_role ha_elector_role(const struct ha_elector *elector)
{
    if (elector->phase == HA_STANDBY)
        return ZKHA_STANDBY;
    return elector->phase == HA_ACTIVE ? ZKHA_ACTIVE : ZKHA_ACTIVATING;
}

const char *ha_elector_other_leader(const struct ha_elector *elector)
{
    const struct ha_view *view = &elector->view;
    bool left_over = ha_lock_is_fenceable(view) && view->epoch.kin != HA_STRANGER;
    return elector->session.has_view && !left_over ? view->lock.member : "";
}

bool ha_elector_is_seated(const struct ha_elector *elector)
{
    return seat_is_held(elector);
}

bool ha_elector_is_fit(const struct ha_elector *elector)
{
    return campaign_is_able(elector) && elector->session.refusal == ZK_OK &&
           elector->now_us >= elector->yield_until_us &&
           elector->now_us >= elector->backoff_until_us;
}

enum ha_trouble ha_elector_trouble(const struct ha_elector *elector)
{
    if (elector->seat.refused)
        return HA_TROUBLE_REFUSED;
    if (!elector->session.connected && elector->now_us >= elector->offline_us + TROUBLE_DELAY_US)
        return HA_TROUBLE_UNREACHABLE;
    if (elector->session.refusal != ZK_OK)
        return elector->session.refusal == ZK_NO_AUTH ? HA_TROUBLE_DENIED : HA_TROUBLE_REJECTED;
    if (seat_is_contested(elector) &&
        elector->now_us >= elector->seat.knocked_us + TROUBLE_DELAY_US)
        return HA_TROUBLE_SEAT_TAKEN;
    return HA_TROUBLE_NONE;
}
