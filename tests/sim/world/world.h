/* Made-up time and chance. A run is a queue of events, and its seed decides everything in it.
 *
 * Never draw twice in one expression: compilers differ on the order, and a seed must replay in any
 * build.
 */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tests/sim/reach.h"

#define MS(count) ((uint64_t)(count)*1000)

struct world {
    uint64_t seed;
    uint64_t now_us;
    uint64_t step; /* counts events, and so orders what happened at one time */
    bool tracing;
    bool over;
    uint64_t reached[REACH_COUNT];
};

extern struct world world;

void world_begin(uint64_t seed);
/* Fires the next event. */
void world_step(void);

typedef void event_fn(void *arg);

/* Set `fire` and `arg`, and zero the rest. Events of one time fire in the order of setting. */
struct event {
    event_fn *fire;
    void *arg;
    uint64_t at_us, order;
    size_t place; /* in the queue, from 1; 0: not set */
};

/* In place of any earlier setting. */
void event_set(struct event *event, uint64_t at_us);
/* Unless it is set to fire sooner. */
void event_set_by(struct event *event, uint64_t at_us);
void event_cancel(struct event *event);
void after(uint64_t delay_us, event_fn *fire, void *arg);
/* Fires once this many other events have, in place of any that waits so. */
void after_steps(uint64_t steps, event_fn *fire, void *arg);

uint64_t roll(uint64_t sides); /* from 0 to sides - 1 */
bool one_in(uint64_t count);
uint64_t spread(uint64_t least, uint64_t most); /* each doubling is as likely as the next */

/* Memory that lasts until the run ends. */
void *world_alloc(size_t size); /* zeroed */
void *world_copy(const void *data, size_t size);
char *world_strdup(const char *text);
#define NEW(type) ((type *)world_alloc(sizeof(type)))

__attribute__((format(printf, 2, 3))) void world_trace(const char *who, const char *format, ...);
#define trace(...) (world.tracing ? world_trace(__VA_ARGS__) : (void)0)

/* Reports what went wrong, and ends the process. */
__attribute__((format(printf, 1, 2))) _Noreturn void violation(const char *format, ...);
#define require(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

static inline void reach(enum reach what)
{
    world.reached[what]++;
}

#endif
