/* The election, as a state machine: events in, actions out, and no I/O, clock or allocation.
 *
 * The driver's duties:
 *   1. Pass each event to ha_elector_step().
 *   2. Before it sleeps, call ha_elector_next() and do what it says, until that is HA_DO_WAIT. Show
 *      the user the state before each action.
 *   3. Call ha_elector_next() again at `wake_us`.
 *
 * The elector keeps one read or one write in flight. It picks each write afresh from its view of
 * the znodes, and the write holds only if that view still does. So no step is ever retried as such:
 * after a conflict or a lost reply it looks again, and does whatever is then left to do.
 */
#ifndef HA_ELECTOR_ELECTOR_H
#define HA_ELECTOR_ELECTOR_H

#include "ha/elector/suspicion.h"
#include "ha/elector/view.h"

#define HA_NEVER UINT64_MAX

struct ha_event {
    enum {
        /* From ZooKeeper. */
        HA_EV_CONNECTED,
        HA_EV_DISCONNECTED,
        HA_EV_CHANGED, /* a watch fired on a znode of the view */
        HA_EV_EPOCH_CHANGED,
        HA_EV_READ,
        HA_EV_WRITTEN,
        /* From the user, and from the part that the election guards. */
        HA_EV_GUARDED, /* before any connection */
        HA_EV_HEALTH,
        HA_EV_READY,
        HA_EV_FENCED,
        HA_EV_CLAIMED,
        HA_EV_PEER_ALIVE,
        HA_EV_PEER_DEAD,
        HA_EV_PEER_UNHEALTHY,
        HA_EV_TAKE_OVER,
        HA_EV_RESIGN,
        HA_EV_CLOSE,
        /* Fatal. */
        HA_EV_EXPIRED,
        HA_EV_FAILED,
    } kind;
    uint64_t now_us;
    int64_t session;            /* connected */
    uint32_t timeout_ms;        /* connected */
    enum zk_code code;          /* read, written */
    const struct ha_view *view; /* read */
    bool good;                  /* health, ready, fenced */
    uint64_t epoch;             /* fenced, news of a peer, take over, resign */
    const char *reason;         /* resign, failed */
};

struct ha_action {
    enum ha_action_kind {
        HA_DO_WAIT,
        HA_DO_READ,    /* and watch; answer with HA_EV_READ */
        HA_DO_WRITE,   /* build it from `view` at once; answer with HA_EV_WRITTEN */
        HA_DO_FENCE,   /* whom the breadcrumb names; answer with HA_EV_FENCED */
        HA_DO_CLAIM,   /* answer with HA_EV_CLAIMED or HA_EV_FAILED */
        HA_DO_RELEASE, /* what was claimed */
        HA_DO_REJOIN,  /* drop the session, and what it still owes us, and open another */
        HA_DO_FINISH,  /* the last action */
    } kind;
    struct ha_write write;
    uint64_t wake_us; /* wait */
};

struct ha_elector_config {
    bool manual;
    bool fences; /* the user has a fence hook */
    uint32_t session_timeout_ms;
    uint32_t suspect_ms, challenge_ms, fence_timeout_ms;
};

enum ha_phase {
    HA_STANDBY,
    HA_WON, /* and about to read the breadcrumb */
    HA_FENCING,
    HA_FENCED, /* and about to write the breadcrumb */
    HA_MARKED, /* and about to claim */
    HA_CLAIMING,
    HA_ACTIVE,
};

/* What keeps a member from the election, whatever its health. */
enum ha_trouble {
    HA_TROUBLE_NONE,
    HA_TROUBLE_UNREACHABLE,
    HA_TROUBLE_DENIED,
    HA_TROUBLE_REJECTED,
    HA_TROUBLE_SEAT_TAKEN, /* by a process that may be dead */
    HA_TROUBLE_REFUSED,    /* by a process that is not */
};

/* A run for the lock, and the term that follows if it is won. */
struct ha_candidacy {
    enum zkha_cause cause;
    char predecessor[HA_NAME_MAX_BYTES + 1];
    uint64_t epoch;
    int32_t epoch_version;
    uint64_t heard_us, decided_us, won_us, active_us;
};

/* Only the elector's own files change this. */
struct ha_elector {
    struct ha_elector_config config;
    uint64_t now_us, wake_us;
    bool guarded; /* something must be ready and claimed, and it owns the epoch node */
    bool healthy, ready;
    uint64_t close_by_us; /* 0: not closing */

    /* What lasts as long as one ZooKeeper session. */
    struct {
        int64_t id; /* 0: not yet established */
        bool connected;
        bool has_view;
        bool stale; /* the view may be out of date */
        bool reading;
        enum ha_write_kind writing;
        uint64_t sent_us, paused_until_us;
        unsigned failures;    /* of writes, in a row */
        enum zk_code refusal; /* of the last request, if asking again will hardly help */
        bool no_directory;
        bool running; /* a winning multi has left, and its term has not begun */
        bool resigned;
        bool over; /* a fatal event waits for its standby transition */
    } session;
    uint64_t timeout_us; /* the session's */
    uint64_t offline_us; /* since when; valid unless connected */
    struct ha_view view;
    uint64_t epoch; /* the newest seen */

    struct {
        bool ever_held;
        bool refused;
        int64_t rival;         /* the session that we have knocked on */
        int32_t knock_version; /* the seat's, under that knock */
        uint64_t knocked_us;
    } seat;

    struct ha_suspicion suspicion;
    uint64_t dead_epoch; /* whose holder has crashed; 0: none */
    uint64_t asked_epoch, asked_until_us;
    enum zkha_cause asked_cause;
    uint64_t yield_until_us;   /* after resigning; ends when another wins */
    uint64_t backoff_until_us; /* after failing */
    unsigned setbacks;

    enum ha_phase phase;
    struct ha_candidacy term;
    uint64_t phase_ends_us;
    bool may_hold_lock;
    bool epoch_touched; /* in this term, and not read since */
    bool claimed;       /* HA_DO_CLAIM was given, and its HA_DO_RELEASE was not */
    char reason[256];   /* for the last fatal event or step down */
};

void ha_elector_init(struct ha_elector *elector, const struct ha_elector_config *config,
                     uint64_t now_us);
/* Only HA_EV_TAKE_OVER and HA_EV_RESIGN can give other than ZKHA_OK. */
enum zkha_status ha_elector_step(struct ha_elector *elector, const struct ha_event *event);
/* `commit_wait_ms`: how long the guarded part's oldest write has gone unanswered. */
struct ha_action ha_elector_next(struct ha_elector *elector, uint64_t now_us,
                                 uint64_t commit_wait_ms);

enum zkha_role ha_elector_role(const struct ha_elector *elector);
/* Whom a standby sees holding the lock; "" if nobody, or not known. */
const char *ha_elector_other_leader(const struct ha_elector *elector);
bool ha_elector_is_seated(const struct ha_elector *elector);
bool ha_elector_is_fit(const struct ha_elector *elector);
bool ha_elector_is_responsive(const struct ha_elector *elector, uint64_t now_us,
                              uint64_t commit_wait_ms);
enum ha_trouble ha_elector_trouble(const struct ha_elector *elector);

#endif
