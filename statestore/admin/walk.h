/* Listing znodes. */
#ifndef STATESTORE_ADMIN_WALK_H
#define STATESTORE_ADMIN_WALK_H

#include "statestore/admin/client.h"

struct listing {
    char **paths; /* numbers sort as numbers */
    size_t count;
};

/* Free the listing whatever the result. */
enum zk_code list_children(struct client *client, const char *path, struct listing *listing);
void listing_free(struct listing *listing);

typedef enum zk_code walk_fn(struct client *client, const char *path, void *arg);

/* Visits each znode of the cluster, a parent before its children. One that vanishes meanwhile is
 * passed over; any other failure ends the walk. */
enum zkha_status walk_cluster(struct client *client, walk_fn *visit, void *arg);

#endif
