/* libzkha: leader election and a fenced, replicated map on ZooKeeper.
 *
 * Members of a cluster elect one active. Each election has a number, the epoch, which only grows.
 * The active alone can change the map; the others follow it, so a takeover loads nothing.
 *
 * Threads. Make every call on the thread that runs the loop given to zkha_open(). Every callback
 * runs on that thread, and may call back into the library unless its contract says otherwise.
 *
 * Memory. The library copies what you pass in. What it passes to a callback is valid until the
 * callback returns.
 *
 * The library never exits, prints, or sets a signal handler, and its threads block every signal. It
 * aborts only when memory or the system's random bytes run out. libzookeeper's descriptors are not
 * close-on-exec, so close stray ones in any child that you start. A member does not survive fork().
 *
 * Structs. Zero each one that you fill in: zero is the default of every optional field.
 */
#ifndef ZKHA_H
#define ZKHA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ZKHA_API __attribute__((visibility("default")))

struct uv_loop_s;
struct zkha;     /* one member of an election */
struct zkha_map; /* that member's copy of the map */

enum zkha_status {
    ZKHA_OK,
    ZKHA_INVALID,     /* a bad argument */
    ZKHA_NOT_ACTIVE,  /* only the active may do this */
    ZKHA_DEPOSED,     /* the term ended first; the successor knows the outcome */
    ZKHA_TOO_LARGE,   /* more than ZKHA_COMMIT_MAX_BYTES in one commit */
    ZKHA_STALE,       /* the epoch named is no longer the current one */
    ZKHA_UNFIT,       /* this member is unhealthy, disconnected or still loading */
    ZKHA_UNREACHABLE, /* no ZooKeeper server answered in time */
    ZKHA_DENIED,      /* ZooKeeper refused this secret */
    ZKHA_NO_STORE,    /* there is no store, or it is of a newer format */
    ZKHA_EXISTS,      /* there is a store already */
    ZKHA_IN_USE,      /* a live member is active */
    ZKHA_DAMAGED,     /* a batch cannot be read */
};

/* One line that names the cause and, where there is one, the remedy. */
struct zkha_error {
    char message[512];
};

struct zkha_bytes {
    const void *data;
    size_t size;
};

/* Where a cluster lives. */
struct zkha_cluster {
    const char *servers;         /* "host:port,host:port" */
    const char *id;              /* letters, digits, '.', '_' and '-' */
    uint32_t session_timeout_ms; /* 0: 10 s */
    struct zkha_bytes secret;    /* shared by the members; ZooKeeper logins derive from it */
    const char *acl;             /* NULL: only holders of the secret; else "scheme:id:rwcda,..." */
};

/* Whether the text will do as a cluster's `acl`. If not, it fills `error`. */
ZKHA_API bool zkha_acl_is_valid(const char *acl, struct zkha_error *error);

/* ---- Election ------------------------------------------------------------------------------- */

enum zkha_role {
    ZKHA_STANDBY,
    ZKHA_ACTIVATING, /* won; fencing its predecessor and reading the last of the journal */
    ZKHA_ACTIVE,
};

/* Why this member ran for the term that it won. */
enum zkha_cause {
    ZKHA_CAUSE_FIRST,     /* nobody had led before */
    ZKHA_CAUSE_RESIGNED,  /* the predecessor stepped down */
    ZKHA_CAUSE_EXPIRED,   /* its lock went away, and its breadcrumb stayed */
    ZKHA_CAUSE_CRASHED,   /* zkha_peer_dead() */
    ZKHA_CAUSE_SILENT,    /* it did not answer a challenge */
    ZKHA_CAUSE_ASKED,     /* zkha_take_over() */
    ZKHA_CAUSE_UNHEALTHY, /* zkha_peer_unhealthy() */
};

/* How the current term began. The steps are durations, and add up to the whole takeover. */
struct zkha_takeover {
    enum zkha_cause cause;
    const char *predecessor; /* "" if none */
    uint64_t detect_us;      /* from its crash, or last sign of life, to the decision to run */
    uint64_t elect_us;       /* the winning multi */
    uint64_t activate_us;    /* fencing, the breadcrumb and the last of the journal */
};

