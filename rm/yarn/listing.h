/* Lists applications. Hadoop's list has no pages, so it is put together over as many turns of the
 * loop as it takes, newest job first. */
#ifndef RM_YARN_LISTING_H
#define RM_YARN_LISTING_H

#include "rm/yarn/handlers.h"

/* Must answer the call. `filter` is the listing's own. */
typedef void listing_done_fn(struct server *server, struct rpc_call *call,
                             const Yarn__ListRequest *filter, ProtobufCBinaryData *reports,
                             size_t count);

/* Copies `filter`. Either `done` runs later, or the call is refused. */
void listing_start(struct adaptor *adaptor, struct rpc_call *call, const Yarn__ListRequest *filter,
                   listing_done_fn *done);

/* The service's `advance` and `deactivate`. */
bool listings_advance(void *arg);
void listings_abandon(void *arg);

#endif
