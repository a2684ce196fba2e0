/* The active's own work: moving jobs along after anything has changed. */
#include "rm/base/units.h"
#include "rm/model/chores.h"
#include "rm/model/scheduler.h"
#include "rm/server/services.h"

static bool advance(void *arg)
{
    struct server *server = arg;
    struct model *model = server->model;
    uint64_t now_ms = wall_clock_ms();
    bool more = chores_do(model, now_ms);
    more |= schedule(model, now_ms);
    /* Whoever waits for a job hears of its end before it can be dropped. */
    more |= holds_resume_due(&server->holds) || chores_drop_old_jobs(model);
    return more || !TAILQ_EMPTY(&model->chores);
}

const struct service dispatch_service = {.advance = advance};
