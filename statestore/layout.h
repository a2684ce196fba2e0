/* Where a cluster's store is in ZooKeeper, and what its small znodes hold. Pure. */
#ifndef STATESTORE_LAYOUT_H
#define STATESTORE_LAYOUT_H

#include "ha/access.h"

#define STORES_PATH "/rmstore"

enum {
    STORE_FORMAT = 1,
    FIRST_BATCH = 1, /* of a new store */
    PATH_BYTES = HA_NAME_MAX_BYTES + 64,
};

struct path {
    char text[PATH_BYTES];
};

struct layout {
    struct path home; /* STORES_PATH/<cluster id> */
    struct path root;
    struct path version;
    struct path epoch;
    struct path batches; /* holds the number of the first live batch */
    struct path fencing_lock;
    struct path election; /* the elector's, which administration looks at too */
    struct path lock;
};

/* The id has passed ha_name_check(). */
void layout_init(struct layout *layout, const char *cluster_id);
struct path layout_batch(const struct layout *layout, uint64_t number);
bool path_is_under(const char *path, const struct path *parent);

/* The content of a small znode. */
struct note {
    char data[32];
    size_t size;
};

struct zkha_bytes note_bytes(const struct note *note);

struct note first_encode(uint64_t first);
bool first_decode(struct zkha_bytes bytes, uint64_t *first);

struct version {
    uint32_t format; /* 0: there is no version node, or it cannot be read */
    uint64_t store_id;
    bool incomplete;
};

struct note version_encode(uint64_t store_id, bool incomplete);
struct version version_decode(struct zkha_bytes bytes);

#endif
