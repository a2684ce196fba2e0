/* From "host:port" to socket addresses.
 *
 * A name is looked up on a detached thread that shares no memory with the loop. libuv's own lookup
 * would not do: its threads are few, so one slow name holds up others, and exit waits for them.
 */
#ifndef RM_RPC_RESOLVER_H
#define RM_RPC_RESOLVER_H

#include <uv.h>

#include "rm/config/config.h"

enum {
    MAX_ENDPOINTS = 4
};

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct endpoints {
    union endpoint list[MAX_ENDPOINTS];
    size_t count;
    char problem[80]; /* why there are none */
};

/* Blocks, unless the host is a number. */
struct endpoints resolve_now(const struct address *address);
/* Returns false if the host is a name. */
bool resolve_number(const struct address *address, struct endpoints *endpoints);

struct lookup;
typedef void lookup_fn(void *arg, const struct endpoints *found);

/* `done` runs later, and the lookup is then over. Returns NULL, with errno, if it cannot start. */
struct lookup *lookup_start(uv_loop_t *loop, const struct address *address, lookup_fn *done,
                            void *arg);
void lookup_cancel(struct lookup *lookup);

#endif
