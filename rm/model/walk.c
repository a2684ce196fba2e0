#include "rm/model/walk.h"

static struct job *first_in(struct state_tree *tree, uint64_t from, bool downwards)
{
    struct job *job = RB_NFIND(state_tree, tree, &(struct job){.id = from});
    if (!downwards || (job && job->id == from))
        return job;
    return job ? RB_PREV(state_tree, tree, job) : RB_MAX(state_tree, tree);
}

struct job_walk walk_start(struct model *model, unsigned states, uint64_t from, bool downwards)
{
    struct job_walk walk = {.downwards = downwards};
    for (int state = 0; state < STATE_COUNT; state++)
        if (states >> state & 1)
            walk.heads[state] = first_in(&model->in_state[state], from, downwards);
    return walk;
}

struct job *walk_next(struct job_walk *walk)
{
    struct job **first = walk->heads;
    for (struct job **head = first + 1; head < walk->heads + STATE_COUNT; head++)
        if (*head && (!*first || ((*head)->id > (*first)->id) == walk->downwards))
            first = head;
    struct job *job = *first;
    if (job)
        *first = walk->downwards ? RB_PREV(state_tree, NULL, job) : RB_NEXT(state_tree, NULL, job);
    return job;
}
