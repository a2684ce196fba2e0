#include "rm/node/lease.h"

#include <sys/param.h>

#include "rm/node/clock.h"

struct lease lease_from_call(uint64_t sent_ms, uint64_t lost_after_ms, uint64_t kill_grace_ms)
{
    /* The last tenth is for clocks that drift and processes that are slow to die. The grace gets a
     * tenth at most, as the rest must hold two polls and a failover. */
    uint64_t tenth_ms = lost_after_ms / 10;
    uint64_t kill_at_ms = deadline_after(sent_ms, lost_after_ms - tenth_ms);
    return (struct lease){
        .term_at_ms = kill_at_ms - MIN(kill_grace_ms, tenth_ms),
        .kill_at_ms = kill_at_ms,
    };
}
