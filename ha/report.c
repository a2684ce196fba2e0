#include "ha/report.h"

#include "ha/support.h"
#include "ha/znodes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const role_names[] = {
    [ZKHA_STANDBY] = "standby",
    [ZKHA_ACTIVATING] = "activating",
    [ZKHA_ACTIVE] = "active",
};

/* Each follows the predecessor's name. */
static const char *const cause_texts[] = {
    [ZKHA_CAUSE_FIRST] = "nobody has led before",
    [ZKHA_CAUSE_RESIGNED] = " stepped down",
    [ZKHA_CAUSE_EXPIRED] = " lost its lock",
    [ZKHA_CAUSE_CRASHED] = " crashed",
    [ZKHA_CAUSE_SILENT] = " did not answer a challenge",
    [ZKHA_CAUSE_ASKED] = "asked to take over",
    [ZKHA_CAUSE_UNHEALTHY] = " fails its health check",
};

void ha_report_log(const struct ha_report *report, enum zkha_log_level level, const char *format,
                   ...)
{
    if (!report->options->on_log)
        return;
    char raw[1024], line[sizeof raw];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    ha_copy_line(line, sizeof line, raw);
    report->options->on_log(report->options->arg, level, line);
}

/* ---- The state ------------------------------------------------------------------------------ */

static const char *own_problem(const struct ha_report *report)
{
    /* Until we have looked ourselves, the store's problem may be one that we would name better. */
    bool store_is_broken = *report->guarded_problem && report->elector->session.has_view;
    return store_is_broken ? report->guarded_problem : report->health_problem;
}

static void describe_problem(const struct ha_report *report, char *text, size_t size)
{
    const struct zkha_options *options = report->options;
    const char *rival = report->elector->view.seat.address;
    switch (ha_elector_trouble(report->elector)) {
    case HA_TROUBLE_NONE:
        snprintf(text, size, "%s", own_problem(report));
        break;
    case HA_TROUBLE_UNREACHABLE:
        snprintf(text, size,
                 "cannot reach ZooKeeper at %s; check the addresses, and that a majority of its "
                 "servers are running",
                 options->cluster.servers);
        break;
    case HA_TROUBLE_DENIED:
        snprintf(text, size,
                 "ZooKeeper denies access to cluster %s; use the same key as the cluster's other "
                 "members, and check the ACL of " HA_ELECTION_ROOT,
                 options->cluster.id);
        break;
    case HA_TROUBLE_REJECTED:
        snprintf(text, size,
                 "ZooKeeper rejects writes under " HA_ELECTION_ROOT "/%s; check the configured "
                 "ACL, and ZooKeeper's quotas",
                 options->cluster.id);
        break;
    case HA_TROUBLE_SEAT_TAKEN:
        snprintf(text, size,
                 "the id %s is held by a silent process at \"%s\"; waiting for its ZooKeeper "
                 "session to expire",
                 options->member_id, rival);
        break;
    case HA_TROUBLE_REFUSED:
        snprintf(text, size,
                 "the id %s is already in use by a live process at \"%s\"; stop that one, or give "
                 "this one another id",
                 options->member_id, rival);
        break;
    }
}

static void point_at_own_strings(struct ha_snapshot *snapshot)
{
    snapshot->state.leader = snapshot->leader;
    snapshot->state.problem = snapshot->problem;
    snapshot->state.takeover.predecessor = snapshot->predecessor;
}

static struct zkha_takeover takeover_of(const struct ha_candidacy *term)
{
    return (struct zkha_takeover){
        .cause = term->cause,
        .detect_us = term->decided_us - term->heard_us,
        .elect_us = term->won_us - term->decided_us,
        .activate_us = term->active_us - term->won_us,
    };
}

void ha_report_refresh(struct ha_report *report)
{
    const struct ha_elector *elector = report->elector;
    struct ha_snapshot *now = &report->current;
    enum zkha_role role = ha_elector_role(elector);
    now->state = (struct zkha_state){
        .role = role,
        .epoch = elector->epoch,
        .connected = elector->session.connected && !elector->session.over,
        .loaded = elector->ready,
        .fit = ha_elector_is_fit(elector),
        .refused = elector->seat.refused,
        .session_timeout_ms = (uint32_t)(elector->timeout_us / 1000),
    };
    if (role == ZKHA_ACTIVE)
        now->state.takeover = takeover_of(&elector->term);
    ha_copy_line(now->leader, sizeof now->leader,
                 role == ZKHA_STANDBY ? ha_elector_other_leader(elector)
                                      : report->options->member_id);
    ha_copy_line(now->predecessor, sizeof now->predecessor,
                 role == ZKHA_STANDBY ? "" : elector->term.predecessor);
    describe_problem(report, now->problem, sizeof now->problem);
    point_at_own_strings(now);
}

void ha_report_init(struct ha_report *report, const struct zkha_options *options,
                    const struct ha_elector *elector)
{
    *report = (struct ha_report){.options = options, .elector = elector};
    ha_report_refresh(report);
    report->told = report->current;
    point_at_own_strings(&report->told);
}

/* ---- Telling -------------------------------------------------------------------------------- */

static bool is_same(const struct zkha_state *a, const struct zkha_state *b)
{
    return a->role == b->role && a->epoch == b->epoch && a->connected == b->connected &&
           a->loaded == b->loaded && a->fit == b->fit && a->refused == b->refused &&
           a->session_timeout_ms == b->session_timeout_ms && strcmp(a->leader, b->leader) == 0 &&
           strcmp(a->problem, b->problem) == 0;
}

static void log_role(const struct ha_report *report, enum zkha_role old)
{
    const struct zkha_state *state = &report->told.state;
    const struct ha_candidacy *term = &report->elector->term;
    const char *cause = cause_texts[term->cause];
    char reason[sizeof report->elector->reason];
    if (state->role == ZKHA_STANDBY)
        snprintf(reason, sizeof reason, "%s", report->elector->reason);
    else if (old == ZKHA_STANDBY)
        snprintf(reason, sizeof reason, "%s%s", *cause == ' ' ? term->predecessor : "", cause);
    else
        snprintf(reason, sizeof reason, "ready %.1f ms after deciding to run",
                 (double)(term->active_us - term->decided_us) / 1000);
    ha_report_log(report, ZKHA_LOG_INFO, "%s -> %s, epoch %" PRIu64 ": %s", role_names[old],
                  role_names[state->role], term->epoch, reason);
}

bool ha_report_tell(struct ha_report *report)
{
    ha_report_refresh(report);
    struct ha_snapshot *told = &report->told;
    if (is_same(&report->current.state, &told->state))
        return false;
    enum zkha_role old_role = told->state.role;
    bool new_problem = strcmp(report->current.problem, told->problem) != 0;
    *told = report->current;
    point_at_own_strings(told);

    if (told->state.role != old_role)
        log_role(report, old_role);
    if (new_problem && !*told->problem)
        ha_report_log(report, ZKHA_LOG_INFO, "the last problem has cleared");
    else if (new_problem && !told->state.refused) /* that one is the user's to report */
        ha_report_log(report, ZKHA_LOG_WARNING, "%s", told->problem);
    report->options->on_state(report->options->arg, &told->state);
    return true;
}
