#include "rm/model/scheduler.h"

#include <sys/param.h>

#include "rm/model/filing.h"
#include "rm/model/tasks.h"

enum {
    STEPS_AT_ONCE = 1000,
    LOOKAHEAD = 64, /* jobs of a queue that may be passed over in one pass */
    FIRST_STAY = 4, /* of a reservation, in placements for each vcore of the cluster */
};

static double fraction(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* Of whichever resource it uses most of. */
static double weighted_share(const struct model *model, const struct queue *queue)
{
    return MAX(fraction(queue->used.vcores, model->capacity.vcores),
               fraction(queue->used.memory_bytes, model->capacity.memory_bytes)) /
           queue->weight;
}

static struct queue *neediest_queue(struct model *model)
{
    struct queue *best = NULL, *queue;
    double best_share = 0;
    TAILQ_FOREACH(queue, &model->queues, link) {
        if (!queue->candidate)
            continue;
        double share = weighted_share(model, queue);
        if (!best || share < best_share ||
            (share <= best_share && queue->candidate->id < best->candidate->id)) {
            best = queue;
            best_share = share;
        }
    }
    return best;
}

static bool has_free_vcore(struct model *model)
{
    const struct node *emptiest = RB_MIN(room_tree, &model->open_nodes);
    return emptiest && node_free(emptiest).vcores > 0;
}

/* Whether the job takes none of what the node is being emptied for. */
static bool is_spare(const struct node *node, const struct job *job)
{
    struct resources room = node_free(node), awaited = node->reserved_by->reserved_for;
    room.vcores -= MIN(room.vcores, awaited.vcores);
    room.memory_bytes -= MIN(room.memory_bytes, awaited.memory_bytes);
    return resources_cover(room, job->needs);
}

/* The emptiest node with room, which spreads the load. */
static struct node *find_room(struct model *model, struct job *job, bool first)
{
    if (!model_could_fit(model, job->needs, job->by_token))
        return NULL;
    struct node *node;
    RB_FOREACH(node, room_tree, &model->open_nodes) {
        struct resources room = node_free(node);
        if (room.vcores < job->needs.vcores)
            return NULL;
        bool allowed =
            !node->reserved_by || (first && node->reserved_by == job->queue) || is_spare(node, job);
        if (allowed && resources_cover(room, job->needs) && node_suits(node, job))
            break;
    }
    return node;
}

/* The emptiest open node that could hold the job in time; an unreserved one if there is any. */
static struct node *find_prospect(struct model *model, struct job *job)
{
    if (!model_could_fit(model, job->needs, job->by_token))
        return NULL;
    struct node *node, *reserved = NULL;
    RB_FOREACH(node, room_tree, &model->open_nodes) {
        if (!node_suits(node, job))
            continue;
        if (!node->reserved_by)
            return node;
        reserved = node;
    }
    return reserved;
}

/* A reservation stays where it is, so that its node does empty. But a task there may never end, so
 * it moves once many others have been placed. Each stay is twice as long as the last, so that one
 * of them is long enough. */
static void reserve(const struct model *model, struct job *job, struct node *prospect)
{
    struct queue *queue = job->queue;
    queue->reserved_for = job->needs;
    bool suits = queue->reserved && node_suits(queue->reserved, job);
    if (suits && (model->placements - queue->reserved_at < queue->stay || prospect->reserved_by))
        return;
    queue_release(queue);
    if (prospect->reserved_by)
        return;
    queue->reserved = prospect;
    queue->reserved_at = model->placements;
    queue->stay = suits ? 2 * queue->stay : FIRST_STAY * model->capacity.vcores;
    prospect->reserved_by = queue;
}

static void pass_over(struct queue *queue, struct job *next)
{
    queue->candidate = ++queue->passed_over < LOOKAHEAD ? next : NULL;
}

static void consider(struct model *model, struct queue *queue, uint64_t now_ms)
{
    struct job *job = queue->candidate;
    struct job *next = RB_NEXT(ready_tree, &queue->ready, job);
    bool first = queue->passed_over == 0;
    if (queue->too_much.vcores && resources_cover(job->needs, queue->too_much)) {
        pass_over(queue, next);
        return;
    }

    struct node *node = find_room(model, job, first);
    if (node) {
        if (first)
            queue_release(queue);
        tasks_place(model, job, node, now_ms);
        model->placements++;
        queue->candidate = job->is_ready ? job : next;
    } else if ((node = find_prospect(model, job))) {
        if (first)
            reserve(model, job, node);
        if (RB_EMPTY(&job->unfit) && !job->by_token) /* its size alone was the obstacle */
            queue->too_much = job->needs;
        pass_over(queue, next);
    } else {
        if (first)
            queue_release(queue);
        job_set_parked(model, job, true);
        queue->candidate = next;
    }
}

bool schedule(struct model *model, uint64_t now_ms)
{
    struct queue *queue;
    TAILQ_FOREACH(queue, &model->queues, link) {
        queue->candidate = RB_MIN(ready_tree, &queue->ready);
        queue->passed_over = 0;
        queue->too_much = (struct resources){0};
        if (!queue->candidate)
            queue_release(queue);
    }
    /* Passing over is not counted: it is bounded, and would be done again in the next call. */
    for (int steps = 0; has_free_vcore(model) && (queue = neediest_queue(model));) {
        uint32_t passed_over = queue->passed_over;
        const struct node *reserved = queue->reserved;
        consider(model, queue, now_ms);
        /* A needier queue may have been passed over for that node. Start again, or this one would
         * reserve it for its next task, and so on for ever. */
        if (reserved && queue->reserved != reserved)
            return true;
        if (queue->passed_over == passed_over && ++steps == STEPS_AT_ONCE)
            return true;
    }
    return false;
}
