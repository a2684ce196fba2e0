/* Plays a transcript to an elector: on each line a time, what happens, and all that must follow.
 *
 * What follows is a list of actions and of changes of role. Between lines, time passes only through
 * the wake-ups that the elector asks for, and what it does at one is marked "@MS". So a missing
 * wake-up fails a transcript as a wrong action does.
 */
#ifndef TESTS_UNIT_HA_TRANSCRIPT_H
#define TESTS_UNIT_HA_TRANSCRIPT_H

#include "ha/elector/elector.h"

struct line {
    uint64_t at_ms;
    struct stimulus {
        enum {
            EVENT,
            NOTHING,
            THAW,   /* the process was frozen since the line before */
            COMMIT, /* one is sent, and never answered */
        } kind;
        struct ha_event event;
    } what;
    const char *expected;
};

extern struct ha_elector elector;

/* Sessions last 10 s. A standby suspects after 200 ms, and a challenge lasts 250 ms. */
void start_with(struct ha_elector_config config, bool guarded);
/* Guarded, ready, and seated in session OURS, at time 0. rm2 holds epoch 7 in session THEIRS. */
void start_as_standby(struct ha_elector_config config);
/* The same, but it has won epoch 8 and is active. */
void start_as_active(void);

#define DEFAULTS ((struct ha_elector_config){0})

void play_lines(const struct line *lines, size_t count);
#define PLAY(...)                                                                                  \
    do {                                                                                           \
        const struct line lines[] = {__VA_ARGS__};                                                 \
        play_lines(lines, sizeof lines / sizeof lines[0]);                                         \
    } while (0)

/* clang-format off */

/* What happens. */
#define EV(...)          {EVENT, {.kind = __VA_ARGS__}}
#define LATER            {.kind = NOTHING}
#define THAWED           {.kind = THAW}
#define COMMIT_HANGS     {.kind = COMMIT}
#define CONNECTED(id)    EV(HA_EV_CONNECTED, .session = (id), .timeout_ms = 10000)
#define DISCONNECTED     EV(HA_EV_DISCONNECTED)
#define EXPIRED          EV(HA_EV_EXPIRED)
#define CHANGED          EV(HA_EV_CHANGED)
#define EPOCH_CHANGED    EV(HA_EV_EPOCH_CHANGED)
#define SEES(...)        EV(HA_EV_READ, .view = &(struct ha_view){__VA_ARGS__})
#define READ_FAILS(why)  EV(HA_EV_READ, .code = (why))
#define WRITTEN          EV(HA_EV_WRITTEN)
#define WRITE_FAILS(why) EV(HA_EV_WRITTEN, .code = (why))
#define HEALTHY(is)      EV(HA_EV_HEALTH, .good = (is))
#define READY(is)        EV(HA_EV_READY, .good = (is))
#define FENCED(n, is)    EV(HA_EV_FENCED, .epoch = (n), .good = (is))
#define CLAIMED          EV(HA_EV_CLAIMED)
#define FAILED           EV(HA_EV_FAILED, .reason = "the store failed")
#define PEER_ALIVE(n)    EV(HA_EV_PEER_ALIVE, .epoch = (n))
#define PEER_DEAD(n)     EV(HA_EV_PEER_DEAD, .epoch = (n))
#define PEER_SICK(n)     EV(HA_EV_PEER_UNHEALTHY, .epoch = (n))
#define TAKE_OVER(n)     EV(HA_EV_TAKE_OVER, .epoch = (n))
#define RESIGN(n)        EV(HA_EV_RESIGN, .epoch = (n), .reason = "resigned")
#define CLOSE            EV(HA_EV_CLOSE)

/* What it sees. The elector under test is rm1. */
enum { OURS = 1, OUR_NEXT, OUR_THIRD, THEIRS, OUR_LAST_LIFE, HADOOPS };
#define SEAT(id, v, k)      .seat = {true, (v), (id), "rm1", .kin = (k)}
#define SEATED(id)          SEAT(id, 0, HA_THIS_PROCESS)
#define LOCK(id, v, name)   .lock = {true, (v), (id), name, .kin = HA_STRANGER}
#define EPOCH(n, id, k)     .epoch = {true, (n), .session = (id), .epoch = (n), .kin = (k)}
#define CRUMB(name)         .breadcrumb = {true, 0, 0, name, .kin = HA_STRANGER}
#define NEW_STORE           EPOCH(0, 0, HA_STRANGER)
#define RM2_LED(n)          EPOCH(n, THEIRS, HA_STRANGER)
#define RM2_LEADS(n, v)     RM2_LED(n), LOCK(THEIRS, v, "rm2"), CRUMB("rm2")
#define WE_LED(n, id)       EPOCH(n, id, HA_THIS_PROCESS)
#define WE_LEAD(n, id, v)   WE_LED(n, id), LOCK(id, v, "rm1"), CRUMB("rm1")

/* clang-format on */

#endif
