#include "rm/node/supervisor/fate.h"

#include <stdbool.h>
#include <sys/param.h>

#include "rm/node/clock.h"

enum {
    STRAYS_PAUSE_MS = 100,
    /* SIGKILL is repeated for processes that were forked meanwhile, ever less often, as one that is
     * stuck in the kernel can take hours to go. */
    FIRST_KILL_PAUSE_MS = 10,
    LAST_KILL_PAUSE_MS = 1000,
};

void fate_end(struct fate *fate, enum cause cause, uint64_t grace_ms, uint64_t now_ms)
{
    if (fate->cause == CAUSE_NONE) {
        fate->cause = cause;
        fate->kill_at_ms = NEVER;
    }
    fate->kill_at_ms = MIN(fate->kill_at_ms, deadline_after(now_ms, grace_ms));
}

static uint64_t kill_due_ms(const struct fate *fate)
{
    if (fate->last_blow >= BLOW_KILL_GROUP)
        return fate->kill_at_ms;
    return MIN(fate->kill_at_ms, fate->lease.kill_at_ms);
}

uint64_t fate_next_ms(const struct fate *fate)
{
    if (fate->cause == CAUSE_NONE)
        return MIN(fate->time_limit_at_ms, fate->lease.term_at_ms);
    uint64_t kill_ms = kill_due_ms(fate);
    return fate->last_blow == BLOW_TERM_GROUP ? MIN(fate->strays_at_ms, kill_ms) : kill_ms;
}

static enum blow choose_blow(struct fate *fate, uint64_t now_ms)
{
    uint64_t kill_ms = kill_due_ms(fate);
    if (now_ms >= kill_ms) {
        fate->kill_pause_ms =
            MIN(2 * fate->kill_pause_ms + FIRST_KILL_PAUSE_MS, LAST_KILL_PAUSE_MS);
        fate->kill_at_ms = now_ms + fate->kill_pause_ms;
        return fate->last_blow < BLOW_KILL_GROUP ? BLOW_KILL_GROUP : BLOW_KILL_ALL;
    }
    if (fate->last_blow == BLOW_NONE) {
        fate->strays_at_ms = now_ms + MIN(STRAYS_PAUSE_MS, (kill_ms - now_ms) / 2);
        return BLOW_TERM_GROUP;
    }
    bool strays_due = fate->last_blow == BLOW_TERM_GROUP && now_ms >= fate->strays_at_ms;
    return strays_due ? BLOW_TERM_STRAYS : BLOW_NONE;
}

enum blow fate_step(struct fate *fate, uint64_t now_ms)
{
    if (fate->cause == CAUSE_NONE) {
        if (now_ms < fate_next_ms(fate))
            return BLOW_NONE;
        fate_end(fate, now_ms >= fate->time_limit_at_ms ? CAUSE_TIME_LIMIT : CAUSE_CUT_OFF,
                 fate->grace_ms, now_ms);
    }
    enum blow blow = choose_blow(fate, now_ms);
    if (blow != BLOW_NONE)
        fate->last_blow = blow;
    return blow;
}
