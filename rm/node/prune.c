#include "rm/node/prune.h"

#include "rm/node/workdir.h"
#include "rm/rpc/methods.h"

enum {
    JOBS_PER_CALL = 2000,
    PAUSE_MS = 1000,
};

static void step(struct prune *prune);

static void on_pause_over(uv_timer_t *timer)
{
    step(timer->data);
}

static void on_answer(void *arg, const void *message, uint64_t sent_ms)
{
    (void)sent_ms;
    struct prune *prune = arg;
    const Rm__PruneReply *reply = message;
    for (size_t i = 0; i < reply->n_gone; i++)
        workdir_remove(prune->timer.loop,
                       job_output_path(prune->session->store_id, reply->gone[i]));
    uv_timer_start(&prune->timer, on_pause_over, PAUSE_MS, 0);
}

static void end_round(struct prune *prune)
{
    if (prune->round)
        closedir(prune->round);
    prune->round = NULL;
}

static size_t next_jobs(struct prune *prune, uint64_t jobs[JOBS_PER_CALL])
{
    size_t count = 0;
    while (prune->round && count < JOBS_PER_CALL) {
        const struct dirent *entry = readdir(prune->round);
        if (!entry)
            end_round(prune);
        else if ((jobs[count] = strtoull(entry->d_name, NULL, 10)))
            count++;
    }
    return count;
}

static void step(struct prune *prune)
{
    prune->busy = prune->round || prune->jobs_dropped != prune->jobs_dropped_taken;
    if (!prune->busy)
        return;
    if (!prune->round) {
        prune->jobs_dropped_taken = prune->jobs_dropped;
        prune->round = opendir(store_output_path(prune->session->store_id).text);
    }
    uint64_t jobs[JOBS_PER_CALL];
    Rm__PruneRequest request = RM__PRUNE_REQUEST__INIT;
    request.session = prune->session->id;
    request.jobs = jobs;
    request.n_jobs = next_jobs(prune, jobs);
    if (request.n_jobs)
        session_call(prune->session, &rpc_prune, &request, on_answer, prune);
    else
        uv_timer_start(&prune->timer, on_pause_over, PAUSE_MS, 0);
}

void prune_note_dropped(struct prune *prune, uint64_t jobs_dropped)
{
    if (jobs_dropped <= prune->jobs_dropped)
        return;
    prune->jobs_dropped = jobs_dropped;
    if (!prune->busy)
        step(prune);
}

static bool store_is_in_use(void *arg, uint64_t store_id)
{
    const struct session *session = arg;
    return store_id == session->store_id || tasks_hold_any_of(session->tasks, store_id);
}

void prune_earlier_stores(struct prune *prune)
{
    workdir_sweep(prune->timer.loop, OUTPUT_PATH, store_is_in_use, prune->session);
}

void prune_reset(struct prune *prune)
{
    end_round(prune);
    uv_timer_stop(&prune->timer);
    prune->busy = false;
    prune->jobs_dropped = prune->jobs_dropped_taken = 0;
}

void prune_open(struct prune *prune, uv_loop_t *loop, struct session *session)
{
    *prune = (struct prune){.session = session};
    uv_timer_init(loop, &prune->timer);
    prune->timer.data = prune;
}

void prune_close(struct prune *prune)
{
    uv_close((uv_handle_t *)&prune->timer, NULL);
}
