#include "rm/zkfc/founder.h"

enum {
    PATIENCE_MS = 2000 /* an attempt cannot be cancelled, and stopping waits for it */
};

void founder_try_now(struct founder *founder)
{
    switch (zkha_format(founder->cluster, false, NULL, 0, PATIENCE_MS, &founder->error)) {
    case ZKHA_UNREACHABLE:
    case ZKHA_STALE:
        founder->outcome = FOUNDING_UNSURE;
        break;
    case ZKHA_DENIED:
    case ZKHA_INVALID:
        founder->outcome = FOUNDING_REFUSED;
        break;
    default:
        founder->outcome = FOUNDING_DONE;
    }
}

static void create_store(uv_work_t *work)
{
    founder_try_now(work->data);
}

static void on_done(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct founder *founder = work->data;
    founder->working = false;
    founder->on_done(founder);
}

void founder_try(struct founder *founder, uv_loop_t *loop)
{
    founder->working = true;
    founder->work.data = founder;
    uv_queue_work(loop, &founder->work, create_store, on_done);
}
