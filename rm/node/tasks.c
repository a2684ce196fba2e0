#include "rm/node/tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/node/cgroup.h"
#include "rm/node/clock.h"
#include "rm/node/workdir.h"

/* Busy nodes poll thousands of times a second. Supervisors hear of a new lease only when it adds
 * this fraction to the time that they have left. */
enum {
    RENEW_FRACTION = 16,
};

static const UT_icd slot_icd = {.sz = sizeof(uint32_t)};

struct task_key task_key_of(uint64_t store_id, const Rm__TaskId *id)
{
    return (struct task_key){store_id, id->job, id->index, id->launch};
}

Rm__TaskId task_id_of(const struct task *task)
{
    Rm__TaskId id = RM__TASK_ID__INIT;
    id.job = task->record.key.job;
    id.index = task->record.key.index;
    id.launch = task->record.key.launch;
    return id;
}

struct task *tasks_find(const struct tasks *tasks, struct task_key key)
{
    struct task *task;
    HASH_FIND(hh, tasks->by_key, &key, sizeof key, task);
    return task;
}

bool tasks_hold_any_of(const struct tasks *tasks, uint64_t store_id)
{
    for (const struct task *task = tasks->by_key; task; task = task->hh.next)
        if (task->record.key.store_id == store_id)
            return true;
    return false;
}

static struct task *add_task(struct tasks *tasks, const struct record *record)
{
    struct task *task = xcalloc(1, sizeof *task);
    task->tasks = tasks;
    task->record = *record;
    HASH_ADD(hh, tasks->by_key, record.key, sizeof record->key, task);
    return task;
}

static uint32_t take_slot(struct tasks *tasks)
{
    const uint32_t *last = utarray_back(&tasks->free_slots);
    if (!last)
        return tasks->slot_count++;
    uint32_t slot = *last;
    utarray_pop_back(&tasks->free_slots);
    return slot;
}

void task_forget(struct task *task)
{
    struct tasks *tasks = task->tasks;
    if (task->slot) {
        /* If this fails, the next agent reports the result again, which does no harm. */
        record_write(tasks->ledger->fd, task->slot, &(struct record){.state = RECORD_FREE});
        utarray_push_back(&tasks->free_slots, &task->slot);
    }
    HASH_DELETE(hh, tasks->by_key, task);
    free(task);
}

/* Does what the task's supervisor would have done. */
static void give_up(struct task *task, const char *reason)
{
    const struct pool *pool = &task->tasks->pool;
    struct record *record = &task->record;
    log_warning("job %" PRIu64 " task %" PRIu32 " is lost: %s", record->key.job, record->key.index,
                reason);
    record_end(record, RM__RESULT__OUTCOME__LOST, -1, "%s", reason);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        record->output_bytes[stream] = workdir_output_bytes(&record->key, stream);
    workdir_remove(pool->loop, scratch_path(&record->key));
    if (pool->options.cgroup)
        cgroup_remove(pool->options.cgroup, &record->key);
}

/* The task has no supervisor any more, so its record will not change. */
static void settle(struct task *task)
{
    const struct ledger *ledger = task->tasks->ledger;
    struct record *record = &task->record;
    struct record stored;
    if (!record_read(ledger->fd, task->slot, &stored) ||
        memcmp(&stored.key, &record->key, sizeof stored.key) != 0) {
        give_up(task, "its record in the work directory was damaged");
        return;
    }
    *record = stored;
    if (record->state == RECORD_ENDED)
        return;
    if (record->incarnation != ledger->incarnation)
        give_up(task, "its machine was restarted");
    else if (record->state == RECORD_ASSIGNED)
        record_end(record, RM__RESULT__OUTCOME__DECLINED, -1,
                   "a supervisor ended before it had started its task");
    else
        give_up(task, "its supervisor was killed");
}

static void on_supervisor_event(void *owner, enum supervisor_event event)
{
    struct task *task = owner;
    struct tasks *tasks = task->tasks;
    if (event == SUPERVISOR_OUTPUT) {
        tasks->hooks.on_output(tasks->hooks.arg, task);
        return;
    }
    task->supervisor = NULL;
    tasks->leased_count -= task->record.leased;
    settle(task);
    tasks->hooks.on_ended(tasks->hooks.arg, task);
}

