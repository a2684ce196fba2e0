/* Keeps a journal level with the store: loads it, then applies each batch as it appears.
 *
 * It works in rounds (round.h): read, apply in slices that let the loop breathe, judge, and read
 * again or wait on a watch. No problem is final; it keeps looking, and carries on once it can.
 */
#ifndef STATESTORE_FOLLOWER_H
#define STATESTORE_FOLLOWER_H

#include "statestore/journal.h"
#include "statestore/round.h"

/* ZKHA_OK: the copy has caught up with the store as it was at some moment since the last call to
 * follower_run() or the last other report. ZKHA_UNFIT: it is loading, or out of touch. Otherwise
 * `problem` names the cause and remedy. The callback may pause the follower. */
typedef void follower_report_fn(void *arg, enum zkha_status status, const char *problem);

struct follower;

/* It starts paused. */
struct follower *follower_new(struct ha_host *host, const struct layout *layout,
                              struct journal *journal, follower_report_fn *report, void *arg);
/* No reply may arrive afterwards: close the session in the same turn of the loop, or before. */
void follower_free(struct follower *follower);

/* Every event of the session, also while paused. */
void follower_on_session(struct follower *follower, struct zk_session *session,
                         const struct zk_event *event);

/* Looks at the store afresh, and reports when it has caught up. Nothing may be queued. */
void follower_run(struct follower *follower);
void follower_pause(struct follower *follower);

#endif