struct zkha_state {
    enum zkha_role role;
    uint64_t epoch;      /* the newest seen; while active, the fencing token. 0: none yet */
    const char *leader;  /* who holds the lock; "" if nobody, or not known */
    bool connected;      /* to ZooKeeper */
    bool loaded;         /* its copy of the map, if it has one, has caught up */
    bool fit;            /* could lead now: connected, healthy, caught up, and not stood aside */
    const char *problem; /* what keeps it from leading, with the remedy; "" if nothing or loading */
    bool refused;        /* a live member has this id: final, so close the handle */
    uint32_t session_timeout_ms;   /* as ZooKeeper granted it; until then, as asked */
    struct zkha_takeover takeover; /* valid while role is ZKHA_ACTIVE */
};

enum zkha_log_level {
    ZKHA_LOG_DEBUG,
    ZKHA_LOG_INFO,
    ZKHA_LOG_WARNING,
    ZKHA_LOG_ERROR,
};

/* What a live member says about itself. It goes when that member's session does. */
struct zkha_note {
    const char *member_id;
    struct zkha_bytes content;
};

struct zkha_options {
    struct zkha_cluster cluster;
    const char *member_id;
    /* Something that no two live processes can share, such as an address that this one listens
     * on. It tells a restart of this member from a second process with its id. With NULL, a
     * restart after a crash waits for the old session to expire. */
    const char *address;
    bool manual; /* run only when zkha_take_over() says so */

    /* Fast takeover from a silent active. If zkha_peer_alive() is not called for suspect_ms, a
     * fit standby challenges the active through ZooKeeper, and takes over if that goes unanswered
     * for challenge_ms. suspect_ms = 0: never; wait for the session to expire. Use it only where
     * all that the active does is fenced by its epoch, as the map is. */
    uint32_t suspect_ms;
    uint32_t challenge_ms; /* 0: 250 */

    uint32_t fence_timeout_ms; /* how long on_fence may take; 0: 2 minutes */

    /* Any field of the state changed. When the role leaves ZKHA_ACTIVE, stop acting at once. No
     * callback here runs inside a call into the library. */
    void (*on_state)(void *arg, const struct zkha_state *state);
    /* Optional. This member won `epoch`, and `predecessor` did not step down cleanly. Make sure
     * that it cannot act, then call zkha_fenced(). */
    void (*on_fence)(void *arg, uint64_t epoch, const char *predecessor);
    /* Optional. Every member's note, this one's too, by id: once connected, and after changes. */
    void (*on_notes)(void *arg, const struct zkha_note *notes, size_t count);
    /* Optional. One line, without a newline. */
    void (*on_log)(void *arg, enum zkha_log_level level, const char *line);
    void *arg;
};

/* Makes a member. It connects and joins the election once the loop runs, so attach a map first.
 * Returns NULL, and fills `error`, if an option is wrong. */
ZKHA_API struct zkha *zkha_open(struct uv_loop_s *loop, const struct zkha_options *options,
                                struct zkha_error *error);

/* Steps down if active, gives up the lock, and frees the member and its map. Commits in progress
 * end with ZKHA_DEPOSED. Keep the loop running: `closed`, which may be NULL, is the last callback,
 * and gets the options' `arg`. From now on, use the member and its map only inside callbacks that
 * come before that one. `ha` may be NULL. */
ZKHA_API void zkha_close(struct zkha *ha, void (*closed)(void *arg));

/* The state as it is now, which on_state may not have reported yet. Valid until the loop next runs,
 * and other calls on the member may update it. */
ZKHA_API const struct zkha_state *zkha_state(const struct zkha *ha);

/* The answer to on_fence, from inside it or later; ignored if term `epoch` is over. After a failure
 * the member gives up the lock, waits, and runs again. */
ZKHA_API void zkha_fenced(struct zkha *ha, uint64_t epoch, bool succeeded);

