/* How long a task that must stop when its node is cut off may go on. */
#ifndef RM_NODE_LEASE_H
#define RM_NODE_LEASE_H

#include <stdint.h>

/* Times on the boot clock. */
struct lease {
    uint64_t term_at_ms;
    uint64_t kill_at_ms;
};

/* The lease given by a call that was sent at `sent_ms` and that the active answered. It runs out
 * before an RM can call this node lost. */
struct lease lease_from_call(uint64_t sent_ms, uint64_t lost_after_ms, uint64_t kill_grace_ms);

#endif
