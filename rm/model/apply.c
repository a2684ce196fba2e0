/* model_apply(): a record's new value, or its absence, becomes part of the model. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/model/filing.h"
#include "rm/model/spec.h"

enum {
    AFTER_RECORD_BYTES = 32
};

static void charge_running(struct model *model, struct job *job, int sign)
{
    struct task *task;
    RB_FOREACH(task, task_tree, &job->running)
        task_charge(model, task, sign);
}

static void forget_spec(struct model *model, struct job *job)
{
    if (job->queue && RB_FIND(key_tree, &model->keys, job) == job)
        RB_REMOVE(key_tree, &model->keys, job);
    free(job->name);
    free(job->only.data);
    job->name = NULL;
    job->only = (ProtobufCBinaryData){0};
    job->queue = NULL;
    job->needs = (struct resources){0};
    job->task_count = job->index_limit = job->first_pending = 0;
}

static void learn_spec(struct model *model, struct job *job, const Rm__Job *record)
{
    const Rm__JobSpec *spec = record->spec;
    job->name = xmalloc(strlen(spec->name) + strlen(record->key) + strlen(record->user) + 3);
    char *key = stpcpy(job->name, spec->name) + 1;
    char *user = stpcpy(key, record->key) + 1;
    stpcpy(user, record->user);
    job->key = key;
    job->user = user;
    job->by_token = record->by_token;
    job->submitted_ms = record->submitted_ms;
    job->queue = queue_obtain(model, spec->queue);
    job->needs = (struct resources){spec->vcores, spec->memory_bytes};
    job->priority = spec->priority;
    job->retries = MIN(spec->retries, MAX_JOB_RETRIES);
    job->command_hash = spec_command_hash(spec);
    job->stored_bytes = rm__job__get_packed_size(record) + spec->n_after * AFTER_RECORD_BYTES;
    job->index_limit = spec->tasks;
    job->task_count = spec_task_count(spec);
    if (spec->only.len > 0)
        job->only = (ProtobufCBinaryData){spec->only.len, xmemdup(spec->only.data, spec->only.len)};

    /* While a copy of the map is reloaded, a dropped job may still hold the key of a newer one. */
    struct job *holder = RB_INSERT(key_tree, &model->keys, job);
    if (holder) {
        RB_REMOVE(key_tree, &model->keys, holder);
        RB_INSERT(key_tree, &model->keys, job);
    }
}

static void apply_spec(struct model *model, struct job *job, const Rm__Job *record)
{
    job_unlist(model, job);
    charge_running(model, job, -1);
    forget_spec(model, job);
    if (record)
        learn_spec(model, job, record);
    charge_running(model, job, +1);
}

static void apply_end(struct model *model, struct job *job, const Rm__JobEnd *record)
{
    job_unlist(model, job);
    job->ended = record != NULL;
    job->end_state = record ? record->state : 0;
    job->end_order = record ? record->order : 0;
    job->finished_ms = record ? record->finished_ms : 0;
}

static void stop_running(struct model *model, struct task *task)
{
    RB_REMOVE(task_tree, &task->job->running, task);
    LIST_REMOVE(task, on_node);
    task->node->task_count--;
    task_charge(model, task, -1);
    free(task);
}

static void start_running(struct model *model, struct job *job, uint32_t index,
                          const Rm__Task *record)
{
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){.job = job,
                          .node = node_obtain(model, record->placement->node),
                          .incarnation = record->incarnation,
                          .index = index,
                          .attempt = record->placement->attempt,
                          .launch = record->placement->launch};
    RB_INSERT(task_tree, &job->running, task);
    LIST_INSERT_HEAD(&task->node->tasks, task, on_node);
    task->node->task_count++;
    task_charge(model, task, +1);
}

static void set_mark(struct job *job, uint32_t index, uint8_t mark)
{
    if (index >= job->mark_count) {
        if (!mark)
            return;
        uint32_t count = MAX(index + 1, 2 * job->mark_count);
        job->marks = xreallocarray(job->marks, count, 1);
        memset(job->marks + job->mark_count, 0, count - job->mark_count);
        job->mark_count = count;
    }
    if (job->marks[index])
        job->recorded[job->marks[index] - 1]--;
    if (mark)
        job->recorded[mark - 1]++;
    job->marks[index] = mark;
}

static void apply_task(struct model *model, struct job *job, uint64_t index, const Rm__Task *record)
{
    if (index >= MAX_JOB_TASKS)
        return;
    struct task *running = job_running_task(job, index);
    if (running)
        stop_running(model, running);
    set_mark(job, index, record ? 1 + record->state : 0);
    if (!record || record->state == RM__STATE__PENDING)
        job->first_pending = MIN(job->first_pending, index);
    else if (record->state == RM__STATE__RUNNING)
        start_running(model, job, index, record);
}

static void apply_after(struct model *model, struct job *job, uint64_t awaited_id, bool present)
{
    struct after *after;
    LIST_FOREACH(after, &job->awaits, of_waiter)
        if (after->awaited->id == awaited_id)
            break;
    if (present == (after != NULL) || awaited_id == job->id)
        return;

    struct job *awaited = job_obtain(model, awaited_id);
    job_lift(model, awaited);
    if (present) {
        after = xmalloc(sizeof *after);
        *after = (struct after){.waiter = job, .awaited = awaited};
        LIST_INSERT_HEAD(&job->awaits, after, of_waiter);
        LIST_INSERT_HEAD(&awaited->waiters, after, of_awaited);
    } else {
        LIST_REMOVE(after, of_waiter);
        LIST_REMOVE(after, of_awaited);
        free(after);
    }
    job_file(model, awaited);
}

