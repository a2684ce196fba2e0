/* The elector's driver. A call from the user or the guarded part only steps the elector. What
 * follows from it happens before the loop sleeps, so no callback ever runs inside such a call. */
#include "ha/member.h"

#include "ha/connection.h"
#include "ha/report.h"
#include "ha/roster.h"
#include "ha/support.h"
#include "ha/znodes.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_CHALLENGE_MS = 250,
    DEFAULT_FENCE_TIMEOUT_MS = 120000,
};

struct zkha {
    struct ha_host *host;
    struct ha_access *access;
    struct zkha_options options; /* with our own copy of each string that we keep */
    const struct ha_guarded_ops *guarded;
    void *guarded_self;

    struct ha_elector elector;
    struct ha_connection connection;
    struct ha_znodes znodes;
    struct ha_report report;
    struct ha_roster *roster; /* NULL without on_notes */
    struct ha_timer *timer;   /* NULL once finished */
    void (*closed)(void *arg);
};

static uint64_t now_us(const struct zkha *ha)
{
    return ha->host->ops->now_us(ha->host);
}

static uint64_t commit_wait_ms(const struct zkha *ha)
{
    return ha->elector.claimed ? ha->guarded->waiting_ms(ha->guarded_self) : 0;
}

/* ---- Actions -------------------------------------------------------------------------------- */

static void share_event(struct zkha *ha, const struct zk_event *event)
{
    if (ha->roster)
        ha_roster_on_session(ha->roster, ha->connection.session, event);
    if (ha->guarded && ha->connection.session)
        ha->guarded->on_session(ha->guarded_self, ha->connection.session, event);
}

static void free_member(void *arg)
{
    struct zkha *ha = arg;
    void (*closed)(void *arg) = ha->closed;
    void *closed_arg = ha->options.arg;
    ha_znodes_free(&ha->znodes);
    ha_access_free(ha->access);
    free((char *)ha->options.cluster.servers);
    free((char *)ha->options.cluster.id);
    free((char *)ha->options.member_id);
    free((char *)ha->options.address);
    free(ha);
    if (closed)
        closed(closed_arg);
}

static void finish(struct zkha *ha)
{
    share_event(ha, &(struct zk_event){.kind = ZK_EVENT_EXPIRED});
    if (ha->guarded)
        ha->guarded->free(ha->guarded_self);
    ha_connection_close(&ha->connection);
    if (ha->roster)
        ha_roster_free(ha->roster);
    ha->roster = NULL;
    ha->host->ops->timer_free(ha->timer);
    ha->timer = NULL;
    ha->host->ops->free(ha->host, free_member, ha);
}

static void rejoin(struct zkha *ha)
{
    ha_report_log(&ha->report, ZKHA_LOG_WARNING,
                  "StandByTransition: %s; rejoining with a new session", ha->elector.reason);
    share_event(ha, &(struct zk_event){.kind = ZK_EVENT_EXPIRED});
    ha_connection_renew(&ha->connection);
}

static void sleep_until(struct zkha *ha, uint64_t wake_us)
{
    if (wake_us == HA_NEVER)
        ha->host->ops->timer_stop(ha->timer);
    else
        ha->host->ops->timer_set(ha->timer, (wake_us - ha->elector.now_us + 999) / 1000);
}

static void perform(struct zkha *ha, const struct ha_action *action)
{
    const struct ha_elector *elector = &ha->elector;
    switch (action->kind) {
    case HA_DO_WAIT:
        sleep_until(ha, action->wake_us);
        break;
    case HA_DO_READ:
        ha_znodes_read(&ha->znodes, ha->connection.session);
        break;
    case HA_DO_WRITE:
        ha_znodes_write(&ha->znodes, ha->connection.session, elector->session.id, &elector->view,
                        &action->write);
        break;
    case HA_DO_FENCE:
        ha->options.on_fence(ha->options.arg, elector->term.epoch, elector->view.breadcrumb.member);
        break;
    case HA_DO_CLAIM:
        ha->guarded->claim(ha->guarded_self,
                           &(struct ha_term){elector->term.epoch, elector->term.epoch_version});
        break;
    case HA_DO_RELEASE:
        ha->guarded->release(ha->guarded_self);
        break;
    case HA_DO_REJOIN:
        rejoin(ha);
        break;
    case HA_DO_FINISH:
        finish(ha);
        break;
    }
}

/* The user hears of each change before we act on it, and may call back meanwhile. So whenever the
 * user was told something, we ask the elector again before we sleep. */
static void drive(void *arg)
{
    struct zkha *ha = arg;
    for (bool resting = false; !resting && ha->timer;) {
        while (ha_report_tell(&ha->report))
            ;
        uint64_t waited_ms = commit_wait_ms(ha);
        struct ha_action action = ha_elector_next(&ha->elector, now_us(ha), waited_ms);
        if (action.kind == HA_DO_RELEASE || action.kind == HA_DO_REJOIN)
            ha_report_tell(&ha->report); /* a deadline may just have ended the term */
        perform(ha, &action);
        resting = action.kind == HA_DO_WAIT && !ha_report_tell(&ha->report);
    }
}

