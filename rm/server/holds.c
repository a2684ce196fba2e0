#include "rm/server/holds.h"

#include <sys/param.h>

#include "rm/base/alloc.h"

enum {
    SLICE_NS = 5 * 1000 * 1000
};

/* Ties go to the hold that started first. */
static int order(uint64_t a, uint64_t b, const struct hold *first, const struct hold *second)
{
    if (a == b) {
        a = first->serial;
        b = second->serial;
    }
    return (a > b) - (a < b);
}

/* A search key has no serial, and so sorts before all of its topic. */
static int by_topic(const struct hold *a, const struct hold *b)
{
    return order(a->topic, b->topic, a, b);
}

static int by_deadline(const struct hold *a, const struct hold *b)
{
    return order(a->deadline_ms, b->deadline_ms, a, b);
}

RB_GENERATE_INTERNAL(hold_topics, hold, by_topic, by_topic, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(hold_deadlines, hold, by_deadline, by_deadline, __attribute__((unused)) static)

static void on_timer(uv_timer_t *timer);

static void arm(struct holds *holds)
{
    struct hold *first = RB_MIN(hold_deadlines, &holds->by_deadline);
    uint64_t now = uv_now(holds->timer.loop);
    if (!TAILQ_EMPTY(&holds->due))
        uv_timer_start(&holds->timer, on_timer, 1, 0);
    else if (first)
        uv_timer_start(&holds->timer, on_timer, MAX(first->deadline_ms, now + 1) - now, 0);
}

static void make_due(struct holds *holds, struct hold *hold)
{
    RB_REMOVE(hold_topics, &holds->by_topic, hold);
    RB_REMOVE(hold_deadlines, &holds->by_deadline, hold);
    /* Agents' polls and news of the election cost little, and do not wait behind jobs' watchers. */
    if (hold->topic == TOPIC_NONE || hold->topic == TOPIC_ELECTION)
        TAILQ_INSERT_HEAD(&holds->due, hold, link);
    else
        TAILQ_INSERT_TAIL(&holds->due, hold, link);
    hold->state = HOLD_DUE;
}

static void resume_first(struct holds *holds, bool last)
{
    struct hold *hold = TAILQ_FIRST(&holds->due);
    hold_stop(holds, hold);
    hold->resume(hold, last);
}

static void on_timer(uv_timer_t *timer)
{
    struct holds *holds = CONTAINER_OF(timer, struct holds, timer);
    struct hold *hold;
    while ((hold = RB_MIN(hold_deadlines, &holds->by_deadline)) &&
           holds_passed(holds, hold->deadline_ms))
        make_due(holds, hold);
    holds_resume_due(holds);
    arm(holds);
}

void holds_init(struct holds *holds, uv_loop_t *loop)
{
    *holds = (struct holds){0};
    TAILQ_INIT(&holds->due);
    uv_timer_init(loop, &holds->timer);
}

void holds_close(struct holds *holds)
{
    holds_end(holds);
    uv_close((uv_handle_t *)&holds->timer, NULL);
}

uint64_t holds_deadline(const struct holds *holds, uint64_t hold_ms)
{
    return uv_now(holds->timer.loop) + MIN(hold_ms, MAX_HOLD_MS);
}

bool holds_passed(const struct holds *holds, uint64_t deadline_ms)
{
    return uv_now(holds->timer.loop) >= deadline_ms;
}

void hold_start(struct holds *holds, struct hold *hold, uint64_t topic, uint64_t deadline_ms)
{
    hold->topic = topic;
    hold->deadline_ms = deadline_ms;
    hold->serial = ++holds->last_serial;
    hold->state = HOLD_WAITING;
    holds->bytes += hold->bytes;
    RB_INSERT(hold_topics, &holds->by_topic, hold);
    RB_INSERT(hold_deadlines, &holds->by_deadline, hold);
    if (hold == RB_MIN(hold_deadlines, &holds->by_deadline))
        arm(holds);
}

void hold_stop(struct holds *holds, struct hold *hold)
{
    if (hold->state == HOLD_WAITING)
        make_due(holds, hold);
    if (hold->state == HOLD_DUE) {
        TAILQ_REMOVE(&holds->due, hold, link);
        holds->bytes -= hold->bytes;
    }
    hold->state = HOLD_STOPPED;
}

void holds_wake(struct holds *holds, uint64_t topic)
{
    struct hold key = {.topic = topic}, *hold;
    while ((hold = RB_NFIND(hold_topics, &holds->by_topic, &key)) && hold->topic == topic)
        make_due(holds, hold);
}

bool holds_resume_due(struct holds *holds)
{
    uint64_t until_ns = uv_hrtime() + SLICE_NS;
    while (!TAILQ_EMPTY(&holds->due)) {
        if (uv_hrtime() >= until_ns) {
            arm(holds);
            return true;
        }
        resume_first(holds, false);
    }
    return false;
}

void holds_end(struct holds *holds)
{
    while (!RB_EMPTY(&holds->by_deadline))
        make_due(holds, RB_ROOT(&holds->by_deadline));
    while (!TAILQ_EMPTY(&holds->due))
        resume_first(holds, true);
}
