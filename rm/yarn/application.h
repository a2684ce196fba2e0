/* Jobs and nodes as YARN names and describes them.
 *
 * A job that came from a Hadoop client has the application id that the client was given, which is
 * also its key. That id is made before the job exists and is not stored, so it carries what a later
 * active needs to judge it:
 *
 *     application_SSSSEEEEECCCCCC_FFFF
 *         S  a tag of the store        E  the epoch        C  a counter of the RM's
 *         F  the next job id at the time: its job, if it made one, has at least this id
 *
 * Any other job is application_0_<job id>.
 */
#ifndef RM_YARN_APPLICATION_H
#define RM_YARN_APPLICATION_H

#include "proto/yarn.pb-c.h"
#include "rm/model/describe.h"

struct application_name {
    char text[48];
};

struct application_name application_format_id(const Yarn__ApplicationId *id);
/* Takes only what application_format_id() gives. */
bool application_parse_id(const char *text, Yarn__ApplicationId *id);

Yarn__ApplicationId application_new_id(const struct model *model, uint64_t store_id, uint64_t epoch,
                                       uint64_t counter);
/* Whether this store gave out the id. If so, any job that it made has an id above `floor`. */
bool application_was_issued(const struct model *model, uint64_t store_id,
                            const Yarn__ApplicationId *id, uint64_t *floor);

bool application_came_from_hadoop(const struct job *job);
Yarn__ApplicationId application_id(const struct job *job);
/* NULL if there is none. */
struct job *application_find(struct model *model, const Yarn__ApplicationId *id);

Yarn__State application_state(const struct job *job);
/* The jobs' states that have one of these states and final statuses. All three are sets of bits. */
unsigned application_job_states(unsigned yarn_states, unsigned final_statuses);
/* A queue's name without the "root." that YARN may put before it. */
const char *application_queue(const char *name);
/* `awaited` is as in describe_node(). */
Yarn__Node__State application_node_state(const struct node *node, bool awaited);
Yarn__Resource application_resource(struct resources resources);

/* Points into itself and the model, like the views of describe.h. Its texts are safe to print. */
struct application_view {
    Yarn__Report report;
    Yarn__ApplicationId id;
    Yarn__Report__AttemptId attempt;
    Yarn__Priority priority;
    Yarn__Usage usage;
    Yarn__Resource used, reserved;
    struct task_view task;
    Rm__Job *record;
};

Yarn__Report *application_describe(struct model *model, struct job *job,
                                   struct application_view *view);
void application_view_free(struct application_view *view);

#endif