/* Finds the task a supervisor, and records that. */
static bool assign(struct task *task, struct error *error)
{
    struct tasks *tasks = task->tasks;
    struct supervisor *supervisor = pool_take(&tasks->pool, task, error);
    if (!supervisor)
        return false;
    uint32_t slot = take_slot(tasks);
    task->record.supervisor = supervisor_id(supervisor);
    if (!record_write(tasks->ledger->fd, slot, &task->record)) {
        error_set(error, "cannot record a task in the work directory: %s", strerror(errno));
        utarray_push_back(&tasks->free_slots, &slot);
        pool_give_back(supervisor);
        return false;
    }
    task->slot = slot;
    task->supervisor = supervisor;
    tasks->leased_count += task->record.leased;
    return true;
}

void tasks_launch(struct tasks *tasks, struct task_key key, uint32_t attempt,
                  const Rm__JobSpec *spec, const char *problem)
{
    if (tasks_find(tasks, key))
        return;
    struct record record = {
        .state = RECORD_ASSIGNED,
        .leased = spec->stop_if_cut_off != 0,
        .key = key,
        .incarnation = tasks->ledger->incarnation,
    };
    struct task *task = add_task(tasks, &record);
    struct error error;
    if (!*problem && assign(task, &error)) {
        supervisor_launch(task->supervisor, task->slot, attempt, spec, tasks->lease);
        return;
    }
    record_end(&task->record, RM__RESULT__OUTCOME__DECLINED, -1, "%s",
               *problem ? problem : error.message);
    tasks->hooks.on_ended(tasks->hooks.arg, task);
}

void tasks_renew(struct tasks *tasks, struct lease lease)
{
    if (lease.term_at_ms <= tasks->lease.term_at_ms)
        return;
    tasks->lease = lease;
    uint64_t now_ms = boot_clock_ms();
    uint64_t told_ms = tasks->renewed_until_ms;
    if (!tasks->leased_count ||
        (told_ms > now_ms && lease.term_at_ms - told_ms < (told_ms - now_ms) / RENEW_FRACTION))
        return;
    tasks->renewed_until_ms = lease.term_at_ms;
    for (const struct task *task = tasks->by_key; task; task = task->hh.next)
        if (task->supervisor && task->record.leased)
            supervisor_order(task->supervisor, (struct order){.kind = ORDER_RENEW, .lease = lease});
}

void task_stop(struct task *task)
{
    if (task->supervisor)
        supervisor_order(task->supervisor, (struct order){.kind = ORDER_STOP});
}

void task_watch(struct task *task, uint64_t bytes)
{
    if (task->supervisor)
        supervisor_order(task->supervisor,
                         (struct order){.kind = ORDER_WATCH, .output_bytes = bytes});
}

static bool inherit(struct tasks *tasks, uint32_t slot, struct error *error)
{
    struct record record;
    if (!record_read(tasks->ledger->fd, slot, &record))
        return error_set(error, "cannot read the ledger: %s", strerror(errno));
    /* A crash of the machine can bring back a freed record beside a later copy. */
    if (record.state == RECORD_FREE || tasks_find(tasks, record.key)) {
        utarray_push_back(&tasks->free_slots, &slot);
        return true;
    }
    struct task *task = add_task(tasks, &record);
    task->slot = slot;
    task->inherited = true;
    if (record.state != RECORD_ENDED && record.incarnation == tasks->ledger->incarnation &&
        !pool_adopt(&tasks->pool, record.supervisor, task, &task->supervisor, error))
        return false;
    if (task->supervisor)
        tasks->leased_count += record.leased;
    else
        settle(task);
    return true;
}

bool tasks_open(struct tasks *tasks, uv_loop_t *loop, struct ledger *ledger,
                const struct supervisor_options *options, struct tasks_hooks hooks,
                struct error *error)
{
    *tasks = (struct tasks){.ledger = ledger, .hooks = hooks, .slot_count = ledger->slot_count};
    utarray_init(&tasks->free_slots, &slot_icd);
    pool_open(&tasks->pool, loop, options, on_supervisor_event);
    for (uint32_t slot = 1; slot < tasks->slot_count; slot++)
        if (!inherit(tasks, slot, error))
            return false;
    if (LIST_EMPTY(&tasks->pool.busy)) { /* as after every crash of the machine */
        workdir_sweep(loop, SUPERVISORS_PATH, NULL, NULL);
        workdir_sweep(loop, SCRATCH_PATH, NULL, NULL);
    }
    pool_warm(&tasks->pool);
    return true;
}

void tasks_close(struct tasks *tasks)
{
    pool_close(&tasks->pool);
    struct task *task = tasks->by_key;
    HASH_CLEAR(hh, tasks->by_key);
    for (struct task *next; task; task = next) {
        next = task->hh.next;
        free(task);
    }
    utarray_done(&tasks->free_slots);
}