static void apply_unfit(struct job *job, const char *node, bool present)
{
    struct unfit *unfit = RB_FIND(unfit_tree, &job->unfit, &(struct unfit){.node = (char *)node});
    if (present && !unfit) {
        unfit = xmalloc(sizeof *unfit);
        unfit->node = xstrdup(node);
        RB_INSERT(unfit_tree, &job->unfit, unfit);
    } else if (!present && unfit) {
        RB_REMOVE(unfit_tree, &job->unfit, unfit);
        free(unfit->node);
        free(unfit);
    }
}

static void apply_to_job(struct model *model, struct record_key key, const void *record)
{
    struct job *job = job_obtain(model, key.id);
    job_lift(model, job);
    if (key.kind == RECORD_JOB)
        apply_spec(model, job, record);
    else if (key.kind == RECORD_END)
        apply_end(model, job, record);
    else if (key.kind == RECORD_TASK)
        apply_task(model, job, key.number, record);
    else if (key.kind == RECORD_AFTER)
        apply_after(model, job, key.number, record != NULL);
    else
        apply_unfit(job, key.name, record != NULL);
    job->has_options = false;
    job_file(model, job);
    model->hooks.job_changed(model->hooks.arg, key.id);
}

static struct resources usable_capacity(const struct node *node)
{
    return node->lost ? (struct resources){0} : node->capacity;
}

static void peak_add(uint64_t *peak, uint64_t *holders, uint64_t amount)
{
    if (amount > *peak) {
        *peak = amount;
        *holders = 0;
    }
    *holders += amount > 0 && amount == *peak;
}

/* Returns whether nobody is left at the peak. */
static bool peak_remove(uint64_t peak, uint64_t *holders, uint64_t amount)
{
    return amount > 0 && amount == peak && --*holders == 0;
}

static void note_if_largest(struct model *model, const struct node *node)
{
    struct resources usable = usable_capacity(node);
    peak_add(&model->largest.vcores, &model->at_largest.vcores, usable.vcores);
    peak_add(&model->largest.memory_bytes, &model->at_largest.memory_bytes, usable.memory_bytes);
}

/* Thousands of nodes can be lost at once, so only the last of the largest costs a search. */
static void update_capacity(struct model *model, struct node *node, struct resources before)
{
    struct resources now = usable_capacity(node);
    model->capacity.vcores += now.vcores - before.vcores;
    model->capacity.memory_bytes += now.memory_bytes - before.memory_bytes;
    note_if_largest(model, node);
    struct resources *holders = &model->at_largest;
    if (!peak_remove(model->largest.vcores, &holders->vcores, before.vcores) &&
        !peak_remove(model->largest.memory_bytes, &holders->memory_bytes, before.memory_bytes))
        return;
    model->largest = model->at_largest = (struct resources){0};
    RB_FOREACH(node, node_tree, &model->nodes)
        note_if_largest(model, node);
}

static void apply_node(struct model *model, const char *name, const Rm__Node *record)
{
    static const Rm__Node none = RM__NODE__INIT;
    struct node *node = node_obtain(model, name);
    struct resources before = usable_capacity(node);
    node_lift(model, node);
    if (node->recorded && !node->lost)
        RB_REMOVE(size_tree, &model->sizes, node);
    model->node_count += (record != NULL) - node->recorded;
    node->recorded = record != NULL;
    if (!record)
        record = &none;
    node->capacity = (struct resources){record->vcores, record->memory_bytes};
    node->incarnation = record->incarnation;
    node->draining = record->draining;
    node->lost = record->lost;
    node->tasks_can_read_key = record->tasks_can_read_key;
    if (node->recorded && !node->lost)
        RB_INSERT(size_tree, &model->sizes, node);
    update_capacity(model, node, before);
    node_file(model, node);
    model_unpark(model);
}

/* Takes the record over. */
static void apply_entry(struct entry_tree *tree, uint32_t *count, struct record_key key,
                        void *record)
{
    struct entry *entry =
        RB_FIND(entry_tree, tree, &((struct entry){.id = key.id, .name = (char *)key.name}));
    if (entry) {
        RB_REMOVE(entry_tree, tree, entry);
        record_free(entry->record);
        free(entry->name);
        free(entry);
        --*count;
    }
    if (record) {
        entry = xmalloc(sizeof *entry);
        *entry = (struct entry){.id = key.id, .name = xstrdup(key.name), .record = record};
        RB_INSERT(entry_tree, tree, entry);
        ++*count;
    }
}

static void apply_counters(struct model *model, const Rm__Counters *record)
{
    model->counters = record ? *record : (Rm__Counters)RM__COUNTERS__INIT;
    model->counters.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&rm__counters__descriptor);
}

void model_apply_record(struct model *model, struct record_key key, void *record)
{
    switch (key.kind) {
    case RECORD_TOKEN:
        apply_entry(&model->tokens, &model->token_count, key, record);
        return;
    case RECORD_FAILOVER:
        apply_entry(&model->failovers, &model->failover_count, key, record);
        return;
    case RECORD_COUNTERS:
        apply_counters(model, record);
        break;
    case RECORD_NODE:
        apply_node(model, key.name, record);
        break;
    default:
        apply_to_job(model, key, record);
    }
    record_free(record);
}

void model_apply(void *model, const struct zkha_change *change)
{
    struct record_buffer buffer;
    struct record_key key;
    if (!record_decode_key(change->key, &key, &buffer)) {
        log_warning("ignoring a stored record with an unknown key; see `minirm ha dump`");
        return;
    }
    void *record = record_unpack(key.kind, change->value);
    if (change->value.data && !record)
        log_warning("ignoring a malformed '%c' record; see `minirm ha dump`", key.kind);
    model_apply_record(model, key, record);
}
