/* The election's znodes as they stood at one moment, and the writes that change them. */
#ifndef HA_ELECTOR_VIEW_H
#define HA_ELECTOR_VIEW_H

#include "ha/access.h"

#define HA_ADDRESS_MAX_BYTES 300

/* A win leaves the lock at this version, and a challenge and its answer add one each. Hadoop's
 * elector leaves it at 0, so a write that names a version can never hit a lock of Hadoop's. */
#define HA_LOCK_FIRST_VERSION 2

/* Whom a znode's content names. */
enum ha_kin {
    HA_STRANGER,
    HA_SAME_ADDRESS, /* another process with our id and address: we are its restart */
    HA_THIS_PROCESS,
};

struct ha_znode {
    bool exists;
    int32_t version;
    int64_t owner; /* the session of an ephemeral znode */

    /* Its content. */
    char member[HA_NAME_MAX_BYTES + 1];
    char address[HA_ADDRESS_MAX_BYTES + 1];
    uint64_t process;
    int64_t session;
    uint64_t epoch;
    enum ha_kin kin;
};

struct ha_view {
    struct ha_znode lock;
    struct ha_znode epoch;
    struct ha_znode breadcrumb;
    struct ha_znode seat; /* ephemeral, and named for our member id */
};

/* Each is one multi, which holds only if the znodes that it depends on still match the view. */
enum ha_write_kind {
    HA_WRITE_NONE,
    HA_WRITE_DIRECTORY,
    HA_WRITE_EPOCH_NODE,
    HA_WRITE_SEAT,  /* take it, in place of any that is there */
    HA_WRITE_KNOCK, /* ask whether the seat's holder is alive */
    HA_WRITE_STAY,  /* answer a knock */
    HA_WRITE_WIN,   /* bump the epoch and take the lock, in place of any that is there */
    /* The rest start with the epoch check. */
    HA_WRITE_CONFIRM, /* only that */
    HA_WRITE_BREADCRUMB,
    HA_WRITE_CHALLENGE,
    HA_WRITE_ANSWER,
    HA_WRITE_UNLOCK,
};

struct ha_write {
    enum ha_write_kind kind;
    uint64_t epoch;       /* win */
    bool with_breadcrumb; /* win: write it too. Unlock: delete it too */
};

/* An odd version is a question, "are you alive?", that the znode's owner has yet to answer. */
static inline bool ha_is_questioned(const struct ha_znode *znode)
{
    return znode->version % 2 != 0;
}

/* Whether the lock's holder won the current epoch, so that the next epoch fences it. */
static inline bool ha_lock_is_fenceable(const struct ha_view *view)
{
    return view->lock.owner != 0 && view->lock.owner == view->epoch.session;
}

#endif
