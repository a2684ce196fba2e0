/* The agent's session, tasks, reports and ledger are the product's. Its supervisors (pool.h) and
 * its disk are made up here, and tasks have no output. */
#include "tests/sim/node_seams.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "rm/node/agent.h"
#include "rm/node/cgroup.h"
#include "rm/node/prune.h"
#include "rm/node/reads.h"
#include "rm/node/workdir.h"
#include "tests/sim/cast.h"
#include "tests/sim/oracle.h"

enum {
    DISK_SLOTS = 64
};

/* A supervisor, which here runs one task. */
struct supervisor {
    LIST_ENTRY(supervisor) link;
    int node;
    uint64_t id;
    uint32_t slot;
    struct record record;
    struct event next;
    bool alive, stopping;

    struct process *agent;
    struct pool *pool;
    void *owner;
};

static struct machine {
    struct ledger ledger; /* as the last agent left it */
    uint32_t vcores;
    uint64_t full_until_us;
    LIST_HEAD(, supervisor) supervisors; /* alive */
    uint64_t last_supervisor;
} machines[MOST_NODES];

static struct record disks[MOST_NODES][DISK_SLOTS];

static int this_node(void)
{
    return current->machine - FIRST_NODE;
}

void nodes_begin(void)
{
    for (int node = 0; node < MOST_NODES; node++)
        machines[node] = (struct machine){
            .ledger = {.fd = node, .slot_count = 1, .incarnation = 1},
            .vcores = 1 + (uint32_t)roll(4),
        };
}

void node_main(void)
{
    struct machine *machine = &machines[this_node()];
    struct agent_options options = {.config = &cast.config,
                                    .ledger = &machine->ledger,
                                    .supervisors.node = current->name,
                                    .vcores = machine->vcores};
    struct error error;
    agent_run(&options, &error);
}

/* ---- The disk ------------------------------------------------------------------------------- */

ssize_t disk_read(int fd, void *bytes, size_t size, off_t offset)
{
    memcpy(bytes, (char *)disks[fd] + offset, size);
    return (ssize_t)size;
}

ssize_t disk_write(int fd, const void *bytes, size_t size, off_t offset)
{
    uint32_t slot = (uint32_t)(offset / size), *count = &machines[fd].ledger.slot_count;
    require(slot < DISK_SLOTS, "the ledger of node%d grows without end", fd + 1);
    if (!process_may_act()) {
        errno = EIO;
        return -1;
    }
    *count = MAX(*count, slot + 1);
    memcpy(&disks[fd][slot], bytes, size);
    return (ssize_t)size;
}

bool workdir_has_room(struct error *error)
{
    return world.now_us >= machines[this_node()].full_until_us || error_set(error, "disk full");
}

void node_fill_disk(int node, uint64_t for_us)
{
    machines[node].full_until_us = world.now_us + for_us;
}

const char *nodes_unrest(void)
{
    for (int node = 0; node < cast.node_count; node++)
        for (uint32_t slot = 1; slot < machines[node].ledger.slot_count; slot++)
            if (disks[node][slot].state != RECORD_FREE)
                return "an agent still holds a task";
    return NULL;
}

/* ---- Supervisors ---------------------------------------------------------------------------- */

static Rm__TaskId id_of(const struct supervisor *supervisor, const char *news)
{
    Rm__TaskId id = RM__TASK_ID__INIT;
    id.job = supervisor->record.key.job;
    id.index = supervisor->record.key.index;
    id.launch = supervisor->record.key.launch;
    trace(machine_names[FIRST_NODE + supervisor->node], "task %" PRIu64 ".%u, launch %u, %s",
          id.job, id.index, id.launch, news);
    return id;
}

static void tell_agent(void *arg)
{
    const struct supervisor *supervisor = arg;
    supervisor->pool->on_event(supervisor->owner, supervisor->record.state == RECORD_ENDED
                                                      ? SUPERVISOR_DONE
                                                      : SUPERVISOR_GONE);
}

static void leave(struct supervisor *supervisor)
{
    supervisor->alive = false;
    event_cancel(&supervisor->next);
    LIST_REMOVE(supervisor, link);
    process_post(supervisor->agent, tell_agent, supervisor);
}

static void end_task(void *arg)
{
    struct supervisor *supervisor = arg;
    if (supervisor->stopping) {
        record_end(&supervisor->record, RM__RESULT__OUTCOME__STOPPED, 143, "stopped");
    } else {
        int exit_code = one_in(5);
        Rm__TaskId id = id_of(supervisor, exit_code ? "fails" : "succeeds");
        oracle_on_task_exit(&id, exit_code);
        record_end(&supervisor->record, RM__RESULT__OUTCOME__EXITED, exit_code, "exited");
    }
    record_write(supervisor->node, supervisor->slot, &supervisor->record);
    leave(supervisor);
}

