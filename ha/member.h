/* A member of the election, as the state store sees it.
 *
 * The member owns the ZooKeeper session and drives the elector. What the election guards (the
 * store) attaches here, borrows the session, and is told when to claim and when to let go.
 */
#ifndef HA_MEMBER_H
#define HA_MEMBER_H

#include "ha/access.h"
#include "ha/host.h"

/* A confirmed win. Every write of the term starts by checking the epoch node at this version. */
struct ha_term {
    uint64_t epoch;
    int32_t epoch_version;
};

struct ha_guarded_ops {
    /* Every event of the member's session. `session` may be used from ZK_EVENT_CONNECTED until
     * ZK_EVENT_EXPIRED, which is also given when the member abandons the session: replies still
     * owed then never come. */
    void (*on_session)(void *self, struct zk_session *session, const struct zk_event *event);
    /* Fence the predecessor and catch up, then call ha_member_claimed() or ha_member_fail(). */
    void (*claim)(void *self, const struct ha_term *term);
    /* The term is over, claimed or not. on_state has already told the user. */
    void (*release)(void *self);
    /* How long the oldest unanswered write has waited; 0 if there is none. */
    uint64_t (*waiting_ms)(const void *self);
    void (*free)(void *self);
};

/* zkha_open() on any host, which the member then owns, and frees if it fails. */
struct zkha *ha_member_open(struct ha_host *host, const struct zkha_options *options,
                            struct zkha_error *error);

/* The election then counts its epochs in `epoch_path`, which it never creates, and runs only while
 * the guarded part says that it is ready. */
void ha_member_guard(struct zkha *ha, const char *epoch_path, const struct ha_guarded_ops *ops,
                     void *self);

struct ha_host *ha_member_host(const struct zkha *ha);
const struct ha_access *ha_member_access(const struct zkha *ha);
const char *ha_member_cluster_id(const struct zkha *ha);

/* Ready: caught up. Not ready: `problem` names the cause and remedy, or is NULL while loading. */
void ha_member_set_ready(struct zkha *ha, bool ready, const char *problem);
void ha_member_claimed(struct zkha *ha);
/* A fatal event: ends the term, and sends the member through the standby transition. */
void ha_member_fail(struct zkha *ha, const char *reason);

#endif
