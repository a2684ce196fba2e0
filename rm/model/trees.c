/* The order of each of the model's trees. Trees rather than hash tables: they page in order, and
 * never stop the loop to rehash a million jobs.
 */
#include <string.h>

#include "rm/model/model.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_id(const struct job *a, const struct job *b)
{
    return ORDER(a->id, b->id);
}

static int by_key(const struct job *a, const struct job *b)
{
    int order = strcmp(a->key, b->key);
    if (order == 0)
        order = ORDER(a->by_token, b->by_token);
    return order == 0 && a->by_token ? strcmp(a->user, b->user) : order;
}

static int by_age(const struct job *a, const struct job *b)
{
    int order = a->is_settled ? ORDER(a->end_order, b->end_order) : 0;
    return order ? order : by_id(a, b);
}

static int by_turn(const struct job *a, const struct job *b)
{
    int order = ORDER(b->priority, a->priority);
    return order ? order : by_id(a, b);
}

static int by_index(const struct task *a, const struct task *b)
{
    return ORDER(a->index, b->index);
}

static int by_node(const struct unfit *a, const struct unfit *b)
{
    return strcmp(a->node, b->node);
}

static int by_name(const struct node *a, const struct node *b)
{
    return strcmp(a->name, b->name);
}

static int by_size(const struct node *a, const struct node *b)
{
    int order = ORDER(a->tasks_can_read_key, b->tasks_can_read_key);
    if (order == 0)
        order = ORDER(a->capacity.vcores, b->capacity.vcores);
    if (order == 0)
        order = ORDER(a->capacity.memory_bytes, b->capacity.memory_bytes);
    return order ? order : by_name(a, b);
}

static int by_room(const struct node *a, const struct node *b)
{
    int order = ORDER(node_free(b).vcores, node_free(a).vcores);
    return order ? order : by_name(a, b);
}

static int by_entry(const struct entry *a, const struct entry *b)
{
    int order = ORDER(a->id, b->id);
    return order ? order : strcmp(a->name, b->name);
}

RB_GENERATE(job_tree, job, by_id, by_id)
RB_GENERATE(state_tree, job, by_state, by_id)
RB_GENERATE(key_tree, job, by_key, by_key)
RB_GENERATE(age_tree, job, by_age, by_age)
RB_GENERATE(ready_tree, job, by_turn, by_turn)
RB_GENERATE(task_tree, task, by_index, by_index)
RB_GENERATE(unfit_tree, unfit, by_name, by_node)
RB_GENERATE(node_tree, node, by_name, by_name)
RB_GENERATE(size_tree, node, by_size, by_size)
RB_GENERATE(room_tree, node, by_room, by_room)
RB_GENERATE(entry_tree, entry, link, by_entry)
