#include "rm/model/nodes.h"

#include <stdio.h>

#include "rm/base/text.h"
#include "rm/model/edit.h"
#include "rm/model/tasks.h"

/* Sums over all nodes stay far from overflow. */
static const uint64_t max_memory_bytes = UINT64_MAX / MAX_NODES / 2;

static Rm__Node record_of(const struct node *node)
{
    Rm__Node record = RM__NODE__INIT;
    record.vcores = node->capacity.vcores;
    record.memory_bytes = node->capacity.memory_bytes;
    record.incarnation = node->incarnation;
    record.draining = node->draining;
    record.lost = node->lost;
    record.tasks_can_read_key = node->tasks_can_read_key;
    return record;
}

static void write_node(struct model *model, const char *name, const Rm__Node *record)
{
    model_write(model, (struct record_key){RECORD_NODE, .name = name}, record);
}

bool nodes_check_join(struct model *model, const Rm__RegisterRequest *request, struct error *error)
{
    if (!text_check_name("node", request->name, error))
        return false;
    if (request->vcores < 1 || request->vcores > MAX_VCORES)
        return error_set(error, "node.vcores must be from 1 to %d", MAX_VCORES);
    if (request->memory_bytes > max_memory_bytes)
        return error_set(error, "node.memory is more than any machine has");
    if (model->node_count >= MAX_NODES && !model_node(model, request->name))
        return error_set(error, "the limit of %d nodes is reached; see `minirm nodes remove`",
                         MAX_NODES);
    return true;
}

static struct node *record_node(struct model *model, const Rm__RegisterRequest *request)
{
    struct node *node = model_node(model, request->name);
    if (node && !node->lost && node->incarnation == request->incarnation &&
        node->capacity.vcores == request->vcores &&
        node->capacity.memory_bytes == request->memory_bytes &&
        node->tasks_can_read_key == request->tasks_can_read_key)
        return node; /* as after every failover: nothing to store */

    Rm__Node record = RM__NODE__INIT;
    record.vcores = request->vcores;
    record.memory_bytes = request->memory_bytes;
    record.incarnation = request->incarnation;
    record.tasks_can_read_key = request->tasks_can_read_key;
    record.draining = node && node->draining;
    write_node(model, request->name, &record);
    return model_node(model, request->name);
}

static void lose_task(struct model *model, struct task *task, const char *why, uint64_t now_ms)
{
    char reason[MAX_REASON_BYTES];
    snprintf(reason, sizeof reason, "node %s %s", task->node->name, why);
    tasks_lose(model, task, reason, now_ms);
}

/* An agent records a launch before it starts it, and keeps the record until the result is stored.
 * So what the same incarnation does not hold, it never received. Another might have run it. */
static void settle_missing(struct model *model, struct task *task, uint64_t now_ms)
{
    Rm__TaskId id = task_id(task);
    if (task->incarnation == task->node->incarnation)
        model->hooks.launch(task->node->agent, &id);
    else
        lose_task(model, task, "was rebooted, or lost its work directory", now_ms);
}

struct node *nodes_join(struct model *model, const Rm__RegisterRequest *request, void *agent,
                        uint64_t now_ms)
{
    struct node *node = record_node(model, request);
    model_set_agent(model, node, agent, request->problem);

    for (size_t i = 0; i < request->n_held; i++) {
        struct task *task = tasks_find(model, node, request->held[i]);
        if (task)
            task->held = true;
        if (!task || task->job->ended)
            model->hooks.kill(agent, request->held[i]);
    }
    struct task *task, *next;
    LIST_FOREACH_SAFE(task, &node->tasks, on_node, next) {
        if (task->held)
            task->held = false;
        else
            settle_missing(model, task, now_ms);
    }
    return node;
}

void nodes_set_draining(struct model *model, struct node *node, bool draining)
{
    Rm__Node record = record_of(node);
    record.draining = draining;
    if (draining != node->draining)
        write_node(model, node->name, &record);
}

/* Tasks first: if the term ends part-way, the next active still finds the node due. */
static void lose_tasks(struct model *model, struct node *node, const char *why, uint64_t now_ms)
{
    while (!LIST_EMPTY(&node->tasks))
        lose_task(model, LIST_FIRST(&node->tasks), why, now_ms);
}

void nodes_lose(struct model *model, struct node *node, uint64_t now_ms)
{
    lose_tasks(model, node, "was lost", now_ms);
    Rm__Node record = record_of(node);
    record.lost = true;
    write_node(model, node->name, &record);
}

void nodes_remove(struct model *model, struct node *node, uint64_t now_ms)
{
    lose_tasks(model, node, "was removed", now_ms);
    write_node(model, node->name, NULL);
}
