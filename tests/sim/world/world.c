#include "tests/sim/world/world.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A run that needs more than any of these is spinning. */
enum {
    MAX_STEPS = 1000 * 1000,
    MAX_EVENTS = 16 * 1024,
    MEMORY_BYTES = 128 << 20,
};

struct world world;

static struct {
    struct event *heap[1 + MAX_EVENTS];
    size_t count;
    uint64_t last_order;
    struct event counted; /* its `order` is the step at which it fires */
    uint64_t random;
    size_t used_bytes;
} state;

void world_begin(uint64_t seed)
{
    world = (struct world){.seed = seed, .tracing = world.tracing};
    state.count = state.used_bytes = 0;
    state.counted.fire = NULL;
    state.random = seed;
    state.random = roll(UINT64_MAX); /* so that no seed's draws are another's, shifted */
}

/* ---- Events --------------------------------------------------------------------------------- */

static bool precedes(const struct event *a, const struct event *b)
{
    return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static void put(struct event *event, size_t place)
{
    state.heap[place] = event;
    event->place = place;
}

static void sift(struct event *event, size_t place)
{
    for (; place > 1 && precedes(event, state.heap[place / 2]); place /= 2)
        put(state.heap[place / 2], place);
    for (size_t child; (child = 2 * place) <= state.count; place = child) {
        child += child < state.count && precedes(state.heap[child + 1], state.heap[child]);
        if (precedes(event, state.heap[child]))
            break;
        put(state.heap[child], place);
    }
    put(event, place);
}

void event_set(struct event *event, uint64_t at_us)
{
    require(state.count < MAX_EVENTS, "the run never comes to rest: too many events wait");
    event->at_us = at_us;
    event->order = ++state.last_order;
    sift(event, event->place ? event->place : ++state.count);
}

void event_set_by(struct event *event, uint64_t at_us)
{
    if (!event->place || at_us < event->at_us)
        event_set(event, at_us);
}

void event_cancel(struct event *event)
{
    if (!event->place)
        return;
    struct event *last = state.heap[state.count--];
    if (last != event)
        sift(last, event->place);
    event->place = 0;
}

void after(uint64_t delay_us, event_fn *fire, void *arg)
{
    struct event *event = NEW(struct event);
    event->fire = fire;
    event->arg = arg;
    event_set(event, world.now_us + delay_us);
}

void after_steps(uint64_t steps, event_fn *fire, void *arg)
{
    state.counted = (struct event){fire, arg, .order = world.step + steps};
}

void world_step(void)
{
    require(++world.step < MAX_STEPS, "the run never comes to rest: too many steps");
    struct event event = state.counted;
    if (event.fire && event.order < world.step) {
        state.counted.fire = NULL;
    } else {
        require(state.count > 0, "nothing is left to happen");
        event = *state.heap[1];
        event_cancel(state.heap[1]);
        world.now_us = MAX(world.now_us, event.at_us);
    }
    event.fire(event.arg);
}

/* ---- Chance --------------------------------------------------------------------------------- */

/* SplitMix64. */
uint64_t roll(uint64_t sides)
{
    uint64_t bits = state.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (uint64_t)((unsigned __int128)(bits ^ bits >> 31) * sides >> 64);
}

bool one_in(uint64_t count)
{
    return roll(count) == 0;
}

uint64_t spread(uint64_t least, uint64_t most)
{
    uint64_t from = least << roll(MAX(1, __builtin_clzll(least) - __builtin_clzll(most)));
    return from + roll(MIN(2 * from, most) - from + 1);
}

/* ---- Memory --------------------------------------------------------------------------------- */

static void *take(size_t size)
{
    static alignas(max_align_t) char memory[MEMORY_BYTES];
    void *taken = memory + state.used_bytes;
    state.used_bytes += roundup(size, alignof(max_align_t));
    require(state.used_bytes <= sizeof memory, "the run never comes to rest: too many messages");
    return taken;
}

void *world_alloc(size_t size)
{
    return memset(take(size), 0, size);
}

void *world_copy(const void *data, size_t size)
{
    return size ? memcpy(take(size), data, size) : take(0);
}

char *world_strdup(const char *text)
{
    return world_copy(text, strlen(text) + 1);
}

/* ---- Telling -------------------------------------------------------------------------------- */

void world_trace(const char *who, const char *format, ...)
{
    printf("%3" PRIu64 ".%06" PRIu64 "  %-9s ", world.now_us / MS(1000), world.now_us % MS(1000),
           who);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void violation(const char *format, ...)
{
    printf("VIOLATION in seed %" PRIu64 " at %.6f s: ", world.seed, (double)world.now_us / 1e6);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
    _exit(1);
}