/* ---- Events --------------------------------------------------------------------------------- */

static enum zkha_status step(struct zkha *ha, struct ha_event event)
{
    event.now_us = now_us(ha);
    enum zkha_status status = ha_elector_step(&ha->elector, &event);
    ha_report_refresh(&ha->report);
    if (ha->roster)
        ha_roster_set_seated(ha->roster, ha_elector_is_seated(&ha->elector));
    if (ha->timer)
        ha->host->ops->timer_set(ha->timer, 0);
    return status;
}

static void on_reply(void *arg, struct ha_event event)
{
    step(arg, event);
    drive(arg);
}

static void on_watch(struct zkha *ha, const char *path)
{
    for (size_t i = 0; i < HA_PATH_COUNT; i++) {
        if (strcmp(path, ha->znodes.paths[i]) == 0)
            step(ha, (struct ha_event){.kind = i == HA_PATH_EPOCH ? HA_EV_EPOCH_CHANGED
                                                                  : HA_EV_CHANGED});
    }
}

static void on_session_event(void *arg, const struct zk_event *event)
{
    struct zkha *ha = arg;
    switch (event->kind) {
    case ZK_EVENT_CONNECTED:
        step(ha, (struct ha_event){.kind = HA_EV_CONNECTED,
                                   .session = event->session_id,
                                   .timeout_ms = event->timeout_ms});
        break;
    case ZK_EVENT_DISCONNECTED:
        step(ha, (struct ha_event){.kind = HA_EV_DISCONNECTED});
        break;
    case ZK_EVENT_WATCH:
        on_watch(ha, event->path);
        break;
    case ZK_EVENT_EXPIRED:
        on_reply(ha, (struct ha_event){.kind = HA_EV_EXPIRED});
        return; /* the guarded part hears of it once the term is over */
    }
    share_event(ha, event);
}

/* ---- Opening and closing -------------------------------------------------------------------- */

static bool check_options(const struct zkha_options *options, struct zkha_error *error)
{
    if (!options || !options->on_state)
        return ha_refuse(error, "the options, with their on_state callback, are missing");
    if (options->address && strlen(options->address) > HA_ADDRESS_MAX_BYTES)
        return ha_refuse(error, "the address must be at most %d bytes", HA_ADDRESS_MAX_BYTES);
    return ha_name_check("member id", options->member_id, error);
}

static struct zkha_options complete_options(const struct zkha_options *given)
{
    struct zkha_options options = *given;
    uint32_t timeout_ms = given->cluster.session_timeout_ms;
    options.cluster = (struct zkha_cluster){
        .servers = ha_strdup(given->cluster.servers),
        .id = ha_strdup(given->cluster.id),
        .session_timeout_ms = timeout_ms ? timeout_ms : ZK_DEFAULT_TIMEOUT_MS,
    };
    options.member_id = ha_strdup(given->member_id);
    options.address = ha_strdup(given->address ? given->address : "");
    if (!options.challenge_ms)
        options.challenge_ms = DEFAULT_CHALLENGE_MS;
    if (!options.fence_timeout_ms)
        options.fence_timeout_ms = DEFAULT_FENCE_TIMEOUT_MS;
    return options;
}

static void init_elector(struct zkha *ha)
{
    const struct zkha_options *options = &ha->options;
    struct ha_elector_config config = {
        .manual = options->manual,
        .fences = options->on_fence,
        .session_timeout_ms = options->cluster.session_timeout_ms,
        .suspect_ms = options->suspect_ms,
        .challenge_ms = options->challenge_ms,
        .fence_timeout_ms = options->fence_timeout_ms,
    };
    ha_elector_init(&ha->elector, &config, now_us(ha));
    ha_report_init(&ha->report, options, &ha->elector);
}

static void start_connecting(struct zkha *ha)
{
    ha->znodes = (struct ha_znodes){
        .host = ha->host,
        .access = ha->access,
        .cluster_id = ha->options.cluster.id,
        .member_id = ha->options.member_id,
        .address = ha->options.address,
        .on_done = on_reply,
        .arg = ha,
    };
    ha_znodes_init(&ha->znodes);
    if (ha->options.on_notes)
        ha->roster = ha_roster_new(&ha->znodes, &ha->options);
    struct zk_session_options session = {
        .servers = ha->options.cluster.servers,
        .timeout_ms = ha->options.cluster.session_timeout_ms,
        .logins = ha->access->logins,
        .login_count = HA_COUNT(ha->access->logins),
        .on_event = on_session_event,
        .arg = ha,
    };
    ha_connection_open(&ha->connection, ha->host, &session);
}

