#include "statestore/problem.h"

#include <inttypes.h>

#include "ha/support.h"

/* Operators read these. docs/library.md says which call each command stands for. */
#define FORMAT "`minirm ha format`"
#define BACKUP "`minirm ha backup`"
#define RESTORE "`minirm ha restore`"

enum zkha_status problem_of_version(const struct layout *layout, const struct version *version,
                                    struct zkha_error *error)
{
    const char *root = layout->root.text;
    if (version->format > STORE_FORMAT)
        ha_refuse(error,
                  "the store at %s has the newer format %" PRIu32 ", and this version reads format "
                  "%d; upgrade this program",
                  root, version->format, STORE_FORMAT);
    else if (version->format == 0 || version->store_id == 0)
        ha_refuse(
            error,
            "there is no store at %s in ZooKeeper; check the servers and the cluster id, then "
            "create a store with " FORMAT " or put a backup back with " RESTORE,
            root);
    else if (version->incomplete)
        ha_refuse(error,
                  "the store at %s is incomplete; if no format or restore is under way, run the "
                  "one that was interrupted again",
                  root);
    else
        return ZKHA_OK;
    return ZKHA_NO_STORE;
}

enum zkha_status problem_denied(const char *path, struct zkha_error *error)
{
    ha_refuse(error,
              "ZooKeeper denies access to %s; use the key that this cluster's store was "
              "made with, or another cluster id",
              path);
    return ZKHA_DENIED;
}

enum zkha_status problem_damaged(const char *path, const char *flaw, struct zkha_error *error)
{
    ha_refuse(error,
              "%s is damaged: %s; save all that precedes the damage with " BACKUP
              ", then put that back with " RESTORE,
              path, flaw);
    return ZKHA_DAMAGED;
}

enum zkha_status problem_rewound(const struct layout *layout, uint64_t lost_batch,
                                 struct zkha_error *error)
{
    ha_refuse(error,
              "the store at %s went back in time: batch %" PRIu64 ", which this member has seen, "
              "is lost, and a restart would only hide that; bring back ZooKeeper's newer data, or "
              "accept the loss: save what is left with " BACKUP
              ", then put that back with " RESTORE,
              layout->root.text, lost_batch);
    return ZKHA_DAMAGED;
}
