#include "tests/unit/ha/transcript.h"

#include <check.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct ha_elector elector;

static char said[512];
static enum zkha_role role;
static uint64_t wake_us, commit_sent_us;

static void say(const char *word, const char *suffix)
{
    size_t used = strlen(said);
    const char *gap = used == 0 || said[used - 1] == ' ' ? "" : ", ";
    snprintf(said + used, sizeof said - used, "%s%s%s", gap, word, suffix);
}

static void say_action(const struct ha_action *action)
{
    static const char *const actions[] = {
        [HA_DO_READ] = "read",       [HA_DO_FENCE] = "fence",   [HA_DO_CLAIM] = "claim",
        [HA_DO_RELEASE] = "release", [HA_DO_REJOIN] = "rejoin", [HA_DO_FINISH] = "finish",
    };
    static const char *const writes[] = {
        [HA_WRITE_DIRECTORY] = "make directory",
        [HA_WRITE_EPOCH_NODE] = "make epoch node",
        [HA_WRITE_SEAT] = "take seat",
        [HA_WRITE_KNOCK] = "knock",
        [HA_WRITE_STAY] = "stay",
        [HA_WRITE_CONFIRM] = "confirm",
        [HA_WRITE_BREADCRUMB] = "write breadcrumb",
        [HA_WRITE_CHALLENGE] = "challenge",
        [HA_WRITE_ANSWER] = "answer",
        [HA_WRITE_UNLOCK] = "unlock",
    };
    static const char *const causes[] = {"first",  "resigned", "expired",  "crashed",
                                         "silent", "asked",    "unhealthy"};
    const struct ha_write *write = &action->write;
    char win[64];
    snprintf(win, sizeof win, "win %" PRIu64 " (%s)", write->epoch, causes[elector.term.cause]);
    if (action->kind != HA_DO_WRITE)
        say(actions[action->kind], "");
    else
        say(write->kind == HA_WRITE_WIN ? win : writes[write->kind],
            write->with_breadcrumb ? "+crumb" : "");
}

static void say_role(void)
{
    static const char *const roles[] = {"STANDBY", "ACTIVATING", "ACTIVE"};
    if (role != ha_elector_role(&elector))
        say(roles[role = ha_elector_role(&elector)], "");
}

static void drive(uint64_t now_us)
{
    struct ha_action action;
    do {
        uint64_t wait_ms = commit_sent_us && elector.claimed ? (now_us - commit_sent_us) / 1000 : 0;
        say_role();
        action = ha_elector_next(&elector, now_us, wait_ms);
        say_role();
        if (action.kind != HA_DO_WAIT)
            say_action(&action);
    } while (action.kind != HA_DO_WAIT && action.kind != HA_DO_FINISH);
    wake_us = action.kind == HA_DO_WAIT ? action.wake_us : HA_NEVER;
    ck_assert_uint_gt(wake_us, now_us);
}

static void pass_time(uint64_t until_us)
{
    while (wake_us <= until_us) {
        char mark[32];
        size_t before = strlen(said);
        snprintf(mark, sizeof mark, "@%" PRIu64 " ", wake_us / 1000);
        say(mark, "");
        size_t marked = strlen(said);
        drive(wake_us);
        if (strlen(said) == marked)
            said[before] = '\0';
    }
}

static void play_line(const struct line *line)
{
    static const char *const refusals[] = {[ZKHA_NOT_ACTIVE] = "not active!",
                                           [ZKHA_STALE] = "stale!",
                                           [ZKHA_UNFIT] = "unfit!",
                                           [ZKHA_IN_USE] = "in use!"};
    struct ha_event event = line->what.event;
    event.now_us = line->at_ms * 1000;
    if (line->what.kind != THAW)
        pass_time(event.now_us);
    if (line->what.kind == COMMIT)
        commit_sent_us = event.now_us;
    enum zkha_status status =
        line->what.kind == EVENT ? ha_elector_step(&elector, &event) : ZKHA_OK;
    if (status != ZKHA_OK)
        say(refusals[status], "");
    if (line->what.kind == EVENT || line->what.kind == THAW)
        drive(event.now_us);
}

void play_lines(const struct line *lines, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        said[0] = '\0';
        play_line(&lines[i]);
        ck_assert_msg(strcmp(said, lines[i].expected) == 0,
                      "line %zu, at %" PRIu64 " ms: expected \"%s\", got \"%s\"", i + 1,
                      lines[i].at_ms, lines[i].expected, said);
    }
}

void start_with(struct ha_elector_config config, bool guarded)
{
    config.session_timeout_ms = 10000;
    config.suspect_ms = guarded ? 200 : 0;
    config.challenge_ms = 250;
    config.fence_timeout_ms = 60000;
    ha_elector_init(&elector, &config, 0);
    role = ZKHA_STANDBY;
    wake_us = HA_NEVER;
    commit_sent_us = 0;
    if (guarded)
        PLAY({0, EV(HA_EV_GUARDED), ""}, {0, READY(true), ""});
}

void start_as_standby(struct ha_elector_config config)
{
    start_with(config, true);
    PLAY({0, CONNECTED(OURS), "read"}, {0, SEES(SEATED(OURS), RM2_LEADS(7, 2)), ""});
}

void start_as_active(void)
{
    start_as_standby(DEFAULTS);
    PLAY({0, PEER_DEAD(7), "win 8 (crashed)+crumb"}, {0, WRITTEN, "ACTIVATING, claim, read"},
         {0, SEES(SEATED(OURS), WE_LEAD(8, OURS, 2)), ""}, {0, CLAIMED, "ACTIVE"});
}
