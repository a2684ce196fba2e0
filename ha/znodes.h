/* The election's znodes: reads them into a view, and turns the elector's writes into multis.
 *
 *   /yarn-leader-election/<cluster>/
 *       ActiveStandbyElectorLock  ephemeral, as in Hadoop
 *       ActiveBreadCrumb          as in Hadoop
 *       Member-<id>               ephemeral: the seat of the one live process with that id
 *       Notes/<id>                ephemeral: see roster.h
 *       EpochNode                 unless the guarded part has its own
 */
#ifndef HA_ZNODES_H
#define HA_ZNODES_H

#include "ha/elector/elector.h"

#define HA_ELECTION_ROOT "/yarn-leader-election"
#define HA_LOCK_NAME "ActiveStandbyElectorLock"
#define HA_BREADCRUMB_NAME "ActiveBreadCrumb"
#define HA_SEAT_PREFIX "Member-"

enum ha_path {
    HA_PATH_LOCK,
    HA_PATH_EPOCH,
    HA_PATH_BREADCRUMB,
    HA_PATH_SEAT,
    HA_PATH_COUNT,
};

struct ha_znodes {
    /* Set these, then call ha_znodes_init(). All are borrowed. */
    struct ha_host *host;
    const struct ha_access *access;
    const char *cluster_id, *member_id, *address;
    void (*on_done)(void *arg, struct ha_event event); /* HA_EV_READ or HA_EV_WRITTEN */
    void *arg;

    uint64_t process;
    char *directory;
    char *paths[HA_PATH_COUNT];

    /* The read in progress. */
    struct zk_session *session;
    struct ha_view view;
    size_t replies_owed;
    enum zk_code code;
    bool torn;
};

void ha_znodes_init(struct ha_znodes *znodes);
void ha_znodes_free(struct ha_znodes *znodes);

/* Leaves a watch on each path, whether or not its znode exists. */
void ha_znodes_read(struct ha_znodes *znodes, struct zk_session *session);
void ha_znodes_write(struct ha_znodes *znodes, struct zk_session *session, int64_t session_id,
                     const struct ha_view *view, const struct ha_write *write);

#endif
