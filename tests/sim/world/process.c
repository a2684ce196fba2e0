#include "tests/sim/world/process.h"

#include <sys/param.h>

#include "tests/sim/rpc/wire.h"

struct letter {
    STAILQ_ENTRY(letter) link;
    event_fn *deliver;
    void *arg;
};

struct process *current;

/* ---- Turns ---------------------------------------------------------------------------------- */

static void wake_by(struct process *process, uint64_t at_us)
{
    if (!process->dead && at_us != UINT64_MAX)
        event_set_by(&process->turn, MAX(at_us, process->paused_until_us));
}

/* A moment passes first, in which more input can gather. */
static void plan_turn(struct process *process)
{
    uint64_t due_us = STAILQ_EMPTY(&process->inbox) ? loop_due_us(process) : 0;
    if (due_us <= world.now_us)
        due_us = world.now_us + spread(1, 256);
    wake_by(process, due_us);
}

static void take_input(struct process *process)
{
    STAILQ_HEAD(, letter) letters = STAILQ_HEAD_INITIALIZER(letters);
    STAILQ_CONCAT(&letters, &process->inbox);
    struct letter *letter;
    STAILQ_FOREACH(letter, &letters, link)
        letter->deliver(letter->arg);
}

static bool has_exited(const struct process *process)
{
    return process->stopped || process->handle_count == 0;
}

static void take_turn(void *arg)
{
    struct process *process = current = arg;
    process->turns++;
    if (!one_in(16)) /* else the input came just after the loop polled */
        take_input(process);
    loop_turn(process);
    current = NULL;
    if (has_exited(process) && !process->dead) {
        require(process->signalled, "promise 5: %s exited by itself", process->name);
        trace(process->name, "exits");
        process_kill(process);
    }
    plan_turn(process);
}

void process_post(struct process *process, event_fn *deliver, void *arg)
{
    struct letter *letter = NEW(struct letter);
    letter->deliver = deliver;
    letter->arg = arg;
    STAILQ_INSERT_TAIL(&process->inbox, letter, link);
    plan_turn(process);
}

/* ---- Running -------------------------------------------------------------------------------- */

static void run_alone(struct process *process)
{
    while (!has_exited(process)) {
        uint64_t due_us = loop_due_us(process);
        require(due_us != UINT64_MAX, "%s never finishes shutting down", process->name);
        world.now_us = MAX(world.now_us, due_us);
        loop_turn(process);
    }
}

int uv_run(uv_loop_t *loop, uv_run_mode mode)
{
    (void)loop;
    struct process *self = current;
    if (mode == UV_RUN_DEFAULT && !self->main) {
        self->stopped = false;
        run_alone(self);
        return 0;
    }
    self->main = NULL;
    plan_turn(self);
    current = NULL;
    for (uint64_t turns = self->turns; mode == UV_RUN_ONCE ? self->turns == turns : !world.over;)
        world_step();
    current = self;
    if (mode == UV_RUN_DEFAULT) {
        self->dead = true;
        if (!self->stopped && (loop_signal(self) || self->signalled))
            run_alone(self);
    }
    return 0;
}

static void start(void *arg)
{
    current = arg;
    trace(current->name, "starts");
    current->main();
    current = NULL;
}

static struct process *process_new(const char *name, int machine)
{
    struct process *process = NEW(struct process);
    process->name = name;
    process->machine = machine;
    process->turn = (struct event){.fire = take_turn, .arg = process};
    process->wall_skew_us = (int64_t)roll(MS(7200 * 1000));
    STAILQ_INIT(&process->inbox);
    return process;
}

struct process *process_spawn(const char *name, int machine, void (*main)(void))
{
    struct process *process = process_new(name, machine);
    process->main = main;
    after(0, start, process);
    return process;
}

void process_run(const char *name, int machine, void (*main)(void))
{
    struct process *process = current = process_new(name, machine);
    main();
    current = NULL;
    process_kill(process);
}

/* ---- Harm ----------------------------------------------------------------------------------- */

void process_kill(struct process *process)
{
    struct process *running = current;
    process->dead = true;
    event_cancel(&process->turn);
    current = NULL; /* its kernel closes its sockets */
    wire_sever(process);
    current = running;
}

static void take_signal(void *process)
{
    ((struct process *)process)->signalled |= loop_signal(process);
}

void process_terminate(struct process *process)
{
    process_post(process, take_signal, process);
}

void process_pause(struct process *process, uint64_t for_us, bool frozen)
{
    process->frozen = frozen;
    process->paused_until_us = MAX(process->paused_until_us, world.now_us + for_us);
    event_cancel(&process->turn);
    wake_by(process, process->paused_until_us + 1);
}

bool process_is_frozen(const struct process *process)
{
    return process->frozen && world.now_us < process->paused_until_us;
}

bool process_may_act(void)
{
    if (current && !current->dead && current->fuse && --current->fuse == 0)
        current->blow(current);
    return !current || !current->dead;
}
