/* The model's life, and questions about it. */
#include "rm/model/model.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/model/filing.h"
#include "rm/model/spec.h"

struct model *model_new(const struct config *config, struct model_hooks hooks)
{
    struct model *model = xmalloc(sizeof *model);
    *model = (struct model){.hooks = hooks,
                            .keep_finished = config->jobs.keep_finished,
                            .max_queued = config->jobs.max_queued,
                            .max_bytes = config->jobs.max_bytes,
                            .counters = RM__COUNTERS__INIT};
    TAILQ_INIT(&model->chores);
    TAILQ_INIT(&model->parked);
    TAILQ_INIT(&model->unparking);
    TAILQ_INIT(&model->queues);
    for (size_t i = 0; i < config->queue_count; i++) {
        struct queue *queue = queue_obtain(model, config->queues[i].name);
        queue->weight = config->queues[i].weight;
        queue->configured = true;
    }
    return model;
}

/* A job that waits for another has the higher id, so going downwards leaves no waiters. */
static void forget_jobs(struct model *model)
{
    for (struct job *job; (job = RB_MAX(job_tree, &model->jobs));) {
        struct record_key key = {RECORD_JOB, .id = job->id};
        if (!job_leftover(job, &key))
            key.kind = RECORD_JOB;
        model_apply_record(model, key, NULL);
    }
}

static void forget_entries(struct model *model, struct entry_tree *tree, enum record_kind kind)
{
    for (struct entry *entry; (entry = RB_ROOT(tree));)
        model_apply_record(model, (struct record_key){kind, entry->id, .name = entry->name}, NULL);
}

static void ignore_change(void *arg, uint64_t id)
{
    (void)arg;
    (void)id;
}

void model_free(struct model *model)
{
    model->hooks.job_changed = ignore_change;
    forget_jobs(model);
    forget_entries(model, &model->tokens, RECORD_TOKEN);
    forget_entries(model, &model->failovers, RECORD_FAILOVER);
    for (struct node *node; (node = RB_ROOT(&model->nodes));) {
        node->recorded = false;
        model_set_agent(model, node, NULL, "");
    }
    for (struct queue *queue; (queue = TAILQ_FIRST(&model->queues));) {
        TAILQ_REMOVE(&model->queues, queue, link);
        free(queue->name);
        free(queue);
    }
    free(model);
}

void *model_read(const struct model *model, struct record_key key)
{
    struct record_buffer buffer;
    return record_unpack(key.kind, zkha_get(model->map, record_encode_key(key, &buffer)));
}

struct job *model_job(struct model *model, uint64_t id)
{
    struct job *job = RB_FIND(job_tree, &model->jobs, &(struct job){.id = id});
    return job && job->queue ? job : NULL;
}

struct job *model_job_by_key(struct model *model, const char *token_user, const char *key)
{
    struct job wanted = {.key = key, .user = token_user, .by_token = token_user != NULL};
    return RB_FIND(key_tree, &model->keys, &wanted);
}

struct node *model_node(struct model *model, const char *name)
{
    struct node *node = RB_FIND(node_tree, &model->nodes, &(struct node){.name = (char *)name});
    return node && node->recorded ? node : NULL;
}

struct queue *model_queue(struct model *model, const char *name)
{
    struct queue *queue;
    TAILQ_FOREACH(queue, &model->queues, link)
        if (strcasecmp(queue->name, name) == 0)
            break;
    return queue;
}

const Rm__Token *model_token(struct model *model, const char *id)
{
    struct entry *entry = RB_FIND(entry_tree, &model->tokens, &(struct entry){.name = (char *)id});
    return entry ? entry->record : NULL;
}

void model_set_agent(struct model *model, struct node *node, void *agent, const char *problem)
{
    if (node->agent == agent && !node->problem && !*problem && node->recorded)
        return;
    node_lift(model, node);
    free(node->problem);
    node->problem = *problem ? xasprintf("%.*s", MAX_REASON_BYTES - 1, problem) : NULL;
    node->agent = agent;
    if (agent && !node->problem)
        model_unpark(model);
    node_file(model, node);
}

Rm__State job_state(const struct job *job)
{
    if (job->ended)
        return job->end_state;
    bool started = job_record_count(job) > job->recorded[RM__STATE__PENDING];
    return started ? RM__STATE__RUNNING : RM__STATE__PENDING;
}

static Rm__State unplaced_state(const struct job *job)
{
    return job->ended ? job->end_state : RM__STATE__PENDING;
}

Rm__State job_task_state(const struct job *job, uint32_t index)
{
    uint8_t mark = index < job->mark_count ? job->marks[index] : 0;
    return mark > 1 + RM__STATE__PENDING ? (Rm__State)(mark - 1) : unplaced_state(job);
}

void job_count_tasks(const struct job *job, uint64_t counts[STATE_COUNT])
{
    for (int state = 0; state < STATE_COUNT; state++)
        counts[state] = state == RM__STATE__PENDING ? 0 : job->recorded[state];
    counts[unplaced_state(job)] += job_pending_count(job);
}

bool job_has_task(const struct job *job, uint32_t index)
{
    return index < job->index_limit && spec_selects(job->only, index);
}

struct task *job_running_task(struct job *job, uint32_t index)
{
    return RB_FIND(task_tree, &job->running, &(struct task){.index = index});
}

/* An agent can come back smaller than what it is running. */
static uint64_t left_of(uint64_t capacity, uint64_t used)
{
    return used < capacity ? capacity - used : 0;
}

struct resources node_free(const struct node *node)
{
    return (struct resources){left_of(node->capacity.vcores, node->used.vcores),
                              left_of(node->capacity.memory_bytes, node->used.memory_bytes)};
}

bool node_suits(const struct node *node, struct job *job)
{
    return resources_cover(node->capacity, job->needs) &&
           !(job->by_token && node->tasks_can_read_key) &&
           !RB_FIND(unfit_tree, &job->unfit, &(struct unfit){.node = node->name});
}

static bool has_size(struct model *model, struct resources needs, bool tasks_can_read_key)
{
    struct node least = {.name = "", .capacity = needs, .tasks_can_read_key = tasks_can_read_key};
    struct node *node;
    while ((node = RB_NFIND(size_tree, &model->sizes, &least)) &&
           node->tasks_can_read_key == tasks_can_read_key) {
        if (resources_cover(node->capacity, needs))
            return true;
        least.capacity.vcores = node->capacity.vcores; /* more than before */
    }
    return false;
}

bool model_could_fit(struct model *model, struct resources needs, bool by_token)
{
    return has_size(model, needs, false) || (!by_token && has_size(model, needs, true));
}
