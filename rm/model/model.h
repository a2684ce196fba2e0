/* The job model: a view of the state store, kept by one function, model_apply().
 *
 * The active changes a record and sees it applied at once; a standby sees it applied as it reads
 * the journal; a lost term is undone by applying the stored values again. Records may come in any
 * order, so a job or node can be mentioned before its own record arrives, or after it has gone.
 * The lookups below hide those.
 *
 * Applying takes no action. It only files each job where the active will find it: in its queue if
 * it has a task to place, and among the chores if something else is due. So a new active simply
 * carries on with what is filed. Nothing in rm/model/ does I/O or reads a clock.
 */
#ifndef RM_MODEL_MODEL_H
#define RM_MODEL_MODEL_H

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "proto/node.pb-c.h"
#include "rm/config/config.h"
#include "rm/model/records.h"

enum {
    STATE_COUNT = RM__STATE__LOST + 1
};

struct resources {
    uint64_t vcores;
    uint64_t memory_bytes;
};

/* A task that is RUNNING. Any other is one byte in its job, and a record in the store. */
struct task {
    RB_ENTRY(task) by_index;
    LIST_ENTRY(task) on_node;
    struct job *job;
    struct node *node;
    uint64_t incarnation;
    uint32_t index;
    uint32_t attempt;
    uint32_t launch;
    bool held; /* while its agent's report is checked */
};

/* `waiter` starts once `awaited` has succeeded. */
struct after {
    LIST_ENTRY(after) of_waiter;
    LIST_ENTRY(after) of_awaited;
    struct job *waiter;
    struct job *awaited;
};

struct unfit {
    RB_ENTRY(unfit) by_name;
    char *node;
};

struct job {
    uint64_t id;
    RB_ENTRY(job) by_id;

    /* From its Job record. The rest of the spec stays in the store. */
    struct queue *queue; /* NULL: there is no such record */
    char *name;          /* `key` and `user` share its allocation */
    const char *key;
    const char *user;
    struct resources needs; /* for each task */
    uint64_t submitted_ms;
    uint64_t command_hash;
    ProtobufCBinaryData only;
    uint32_t index_limit;
    uint32_t task_count;
    int32_t priority;
    uint32_t stored_bytes; /* with its After records */
    uint8_t retries;
    bool by_token;

    /* From its JobEnd record. */
    bool ended;
    uint8_t end_state;
    uint64_t end_order;
    uint64_t finished_ms;

    /* From its Task, After and Unfit records. */
    uint8_t *marks; /* by index: 0 for no record, else 1 + the state */
    uint32_t mark_count;
    uint32_t first_pending; /* no task below it is pending */
    uint32_t recorded[STATE_COUNT];
    RB_HEAD(task_tree, task) running;
    LIST_HEAD(, after) awaits;
    LIST_HEAD(, after) waiters;
    RB_HEAD(unfit_tree, unfit) unfit;

    /* Where it is filed. */
    RB_ENTRY(job) by_key;
    RB_ENTRY(job) by_state;
    RB_ENTRY(job) by_age;  /* in `open` or `settled` */
    RB_ENTRY(job) by_turn; /* in its queue's `ready` */
    TAILQ_ENTRY(job) chore;
    TAILQ_ENTRY(job) parking;
    uint8_t state_mark; /* 0, or 1 + the state under which it is in `in_state` */
    bool is_listed : 1; /* in `open` or `settled` */
    bool is_settled : 1;
    bool is_ready : 1;
    bool is_chore : 1;
    bool is_parked : 1;   /* no open node could ever hold it, so the scheduler passes it by */
    bool has_options : 1; /* some node is known to be left to try, despite `unfit` */
};

struct node {
    char *name;
    RB_ENTRY(node) by_name;

    bool recorded;
    bool draining;
    bool lost;
    bool tasks_can_read_key;
    uint64_t incarnation;
    struct resources capacity;

    struct resources used;
    uint32_t task_count;
    LIST_HEAD(, task) tasks;

    /* Known to the active alone, and for this term only. See model_set_agent(). */
    void *agent;
    char *problem;
    struct queue *reserved_by;
    uint64_t silent_ms;

    RB_ENTRY(node) by_size;
    RB_ENTRY(node) by_room;
    bool is_open; /* it may be given tasks, and is in `open_nodes` */
};

struct queue {
    TAILQ_ENTRY(queue) link;
    char *name;
    uint32_t weight;
    bool configured; /* else it only holds jobs from an earlier configuration */
    struct resources used;
    uint64_t jobs[STATE_COUNT];
    RB_HEAD(ready_tree, job) ready; /* by priority, then age */

    /* A node that is being emptied for its first job. */
    struct node *reserved;
    struct resources reserved_for;
    uint64_t reserved_at, stay; /* in the model's `placements` */

