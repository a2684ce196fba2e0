#include "rm/zkfc/founder.h"

enum {
    PATIENCE_MS = 2000 /* an attempt cannot be cancelled, and stopping waits for it */
};

static void create_store(uv_work_t *work)
{
    struct founder *founder = work->data;
    founder->status = zkha_format(founder->cluster, false, NULL, 0, PATIENCE_MS, &founder->error);
}

static void on_done(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct founder *founder = work->data;
    founder->working = false;
    founder->on_done(founder, founder->status, founder->error.message);
}

void founder_try(struct founder *founder, uv_loop_t *loop)
{
    founder->working = true;
    founder->work.data = founder;
    uv_queue_work(loop, &founder->work, create_store, on_done);
}
