#include "rm/node/supervisor/fate.h"

#include <signal.h>
#include <sys/param.h>

#include "rm/node/clock.h"

/* SIGKILL is repeated for processes that were forked meanwhile, ever less often, as one that is
 * stuck in the kernel can take hours to go. */
enum {
    FIRST_KILL_PAUSE_MS = 5,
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

uint64_t fate_next_ms(const struct fate *fate)
{
    if (fate->cause == CAUSE_NONE)
        return MIN(fate->time_limit_at_ms, fate->lease.term_at_ms);
    if (fate->last_signal == SIGKILL)
        return fate->kill_at_ms;
    return MIN(fate->kill_at_ms, fate->lease.kill_at_ms);
}

int fate_step(struct fate *fate, uint64_t now_ms)
{
    if (fate->cause == CAUSE_NONE) {
        if (now_ms < fate_next_ms(fate))
            return 0;
        fate_end(fate, now_ms >= fate->time_limit_at_ms ? CAUSE_TIME_LIMIT : CAUSE_CUT_OFF,
                 fate->grace_ms, now_ms);
    }
    if (now_ms >= fate_next_ms(fate)) {
        fate->kill_pause_ms =
            MIN(2 * fate->kill_pause_ms + FIRST_KILL_PAUSE_MS, LAST_KILL_PAUSE_MS);
        fate->kill_at_ms = now_ms + fate->kill_pause_ms;
        return fate->last_signal = SIGKILL;
    }
    if (fate->last_signal)
        return 0;
    return fate->last_signal = SIGTERM;
}