    /* During a pass of the scheduler. */
    struct job *candidate;
    uint32_t passed_over;
    struct resources too_much; /* found no room; 0 vcores: nothing yet */
};

/* A record that is kept whole: a token (by name) or a failover (by id). */
struct entry {
    RB_ENTRY(entry) link;
    uint64_t id;
    char *name;
    void *record;
};

/* They run inside a change, so they may only take note. */
struct model_hooks {
    void (*launch)(void *agent, const Rm__TaskId *id);
    void (*kill)(void *agent, const Rm__TaskId *id);
    void (*job_changed)(void *arg, uint64_t id); /* also on a standby */
    void *arg;
};

TAILQ_HEAD(job_list, job);

struct model {
    struct zkha_map *map;
    struct model_hooks hooks;
    uint32_t keep_finished;
    uint32_t max_queued;
    uint64_t max_bytes; /* for open jobs, and as much for settled ones */

    Rm__Counters counters;
    RB_HEAD(job_tree, job) jobs;
    RB_HEAD(state_tree, job) in_state[STATE_COUNT]; /* by id; see walk.h */
    RB_HEAD(key_tree, job) keys;
    RB_HEAD(age_tree, job) open, settled; /* by id; by the order in which they ended */
    uint64_t job_counts[STATE_COUNT];
    uint64_t task_counts[STATE_COUNT];
    uint64_t settled_jobs;
    uint64_t settled_tasks; /* with a record */
    uint64_t open_bytes, settled_bytes;
    struct job_list chores;
    struct job_list parked, unparking;
    uint64_t placements; /* by this RM: the scheduler's clock */

    TAILQ_HEAD(, queue) queues;
    RB_HEAD(node_tree, node) nodes;
    RB_HEAD(size_tree, node) sizes;      /* those that are recorded, and not lost */
    RB_HEAD(room_tree, node) open_nodes; /* most free vcores first */
    uint32_t node_count;
    struct resources capacity;   /* of the nodes that are not lost */
    struct resources largest;    /* no node that is not lost has more of either */
    struct resources at_largest; /* how many nodes have that much of each */

    RB_HEAD(entry_tree, entry) tokens, failovers;
    uint32_t token_count;
    uint32_t failover_count;
};

RB_PROTOTYPE(job_tree, job, by_id, unused)
RB_PROTOTYPE(state_tree, job, by_state, unused)
RB_PROTOTYPE(key_tree, job, by_key, unused)
RB_PROTOTYPE(age_tree, job, by_age, unused)
RB_PROTOTYPE(ready_tree, job, by_turn, unused)
RB_PROTOTYPE(task_tree, task, by_index, unused)
RB_PROTOTYPE(unfit_tree, unfit, by_name, unused)
RB_PROTOTYPE(node_tree, node, by_name, unused)
RB_PROTOTYPE(size_tree, node, by_size, unused)
RB_PROTOTYPE(room_tree, node, by_room, unused)
RB_PROTOTYPE(entry_tree, entry, link, unused)

/* Set `map` afterwards, to a map whose change callback is model_apply(). */
struct model *model_new(const struct config *config, struct model_hooks hooks);
void model_free(struct model *model);
void model_apply(void *model, const struct zkha_change *change);

/* The record, unpacked, or NULL. Free it with record_free(). */
void *model_read(const struct model *model, struct record_key key);

/* Lookups return NULL if there is none. Any change may free what they return. */
struct job *model_job(struct model *model, uint64_t id);
/* Keys that came by a token are private to its user; `token_user` is NULL for the others. */
struct job *model_job_by_key(struct model *model, const char *token_user, const char *key);
struct node *model_node(struct model *model, const char *name);
struct queue *model_queue(struct model *model, const char *name);
const Rm__Token *model_token(struct model *model, const char *id);

/* Says that the node's agent is in touch (`agent` is the caller's own pointer) or is not (NULL),
 * and why it wants no tasks ("" if it does). Taking the agent away may free the node. */
void model_set_agent(struct model *model, struct node *node, void *agent, const char *problem);

Rm__State job_state(const struct job *job);
/* The tasks of a job that ended before they ran share its state. */
Rm__State job_task_state(const struct job *job, uint32_t index);
void job_count_tasks(const struct job *job, uint64_t counts[STATE_COUNT]);
bool job_has_task(const struct job *job, uint32_t index);
struct task *job_running_task(struct job *job, uint32_t index);

static inline bool resources_cover(struct resources have, struct resources need)
{
    return have.vcores >= need.vcores && have.memory_bytes >= need.memory_bytes;
}

struct resources node_free(const struct node *node);
/* Whether the node, were it empty and open, could be given a task of the job. */
bool node_suits(const struct node *node, struct job *job);
/* Whether some node that is not lost is large enough, and safe for a token's job if this is one. It
 * takes a search for each count of vcores that nodes have, however many nodes there are. */
bool model_could_fit(struct model *model, struct resources needs, bool by_token);

#endif
