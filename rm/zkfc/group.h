/* A service's sidecars as one of them, or an operator's command, sees them through libzkha. */
#ifndef RM_ZKFC_GROUP_H
#define RM_ZKFC_GROUP_H

#include <uv.h>

#include "proto/zkfc.pb-c.h"
#include "rm/base/limits.h"
#include "rm/config/key.h"

struct group_note {
    char *id;
    Rm__Note *note;
};

struct group {
    struct zkha *ha;
    struct zkha_map *map;

    Rm__Primary *primary; /* NULL: no copy has been active yet */
    bool has_notes;       /* they have been read at least once */
    struct group_note *notes;
    size_t note_count;

    /* Set these first. on_change runs inside group_store() too, so it should only take note. */
    void (*on_change)(struct group *group);
    void (*on_log)(void *arg, enum zkha_log_level level, const char *line);
};

/* Each service has an election and a store of its own, beside the RMs'. The result points into the
 * arguments. */
struct group_id {
    char text[2 * MAX_NAME_BYTES + 8];
};

struct zkha_cluster group_cluster(const struct config *config, const struct secret *key,
                                  const struct config_zkfc *service, struct group_id *id);

/* With `address` NULL it joins as an onlooker, which never leads. */
bool group_join(struct group *group, uv_loop_t *loop, const struct zkha_cluster *cluster,
                const char *id, const char *address, struct error *error);
/* Keep `group` until the loop has run out. */
void group_leave(struct group *group);

/* NULL if that member has none. */
const Rm__Note *group_note(const struct group *group, const char *id);
/* The operator's wish that stands, or NULL. */
const Rm__Wish *group_wish(const struct group *group);

void group_publish(struct group *group, const Rm__Note *note);
/* As zkha_commit(). With `primary` NULL, it only confirms the lead. */
enum zkha_status group_store(struct group *group, const Rm__Primary *primary, zkha_commit_fn *done,
                             void *arg);

#endif
