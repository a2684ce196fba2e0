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
struct worker {
    LIST_ENTRY(worker) link;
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
    LIST_HEAD(, worker) workers; /* alive */
    uint64_t last_worker;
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

static Rm__TaskId id_of(const struct worker *worker, const char *news)
{
    Rm__TaskId id = RM__TASK_ID__INIT;
    id.job = worker->record.key.job;
    id.index = worker->record.key.index;
    id.launch = worker->record.key.launch;
    trace(machine_names[FIRST_NODE + worker->node], "task %" PRIu64 ".%u, launch %u, %s", id.job,
          id.index, id.launch, news);
    return id;
}

static void tell_agent(void *arg)
{
    const struct worker *worker = arg;
    worker->pool->on_event(worker->owner,
                           worker->record.state == RECORD_ENDED ? WORKER_DONE : WORKER_GONE);
}

static void leave(struct worker *worker)
{
    worker->alive = false;
    event_cancel(&worker->next);
    LIST_REMOVE(worker, link);
    process_post(worker->agent, tell_agent, worker);
}

static void end_task(void *arg)
{
    struct worker *worker = arg;
    if (worker->stopping) {
        record_end(&worker->record, RM__RESULT__OUTCOME__STOPPED, 143, "stopped");
    } else {
        int exit_code = one_in(5);
        Rm__TaskId id = id_of(worker, exit_code ? "fails" : "succeeds");
        oracle_on_task_exit(&id, exit_code);
        record_end(&worker->record, RM__RESULT__OUTCOME__EXITED, exit_code, "exited");
    }
    record_write(worker->node, worker->slot, &worker->record);
    leave(worker);
}

static void start_task(void *arg)
{
    struct worker *worker = arg;
    worker->record.state = RECORD_STARTED;
    record_write(worker->node, worker->slot, &worker->record);
    Rm__TaskId id = id_of(worker, "starts");
    oracle_on_task_start(&id);
    worker->next.fire = end_task;
    event_set(&worker->next, world.now_us + (worker->stopping ? 0 : spread(200, MS(400))));
}

static void own(struct worker *worker, struct pool *pool, void *owner)
{
    worker->agent = current;
    worker->pool = pool;
    worker->owner = owner;
}

struct worker *pool_take(struct pool *pool, void *owner, struct error *error)
{
    (void)error;
    struct worker *worker = NEW(struct worker);
    worker->node = this_node();
    worker->id = ++machines[worker->node].last_worker;
    own(worker, pool, owner);
    return worker;
}

bool pool_adopt(struct pool *pool, uint64_t id, void *owner, struct worker **worker,
                struct error *error)
{
    (void)error;
    LIST_FOREACH(*worker, &machines[this_node()].workers, link) {
        if ((*worker)->id == id) {
            own(*worker, pool, owner);
            reach(REACH_TASK_ADOPTED);
            break;
        }
    }
    return true;
}

uint64_t worker_id(const struct worker *worker)
{
    return worker->id;
}

void worker_launch(struct worker *worker, uint32_t slot, uint32_t attempt, const Rm__JobSpec *spec,
                   struct lease lease)
{
    (void)attempt, (void)spec, (void)lease;
    if (!process_may_act())
        return;
    worker->slot = slot;
    record_read(worker->node, slot, &worker->record);
    worker->alive = true;
    LIST_INSERT_HEAD(&machines[worker->node].workers, worker, link);
    worker->next = (struct event){.fire = start_task, .arg = worker};
    event_set(&worker->next, world.now_us + spread(50, MS(2)));
}

void worker_order(struct worker *worker, struct order order)
{
    if (order.kind != ORDER_STOP || !process_may_act() || !worker->alive)
        return;
    Rm__TaskId id = id_of(worker, "is told to stop");
    oracle_on_task_stop(&id);
    worker->stopping = true;
    event_set_by(&worker->next, world.now_us + spread(100, MS(50)));
}

void node_kill_supervisor(int node)
{
    if (LIST_EMPTY(&machines[node].workers))
        return;
    oracle_excuse_node(node);
    leave(LIST_FIRST(&machines[node].workers));
}

/* Records are not synced, so any of them may be gone. */
void node_reboot(int node)
{
    struct machine *machine = &machines[node];
    oracle_excuse_node(node);
    while (!LIST_EMPTY(&machine->workers))
        leave(LIST_FIRST(&machine->workers));
    machine->ledger.incarnation++;
    for (uint32_t slot = 1; slot < machine->ledger.slot_count; slot++)
        if (one_in(2))
            disks[node][slot].state = RECORD_FREE;
}

void pool_open(struct pool *pool, uv_loop_t *loop, const struct supervisor_options *options,
               worker_fn *on_event)
{
    *pool = (struct pool){.loop = loop, .options = *options, .on_event = on_event};
}

/* ---- What there is no need of here ---------------------------------------------------------- */

/* clang-format off */
#pragma GCC diagnostic ignored "-Wunused-parameter"
bool pool_warm(struct pool *pool) { return true; }
void pool_give_back(struct worker *worker) {}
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
