/* The sidecar's decisions. No I/O and no clock: the driver reports what it sees and what came of
 * each step, and asks for the next step until that is STEP_WAIT.
 *
 * A term goes: confirm the win; make sure of the predecessor; store the claim; promote; store the
 * promotion; serve. Each store also checks the epoch. A copy that may be active is demoted unless
 * its sidecar holds a lease, which each confirmation renews and which ends before the session can.
 */
#ifndef RM_ZKFC_CONTROLLER_H
#define RM_ZKFC_CONTROLLER_H

#include <stdbool.h>
#include <stdint.h>

enum health {
    HEALTH_UNKNOWN,
    HEALTH_ACTIVE,
    HEALTH_FIT,
    HEALTH_UNFIT,
    HEALTH_SICK,
};

enum step {
    STEP_WAIT,
    /* Commands. One runs at a time: starting another, or STEP_CANCEL, ends it with no outcome. */
    STEP_CHECK,
    STEP_PROMOTE,
    STEP_DEMOTE,
    STEP_FENCE,
    STEP_FOLLOW,
    STEP_CANCEL,
    /* Commits. One is in flight at a time. */
    STEP_CONFIRM,
    STEP_CLAIM,
    STEP_ANNOUNCE,
    STEP_RELEASE,
    STEP_RESIGN, /* has no outcome */
};

/* What ZooKeeper shows. */
struct view {
    uint64_t session_timeout_ms;
    uint64_t term; /* the epoch that this member holds; 0: none */
    bool rival_leads;
    bool loaded; /* the store has been read; else the rest is zero */

    enum {
        PRIMARY_NONE,
        PRIMARY_SELF,
        PRIMARY_OTHER,
    } primary;
    bool primary_demoted;
    uint64_t serving_epoch; /* the term in which the rival that leads was promoted; 0: none */

    /* Of PRIMARY_OTHER's sidecar, which takes this member's term as the request to demote. */
    enum {
        ANSWER_PENDING,
        ANSWER_STOOD_DOWN,
        ANSWER_NONE, /* it is gone, or has failed to */
    } answer;

    uint64_t wish;     /* the id of an operator's; 0: none */
    bool vouched;      /* the operator says that the primary cannot act */
    bool chosen;       /* to be the successor */
    bool forced;       /* even if unfit */
    bool rival_chosen; /* and it has accepted */
};

enum stage {
    STAGE_STANDBY,
    STAGE_WON,
    STAGE_FENCING,
    STAGE_FENCED,
    STAGE_CLAIMED,
    STAGE_PROMOTED,
    STAGE_SERVING,
    STAGE_LEAVING,
    STAGE_RELEASED,
    STAGE_RESIGNED,
};

enum exit_cause {
    CAUSE_UNHEALTHY,
    CAUSE_HANDOVER,
    CAUSE_CUT_OFF,
    CAUSE_FENCE_FAILED,
    CAUSE_PROMOTE_FAILED,
};

struct controller {
    /* Set these, and zero the rest. */
    uint64_t health_interval_ms;
    uint64_t command_timeout_ms;
    bool can_follow;

    struct view view;
    uint64_t now_ms;
    uint64_t wake_ms; /* after STEP_WAIT: when to ask again; UINT64_MAX: on news */

    enum stage stage;
    enum exit_cause cause; /* from STAGE_LEAVING on */
    enum step command;     /* that is running; STEP_WAIT: none */
    enum step commit;      /* likewise */

    enum health health;
    bool health_is_current; /* nothing that bears on it has happened since the check */
    enum {
        COPY_UNKNOWN,
        COPY_DOWN, /* surely not active */
        COPY_MAY_BE_ACTIVE,
    } copy;
    bool cannot_demote;
    bool has_followed;
    uint64_t followed_epoch; /* last tried */
    uint64_t failed_wish;
    unsigned setbacks;

    uint64_t lease_until_ms;
    uint64_t commit_sent_ms;
    uint64_t answer_until_ms;
    uint64_t check_at_ms;
    uint64_t demote_at_ms;
    uint64_t follow_at_ms;
    uint64_t run_at_ms;
};

enum step controller_next(struct controller *controller, const struct view *view, uint64_t now_ms);

void controller_checked(struct controller *controller, enum health health, uint64_t now_ms);
/* The outcome of any other command. */
void controller_ran(struct controller *controller, bool succeeded, uint64_t now_ms);
/* Only for a commit of the present term, and only if it was stored. */
void controller_committed(struct controller *controller);
/* What the health command is told has changed, so its last answer no longer counts. */
void controller_recheck(struct controller *controller);

/* Its copy has been promoted, and its lease has not ended. */
bool controller_serves(const struct controller *controller, uint64_t now_ms);
/* Why this member's copy could not lead; NULL if it could. */
const char *controller_unfitness(const struct controller *controller);
/* Why it should stay out of the election for now; NULL if it should run. */
const char *controller_abstention(const struct controller *controller);

#endif
