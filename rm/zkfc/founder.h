/* Creates the service's store, if there is none, off the loop. That is safe where it would not be
 * for an RM: an empty store promotes nobody.
 */
#ifndef RM_ZKFC_FOUNDER_H
#define RM_ZKFC_FOUNDER_H

#include <uv.h>
#include <zkha.h>

struct founder {
    /* Set these. */
    const struct zkha_cluster *cluster;
    /* An attempt has ended. With ZKHA_UNREACHABLE or ZKHA_STALE, another may do better. */
    void (*on_done)(struct founder *founder, enum zkha_status status, const char *message);

    bool working;
    uv_work_t work;
    enum zkha_status status;
    struct zkha_error error;
};

void founder_try(struct founder *founder, uv_loop_t *loop);

#endif