/* Sets this member's own health: NULL if well, else the problem. An unhealthy member does not
 * run. If it is active it stays so: call zkha_resign() once another could take over. */
ZKHA_API void zkha_set_health(struct zkha *ha, const char *problem);

/* Ends term `epoch`, which this member holds, and lets the others run first. Stop acting before
 * you call it: the successor runs no on_fence. `reason` is for the log, and may be NULL.
 * ZKHA_NOT_ACTIVE: it holds no term. ZKHA_STALE: it holds another. */
ZKHA_API enum zkha_status zkha_resign(struct zkha *ha, uint64_t epoch, const char *reason);

/* Runs now, deposing the holder of term `epoch` if there is one. on_state gives the outcome.
 * ZKHA_UNFIT: it cannot lead now. ZKHA_STALE: the epoch has moved on.
 * ZKHA_IN_USE: the lock belongs to another kind of elector, which no epoch would fence. */
ZKHA_API enum zkha_status zkha_take_over(struct zkha *ha, uint64_t epoch);

/* Evidence about the holder of term `epoch`; ignored once the epoch has moved. */
ZKHA_API void zkha_peer_alive(struct zkha *ha, uint64_t epoch); /* it answered a ping */
ZKHA_API void zkha_peer_dead(struct zkha *ha, uint64_t epoch);  /* its process is surely gone */
/* It says that it fails its health check. A fit standby takes over, unless it is manual. */
ZKHA_API void zkha_peer_unhealthy(struct zkha *ha, uint64_t epoch);

/* Whether this member should answer pings: it holds the lock, ZooKeeper is connected, and
 * neither a commit nor its activation is overdue. */
ZKHA_API bool zkha_is_responsive(const struct zkha *ha);

#define ZKHA_NOTE_MAX_BYTES 4096

/* Sets this member's note, which needs on_notes. Any member may, active or not. Others see it soon,
 * and may never see one that was replaced quickly. No epoch fences a note.
 * ZKHA_INVALID: there is no on_notes. ZKHA_TOO_LARGE: more than ZKHA_NOTE_MAX_BYTES. */
ZKHA_API enum zkha_status zkha_publish(struct zkha *ha, struct zkha_bytes note);

/* ---- The map -------------------------------------------------------------------------------- */

#define ZKHA_KEY_MAX_BYTES 512
#define ZKHA_COMMIT_MAX_BYTES (512 * 1024) /* keys and values, plus 16 bytes for each change */

struct zkha_change {
    struct zkha_bytes key;
    struct zkha_bytes value; /* data == NULL: the key is deleted */
};

/* Called for every change to this member's copy: on the active as it is queued, on a standby as it
 * is read, and in reverse for what a lost term had queued but not stored. A view built from these
 * calls alone therefore always equals the copy. While loading, keys arrive in any order. The
 * callback may read the map, but not commit. */
typedef void zkha_change_fn(void *arg, const struct zkha_change *change);

/* ZKHA_OK: stored, and this member was the active at some moment after zkha_commit() was called.
 * ZKHA_DEPOSED: the term ended first, and the changes may or may not be stored. */
typedef void zkha_commit_fn(void *arg, enum zkha_status status);

/* Attaches the map. Call it at most once, before the loop next runs after zkha_open(). The member
 * then leads only while the store exists (see zkha_format) and its copy has caught up.
 * `on_change` may be NULL. It cannot fail, and the map lives as long as the member. */
ZKHA_API struct zkha_map *zkha_map_open(struct zkha *ha, zkha_change_fn *on_change, void *arg);

/* Applies `changes` to the copy now, and stores them as one unit, after all earlier commits. With
 * no changes it only confirms the lead. Commits made in one turn of the loop travel together.
 *
 * On ZKHA_OK, `done` (which may be NULL) runs once, later, in commit order. On any other result
 * nothing was applied and `done` never runs. Bound what you queue with zkha_map_stats().
 * ZKHA_NOT_ACTIVE: it is a standby. ZKHA_TOO_LARGE: more than ZKHA_COMMIT_MAX_BYTES.
 * ZKHA_INVALID: a key is empty or over ZKHA_KEY_MAX_BYTES, or this is inside on_change. */
