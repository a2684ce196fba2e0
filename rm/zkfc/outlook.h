/* Between the group's messages and the controller: what a sidecar reads, says and stores. */
#ifndef RM_ZKFC_OUTLOOK_H
#define RM_ZKFC_OUTLOOK_H

#include "rm/zkfc/controller.h"
#include "rm/zkfc/group.h"

struct view outlook_view(const struct group *group, const char *self);

/* It points at `problem`. */
Rm__Note outlook_note(const struct group *group, const struct controller *controller,
                      const char *problem);

/* The word for it in `ha history`. */
const char *outlook_cause(enum exit_cause cause);

/* The failover that this member's win begins. Its strings are the caller's to free. */
Rm__Failover outlook_failover(const struct group *group, const struct view *view, const char *self);

/* Makes the controller's commit, as zkha_commit() does. STEP_ANNOUNCE adds `failover` to the
 * history, unless that is NULL. */
enum zkha_status outlook_commit(struct group *group, const struct controller *controller,
                                const char *self, Rm__Failover *failover, zkha_commit_fn *done,
                                void *arg);

#endif
