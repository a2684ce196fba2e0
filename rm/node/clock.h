/* The clock of deadlines. Every process on the machine reads the same one, nobody can step it, and
 * it runs on while the machine is suspended, as an RM's wait for this node does. */
#ifndef RM_NODE_CLOCK_H
#define RM_NODE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NEVER UINT64_MAX

static inline uint64_t boot_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline struct timespec timespec_from_ms(uint64_t ms)
{
    return (struct timespec){.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000};
}

/* NEVER if the sum does not fit. */
static inline uint64_t deadline_after(uint64_t start_ms, uint64_t wait_ms)
{
    return wait_ms > NEVER - start_ms ? NEVER : start_ms + wait_ms;
}

#endif