ZKHA_API enum zkha_status zkha_commit(struct zkha_map *map, const struct zkha_change *changes,
                                      size_t count, zkha_commit_fn *done, void *arg);

/* The value in this member's copy, queued changes included; data is NULL if there is none. Valid
 * until the next commit, or until the loop next runs. A standby's copy may lag, and an active may
 * have been deposed unawares: to be sure of a value, read it, commit, and wait for ZKHA_OK. */
ZKHA_API struct zkha_bytes zkha_get(const struct zkha_map *map, struct zkha_bytes key);

struct zkha_map_stats {
    uint64_t store_id;   /* random, and new after each zkha_format(); 0 until it is read */
    uint64_t next_batch; /* the difference between two members is the lag */
    uint64_t keys;
    uint64_t live_bytes;
    uint64_t journal_bytes;
    uint64_t queued_bytes; /* committed by this member, and not yet stored */
    uint64_t fenced_writes;
};

/* Takes the same time whatever the map's size. */
ZKHA_API struct zkha_map_stats zkha_map_stats(const struct zkha_map *map);

/* One write that ZooKeeper accepted from this member. */
struct zkha_write {
    uint64_t duration_us;
    size_t bytes; /* of its batch; 0 if it only confirmed the lead */
    size_t changes;
};

typedef void zkha_write_fn(void *arg, const struct zkha_write *write);

/* For metrics. `on_write`, which may be NULL, must not call into the library. */
ZKHA_API void zkha_map_observe(struct zkha_map *map, zkha_write_fn *on_write, void *arg);

/* ---- Administration -------------------------------------------------------------------------
 * These block, need no loop, and fill `error` unless they return ZKHA_OK. They give up when
 * ZooKeeper has not answered for `patience_ms`. */

/* Creates a store that holds `entries`. With `replace`, it takes the place of an existing one,
 * unless a live member is active. An interrupted call leaves no half of a store in service.
 * ZKHA_EXISTS: there is one, and no `replace`. ZKHA_IN_USE: a member is active.
 * ZKHA_STALE: another call got in between. */
ZKHA_API enum zkha_status zkha_format(const struct zkha_cluster *cluster, bool replace,
                                      const struct zkha_change *entries, size_t count,
                                      uint32_t patience_ms, struct zkha_error *error);

struct zkha_reader {
    /* Optional. Each znode of the cluster, with its content and ACL in words. */
    void (*on_znode)(void *arg, const char *path, const char *content, const char *acl);
    /* Each entry, once, of the map as it stood at one moment after the call began. */
    zkha_change_fn *on_entry;
    void *arg;
};

/* Reads a store, live or not. On ZKHA_DAMAGED, on_entry was given all that precedes the damage. */
ZKHA_API enum zkha_status zkha_read(const struct zkha_cluster *cluster,
                                    const struct zkha_reader *reader, uint32_t patience_ms,
                                    struct zkha_error *error);

/* Checks that ZooKeeper answers, accepts the secret, and holds a store that this version reads. */
ZKHA_API enum zkha_status zkha_check(const struct zkha_cluster *cluster, uint32_t patience_ms,
                                     struct zkha_error *error);

/* A znode keeps the ACL that it was made with, until zkha_change_secret(). ZKHA_STALE: the store
 * grants someone more than the cluster's `acl` does. */
ZKHA_API enum zkha_status zkha_check_acl(const struct zkha_cluster *cluster, uint32_t patience_ms,
                                         struct zkha_error *error);

/* Hands every znode of the cluster over to `secret`, under the cluster's ACL. No live member may
 * be active. If it is interrupted, call it again. */
ZKHA_API enum zkha_status zkha_change_secret(const struct zkha_cluster *cluster,
                                             struct zkha_bytes secret, uint32_t patience_ms,
                                             struct zkha_error *error);

#ifdef __cplusplus
}
#endif

#endif
