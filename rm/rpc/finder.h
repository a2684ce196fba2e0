/* Finds the active. It keeps a link to every RM with a WatchActive call parked on it, and believes
 * the RM that says "active" with the highest epoch. Of two stores, the latest word wins. */
#ifndef RM_RPC_FINDER_H
#define RM_RPC_FINDER_H

#include "rm/rpc/client.h"
#include "rm/rpc/link.h"

struct finder;

/* One term of one RM, over one connection. */
struct lead {
    struct rpc_link *link;
    const Rm__ActiveHint *hint; /* the RM's latest */
    uint64_t serial;            /* differs if the RM, its term or the connection does; never 0 */
};

/* `on_news` runs after each hint and each lost connection. The options must outlive the finder. */
struct finder *finder_open(uv_loop_t *loop, const struct rpc_client_options *options,
                           void (*on_news)(void *arg), void *arg);
/* Safe in any callback. */
void finder_close(struct finder *finder);

/* All zeros if there is none. Valid until the next news. */
struct lead finder_lead(const struct finder *finder);
/* The lead answered as a standby. It counts again after its next hint. */
void finder_doubt(struct finder *finder);

/* What each RM's trouble is. */
void finder_describe(const struct finder *finder, struct error *error);

/* An RM has rejected the credential, and none accepts it. */
struct rejection {
    enum rpc_code code; /* RPC_WRONG_KEY or RPC_DENIED; RPC_OK: that is not so */
    const char *message;
    bool some_unheard; /* another RM has yet to show what it will do */
};

struct rejection finder_rejection(const struct finder *finder);

#endif
