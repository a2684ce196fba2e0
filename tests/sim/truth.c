#include "tests/sim/truth.h"

#include <inttypes.h>
#include <string.h>

#include "rm/model/records.h"
#include "statestore/batch.h"

struct truth truth;

void truth_begin(void)
{
    memset(&truth, 0, offsetof(struct truth, entries));
}

struct true_job *truth_job(uint64_t id)
{
    require(id < MOST_JOBS, "there is a job %" PRIu64 ", though nobody submitted so many", id);
    return &truth.jobs[id];
}

struct true_task *truth_task(uint64_t job, uint32_t index)
{
    require(index < MOST_TASKS, "job %" PRIu64 " has no task %u", job, index);
    return &truth_job(job)->tasks[index];
}

int node_number(const char *name)
{
    int node = 0;
    while (strcmp(machine_names[FIRST_NODE + node], name) != 0)
        node++;
    return node;
}

/* ---- Records -------------------------------------------------------------------------------- */

static void note_job(uint64_t id, const Rm__Job *record)
{
    struct true_job *job = truth_job(id);
    require(!job->stored_step, "promise 1: job %" PRIu64 " is stored twice over", id);
    for (uint64_t other = 1; other < MOST_JOBS; other++)
        require(!truth.jobs[other].key || strcmp(truth.jobs[other].key, record->key) != 0,
                "promise 3: key %s made jobs %" PRIu64 " and %" PRIu64, record->key, other, id);
    job->key = world_strdup(record->key);
    job->retries = record->spec->retries;
    job->stored_step = world.step;
    reach(REACH_JOB);
}

static void note_end(uint64_t id, const Rm__JobEnd *record)
{
    struct true_job *job = truth_job(id);
    require(!job->ended_step, "promise 1: job %" PRIu64 " ends twice", id);
    job->end_state = record->state;
    job->ended_step = world.step;
}

static void note_task(uint64_t job, uint32_t index, const Rm__Task *record)
{
    struct true_task *task = truth_task(job, index);
    const Rm__Placement *placement = record->placement;
    require(placement->launch >= task->launch && placement->launch < MOST_LAUNCHES,
            "promise 3: task %" PRIu64 ".%u goes from launch %u to %u", job, index, task->launch,
            placement->launch);
    task->state = record->state;
    task->launch = placement->launch;
    oracle_on_task_record(job, index, record);
}

static void note_record(const struct zkha_change *change)
{
    struct record_key key;
    struct record_buffer buffer;
    require(record_decode_key(change->key, &key, &buffer), "a key cannot be decoded");
    if (key.kind == RECORD_JOB && !change->value.data) {
        truth_job(key.id)->dropped = true;
        reach(REACH_JOB_DROPPED);
    }
    void *record = key.kind == RECORD_FAILOVER ? NULL : record_unpack(key.kind, change->value);
    if (!record)
        return;
    if (key.kind == RECORD_COUNTERS)
        truth.last_job_id = ((Rm__Counters *)record)->last_job_id;
    else if (key.kind == RECORD_JOB)
        note_job(key.id, record);
    else if (key.kind == RECORD_END)
        note_end(key.id, record);
    else if (key.kind == RECORD_TASK)
        note_task(key.id, (uint32_t)key.number, record);
    else if (key.kind == RECORD_NODE && ((Rm__Node *)record)->lost)
        oracle_on_node_lost(node_number(key.name));
    record_free(record);
}

/* ---- Batches -------------------------------------------------------------------------------- */

static bool same_bytes(struct zkha_bytes a, struct zkha_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static struct zkha_bytes keep(struct zkha_bytes bytes)
{
    return (struct zkha_bytes){world_copy(bytes.data, bytes.size), bytes.size};
}

/* Returns false if it only puts again what is there, as compaction does. */
static bool apply(const struct zkha_change *change, uint64_t batch)
{
    struct true_entry *entry = truth.entries, *end = entry + truth.entry_count;
    while (entry < end && !same_bytes(entry->key, change->key))
        entry++;
    if (!change->value.data) {
        if (entry < end)
            *entry = truth.entries[--truth.entry_count];
        return true;
    }
    entry->batch = batch;
    if (entry < end && same_bytes(entry->value, change->value))
        return false;
    truth.entry_count += entry == end;
    require(truth.entry_count < MOST_KEYS, "the store grows without end");
    entry->key = keep(change->key);
    entry->value = keep(change->value);
    return true;
}

void truth_add_batch(struct zkha_bytes bytes)
{
    struct batch batch;
    const char *flaw = batch_decode(bytes, &batch);
    require(!flaw, "promise 1: a damaged batch is stored: %s", flaw);
    for (size_t i = 0; i < batch.count; i++)
        if (apply(&batch.changes[i], batch.header.number))
            note_record(&batch.changes[i]);
    truth.next_batch = batch.header.number + 1;
    batch_free(&batch);
    reach(REACH_BATCH);
}

void truth_drop_batches(uint64_t first)
{
    for (size_t i = 0; i < truth.entry_count; i++)
        require(truth.entries[i].batch >= first,
                "promise 1: compaction deleted batch %" PRIu64 ", which held a live key",
                truth.entries[i].batch);
    reach(REACH_COMPACTION);
}
