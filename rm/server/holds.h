/* Calls that the RM holds until something happens, or a time has passed. */
#ifndef RM_SERVER_HOLDS_H
#define RM_SERVER_HOLDS_H

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

enum {
    MAX_HOLD_MS = 30 * 1000
};

/* What a hold waits for: a change to the job with this id, or one of these. */
#define TOPIC_NONE 0
#define TOPIC_ELECTION UINT64_MAX

/* Embed it in the call's state, zeroed, and set the first two fields. */
struct hold {
    /* The hold has stopped: answer the call, or start it again. With `last`, this RM's role has
     * changed or it is stopping, and the call must be answered. */
    void (*resume)(struct hold *hold, bool last);
    size_t bytes; /* that the call keeps in memory */

    uint64_t topic;
    uint64_t deadline_ms;
    uint64_t serial;
    RB_ENTRY(hold) by_topic;
    RB_ENTRY(hold) by_deadline;
    TAILQ_ENTRY(hold) link;
    enum {
        HOLD_STOPPED,
        HOLD_WAITING,
        HOLD_DUE
    } state;
};

struct holds {
    RB_HEAD(hold_topics, hold) by_topic;
    RB_HEAD(hold_deadlines, hold) by_deadline;
    TAILQ_HEAD(, hold) due;
    uv_timer_t timer;
    uint64_t last_serial;
    size_t bytes;
};

void holds_init(struct holds *holds, uv_loop_t *loop);
void holds_close(struct holds *holds);

/* The time on the loop's clock at which a hold of this length, or of MAX_HOLD_MS, ends. */
uint64_t holds_deadline(const struct holds *holds, uint64_t hold_ms);
bool holds_passed(const struct holds *holds, uint64_t deadline_ms);

void hold_start(struct holds *holds, struct hold *hold, uint64_t topic, uint64_t deadline_ms);
void hold_stop(struct holds *holds, struct hold *hold);

/* Marks the topic's holds as due. It calls nothing, so it is safe inside a change. */
void holds_wake(struct holds *holds, uint64_t topic);
/* For a few milliseconds at most. Returns true if it left some for a later turn of the loop. */
bool holds_resume_due(struct holds *holds);
/* Resumes every hold for the last time. */
void holds_end(struct holds *holds);

#endif