struct zkha *ha_member_open(struct ha_host *host, const struct zkha_options *options,
                            struct zkha_error *error)
{
    struct ha_access *access =
        check_options(options, error) ? ha_access_new(host, &options->cluster, error) : NULL;
    if (!access) {
        host->ops->free(host, NULL, NULL);
        return NULL;
    }
    struct zkha *ha = ha_alloc(1, sizeof *ha);
    ha->host = host;
    ha->access = access;
    ha->options = complete_options(options);
    init_elector(ha);
    start_connecting(ha);
    ha->timer = host->ops->timer_new(host, drive, ha);
    host->ops->timer_set(ha->timer, 0);
    return ha;
}

struct zkha *zkha_open(struct uv_loop_s *loop, const struct zkha_options *options,
                       struct zkha_error *error)
{
    struct ha_host *host = loop ? ha_host_uv(loop) : NULL;
    if (host)
        return ha_member_open(host, options, error);
    ha_refuse(error, loop ? "the process is out of file descriptors" : "the loop is missing");
    return NULL;
}

void zkha_close(struct zkha *ha, void (*closed)(void *arg))
{
    if (!ha || ha->elector.close_by_us)
        return;
    ha->closed = closed;
    step(ha, (struct ha_event){.kind = HA_EV_CLOSE});
}

/* ---- The user's calls ----------------------------------------------------------------------- */

const struct zkha_state *zkha_state(const struct zkha *ha)
{
    return &ha->report.current.state;
}

void zkha_fenced(struct zkha *ha, uint64_t epoch, bool succeeded)
{
    step(ha, (struct ha_event){.kind = HA_EV_FENCED, .epoch = epoch, .good = succeeded});
}

void zkha_set_health(struct zkha *ha, const char *problem)
{
    ha_copy_line(ha->report.health_problem, sizeof ha->report.health_problem,
                 problem && !*problem ? "unhealthy" : problem);
    step(ha, (struct ha_event){.kind = HA_EV_HEALTH, .good = !problem});
}

enum zkha_status zkha_resign(struct zkha *ha, uint64_t epoch, const char *reason)
{
    return step(ha, (struct ha_event){.kind = HA_EV_RESIGN,
                                      .epoch = epoch,
                                      .reason = reason ? reason : "resigned"});
}

enum zkha_status zkha_take_over(struct zkha *ha, uint64_t epoch)
{
    return step(ha, (struct ha_event){.kind = HA_EV_TAKE_OVER, .epoch = epoch});
}

void zkha_peer_alive(struct zkha *ha, uint64_t epoch)
{
    step(ha, (struct ha_event){.kind = HA_EV_PEER_ALIVE, .epoch = epoch});
}

void zkha_peer_dead(struct zkha *ha, uint64_t epoch)
{
    step(ha, (struct ha_event){.kind = HA_EV_PEER_DEAD, .epoch = epoch});
}

void zkha_peer_unhealthy(struct zkha *ha, uint64_t epoch)
{
    step(ha, (struct ha_event){.kind = HA_EV_PEER_UNHEALTHY, .epoch = epoch});
}

bool zkha_is_responsive(const struct zkha *ha)
{
    uint64_t waited_ms = commit_wait_ms(ha);
    return ha_elector_is_responsive(&ha->elector, now_us(ha), waited_ms);
}

enum zkha_status zkha_publish(struct zkha *ha, struct zkha_bytes note)
{
    if (!ha->roster || (!note.data && note.size > 0))
        return ZKHA_INVALID;
    if (note.size > ZKHA_NOTE_MAX_BYTES)
        return ZKHA_TOO_LARGE;
    ha_roster_publish(ha->roster, note);
    return ZKHA_OK;
}

/* ---- The guarded part's calls --------------------------------------------------------------- */

void ha_member_guard(struct zkha *ha, const char *epoch_path, const struct ha_guarded_ops *ops,
                     void *self)
{
    ha->guarded = ops;
    ha->guarded_self = self;
    free(ha->znodes.paths[HA_PATH_EPOCH]);
    ha->znodes.paths[HA_PATH_EPOCH] = ha_strdup(epoch_path);
    step(ha, (struct ha_event){.kind = HA_EV_GUARDED});
}

struct ha_host *ha_member_host(const struct zkha *ha)
{
    return ha->host;
}

const struct ha_access *ha_member_access(const struct zkha *ha)
{
    return ha->access;
}

const char *ha_member_cluster_id(const struct zkha *ha)
{
    return ha->options.cluster.id;
}

void ha_member_set_ready(struct zkha *ha, bool ready, const char *problem)
{
    ha_copy_line(ha->report.guarded_problem, sizeof ha->report.guarded_problem,
                 ready ? NULL : problem);
    step(ha, (struct ha_event){.kind = HA_EV_READY, .good = ready});
}

void ha_member_claimed(struct zkha *ha)
{
    step(ha, (struct ha_event){.kind = HA_EV_CLAIMED});
}

void ha_member_fail(struct zkha *ha, const char *reason)
{
    step(ha, (struct ha_event){.kind = HA_EV_FAILED, .reason = reason});
}
