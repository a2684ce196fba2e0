/* One timer for many deadlines. It rings at the earliest, and its owner then looks at them all, so
 * a call that is answered in time costs no timer operation. */
#ifndef RM_RPC_ALARM_H
#define RM_RPC_ALARM_H

#include <uv.h>

#define NEVER UINT64_MAX

/* The loop's time that much from now. It reads the clock, as the caller may have blocked. */
static inline uint64_t deadline_after(uv_loop_t *loop, uint64_t ms)
{
    uv_update_time(loop);
    return ms < NEVER - uv_now(loop) ? uv_now(loop) + ms : NEVER;
}

/* Makes the timer ring at `at_ms` of the loop's time, unless it is to ring sooner. */
static inline void alarm_by(uv_timer_t *timer, uv_timer_cb ring, uint64_t at_ms)
{
    uint64_t now_ms = uv_now(timer->loop), in_ms = at_ms > now_ms ? at_ms - now_ms : 0;
    if (at_ms != NEVER &&
        (!uv_is_active((uv_handle_t *)timer) || in_ms < uv_timer_get_due_in(timer)))
        uv_timer_start(timer, ring, in_ms, 0);
}

#endif