static void start_task(void *arg)
{
    struct supervisor *supervisor = arg;
    supervisor->record.state = RECORD_STARTED;
    record_write(supervisor->node, supervisor->slot, &supervisor->record);
    Rm__TaskId id = id_of(supervisor, "starts");
    oracle_on_task_start(&id);
    supervisor->next.fire = end_task;
    event_set(&supervisor->next, world.now_us + (supervisor->stopping ? 0 : spread(200, MS(400))));
}

static void own(struct supervisor *supervisor, struct pool *pool, void *owner)
{
    supervisor->agent = current;
    supervisor->pool = pool;
    supervisor->owner = owner;
}

struct supervisor *pool_take(struct pool *pool, void *owner, struct error *error)
{
    (void)error;
    struct supervisor *supervisor = NEW(struct supervisor);
    supervisor->node = this_node();
    supervisor->id = ++machines[supervisor->node].last_supervisor;
    own(supervisor, pool, owner);
    return supervisor;
}

bool pool_adopt(struct pool *pool, uint64_t id, void *owner, struct supervisor **supervisor,
                struct error *error)
{
    (void)error;
    LIST_FOREACH(*supervisor, &machines[this_node()].supervisors, link) {
        if ((*supervisor)->id == id) {
            own(*supervisor, pool, owner);
            reach(REACH_TASK_ADOPTED);
            break;
        }
    }
    return true;
}

uint64_t supervisor_id(const struct supervisor *supervisor)
{
    return supervisor->id;
}

void supervisor_launch(struct supervisor *supervisor, uint32_t slot, uint32_t attempt,
                       const Rm__JobSpec *spec, struct lease lease)
{
    (void)attempt, (void)spec, (void)lease;
    if (!process_may_act())
        return;
    supervisor->slot = slot;
    record_read(supervisor->node, slot, &supervisor->record);
    supervisor->alive = true;
    LIST_INSERT_HEAD(&machines[supervisor->node].supervisors, supervisor, link);
    supervisor->next = (struct event){.fire = start_task, .arg = supervisor};
    event_set(&supervisor->next, world.now_us + spread(50, MS(2)));
}

void supervisor_order(struct supervisor *supervisor, struct order order)
{
    if (order.kind != ORDER_STOP || !process_may_act() || !supervisor->alive)
        return;
    Rm__TaskId id = id_of(supervisor, "is told to stop");
    oracle_on_task_stop(&id);
    supervisor->stopping = true;
    event_set_by(&supervisor->next, world.now_us + spread(100, MS(50)));
}

void node_kill_supervisor(int node)
{
    if (LIST_EMPTY(&machines[node].supervisors))
        return;
    oracle_excuse_node(node);
    leave(LIST_FIRST(&machines[node].supervisors));
}

/* Records are not synced, so any of them may be gone. */
void node_reboot(int node)
{
    struct machine *machine = &machines[node];
    oracle_excuse_node(node);
    while (!LIST_EMPTY(&machine->supervisors))
        leave(LIST_FIRST(&machine->supervisors));
    machine->ledger.incarnation++;
    for (uint32_t slot = 1; slot < machine->ledger.slot_count; slot++)
        if (one_in(2))
            disks[node][slot].state = RECORD_FREE;
}

void pool_open(struct pool *pool, uv_loop_t *loop, const struct supervisor_options *options,
               supervisor_fn *on_event)
{
    *pool = (struct pool){.loop = loop, .options = *options, .on_event = on_event};
}

/* ---- What there is no need of here ---------------------------------------------------------- */

/* clang-format off */
#pragma GCC diagnostic ignored "-Wunused-parameter"
bool pool_warm(struct pool *pool) { return true; }
void pool_give_back(struct supervisor *supervisor) {}
void pool_close(struct pool *pool) {}
void cgroup_remove(const char *delegated, const struct task_key *key) {}
struct path scratch_path(const struct task_key *key) { return (struct path){0}; }
uint64_t workdir_output_bytes(const struct task_key *key, enum stream stream) { return 0; }
void workdir_remove(uv_loop_t *loop, struct path path) {}
void workdir_sweep(uv_loop_t *loop, const char *directory, bool (*keep)(void *arg, uint64_t id),
                   void *arg) {}
void reads_open(struct reads *reads, uv_loop_t *loop, struct session *session) {}
void reads_close(struct reads *reads) {}
void reads_add(struct reads *reads, const Rm__Read *order) {}
void reads_wake(struct reads *reads, const struct task *task) {}
void reads_flush(struct reads *reads) {}
void reads_reset(struct reads *reads) {}
void prune_open(struct prune *prune, uv_loop_t *loop, struct session *session) {}
void prune_close(struct prune *prune) {}
void prune_note_dropped(struct prune *prune, uint64_t jobs_dropped) {}
void prune_earlier_stores(struct prune *prune) {}
void prune_reset(struct prune *prune) {}
/* clang-format on */
