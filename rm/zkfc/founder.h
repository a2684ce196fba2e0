/* Creates the service's store, if there is none. That is safe where it would not be for an RM: an
 * empty store promotes nobody.
 */
#ifndef RM_ZKFC_FOUNDER_H
#define RM_ZKFC_FOUNDER_H

#include <uv.h>
#include <zkha.h>

enum founding {
    FOUNDING_DONE, /* there is a store */
    FOUNDING_UNSURE,
    FOUNDING_REFUSED, /* see `error` */
};

struct founder {
    /* Set these. */
    const struct zkha_cluster *cluster;
    void (*on_done)(struct founder *founder); /* an attempt off the loop has ended */

    bool working;
    uv_work_t work;
    enum founding outcome;
    struct zkha_error error;
};

/* One attempt that blocks, and does not call on_done. */
void founder_try_now(struct founder *founder);
void founder_try(struct founder *founder, uv_loop_t *loop);

#endif
