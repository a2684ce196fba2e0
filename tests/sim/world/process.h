/* Processes: each is one libuv loop (loop.c), and takes a turn when it has something to do.
 *
 * A daemon's own main function runs, and calls uv_run() as ever. That call runs the whole world
 * from there, so every daemon's frames stay on the one stack and no threads are needed. A process
 * that dies just gets no more turns. When the run is over the calls return, last first, and each
 * daemon shuts down unseen, which frees its memory.
 */
#ifndef SIM_PROCESS_H
#define SIM_PROCESS_H

#include <bsd/sys/queue.h>
#include <uv.h>

#include "tests/sim/world/network.h"

enum {
    MAX_HANDLES = 64
};

struct process {
    const char *name;
    int machine;
    void (*main)(void); /* NULL once it has called uv_run() */

    bool dead;
    bool signalled; /* so it may exit */
    uint64_t paused_until_us;
    bool frozen;          /* the pause holds all its threads, not only the loop */
    unsigned fuse;        /* `blow` strikes just before its nth effect from now; 0: never */
    event_fn *blow;       /* is given the process */
    int64_t wall_skew_us; /* of its wall clock */

    STAILQ_HEAD(, letter) inbox;
    struct event turn;
    uint64_t turns;
    uv_loop_t default_loop;
    uv_handle_t *handles[MAX_HANDLES]; /* open, oldest first */
    size_t handle_count;
    bool stopped; /* by uv_stop() */
};

/* Whose code is running; NULL between turns. */
extern struct process *current;

/* `main` starts in an event of its own. */
struct process *process_spawn(const char *name, int machine, void (*main)(void));
/* Runs `main` now. It may wait with UV_RUN_ONCE, which runs the world until it has had a turn. */
void process_run(const char *name, int machine, void (*main)(void));

/* Has `deliver` run in the process's next turn, as input would. */
void process_post(struct process *process, event_fn *deliver, void *arg);

void process_kill(struct process *process);
void process_terminate(struct process *process); /* SIGTERM */
void process_pause(struct process *process, uint64_t for_us, bool frozen);
bool process_is_frozen(const struct process *process);

/* Ask before each effect that others could see: a message, or a write to disk. */
bool process_may_act(void);

/* From loop.c. */
void loop_turn(struct process *process);             /* all but the input */
uint64_t loop_due_us(const struct process *process); /* UINT64_MAX: never */
bool loop_signal(struct process *process);           /* whether anything handles SIGTERM */

#endif
