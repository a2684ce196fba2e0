/* Asks each RM about itself, and the active about the rest. No call waits for another, so an RM
 * that is frozen cannot hide the takeover from it.
 */
#include "rm/cli/watch/watch.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/cli/session.h"
#include "rm/cli/stdout.h"
#include "rm/cli/watch/picture.h"
#include "rm/rpc/link.h"

enum {
    TICK_MS = 200,
    FEED_TICKS = 3,
    ANSWER_MS = 2000,
    NEWEST_JOBS = 50,
};

enum feed_kind {
    FEED_HISTORY,
    FEED_NODES,
    FEED_SUMMARY,
    FEED_NEWEST,
    FEED_COUNT,
};

/* A call that is made again and again. */
struct feed {
    struct watch *watch;
    bool asking;
    void *reply; /* the last; NULL if there is none */
};

struct watched_rm {
    struct feed feed; /* of RmStatus */
    struct rpc_link *link;
    struct error trouble; /* why there is no reply; "" at first */
};

struct watch {
    struct session *session;
    struct watched_rm rms[MAX_RMS];
    struct feed feeds[FEED_COUNT];
    uv_timer_t timer;
    uint64_t ticks;
    uint64_t fed_epoch;
    bool on_screen;
    char *shown;
    json_t *told;
    int status;
    bool done;
};

static void finish(struct watch *watch, int status)
{
    watch->status = status;
    watch->done = true;
    uv_stop(&watch->session->loop);
}

/* ---- The picture ---- */

static const Rm__RmStatus *newest_status(const struct watch *watch)
{
    const Rm__RmStatus *newest = NULL;
    for (size_t i = 0; i < watch->session->config->rm_count; i++) {
        const Rm__RmStatus *status = watch->rms[i].feed.reply;
        if (status && status->active && (!newest || status->epoch > newest->epoch))
            newest = status;
    }
    return newest;
}

static struct pictured_rm picture_rm(const struct watched_rm *rm, const Rm__RmStatus *active)
{
    const Rm__RmStatus *status = rm->feed.reply;
    if (!status)
        return (struct pictured_rm){.known = *rm->trouble.message, .note = rm->trouble.message};
    if (status->active && status != active && rm->feed.asking)
        return (struct pictured_rm){.known = true, .note = "silent since it was deposed"};
    uint64_t lead = active ? active->next_batch : 0;
    return (struct pictured_rm){
        .known = true,
        .state = status == active   ? RM_ACTIVE
                 : *status->problem ? RM_UNHEALTHY
                                    : RM_STANDBY,
        .epoch = status->epoch,
        .lag = lead - MIN(status->next_batch, lead),
        .zookeeper = status->zookeeper_connected,
        .note = status->active || status->fit || *status->problem ? status->problem : "catching up",
    };
}

static void show(struct watch *watch)
{
    struct picture picture = {.config = watch->session->config,
                              .history = watch->feeds[FEED_HISTORY].reply,
                              .nodes = watch->feeds[FEED_NODES].reply,
                              .summary = watch->feeds[FEED_SUMMARY].reply,
                              .newest = watch->feeds[FEED_NEWEST].reply};
    const Rm__RmStatus *active = newest_status(watch);
    for (size_t i = 0; i < picture.config->rm_count; i++) {
        picture.rms[i] = picture_rm(&watch->rms[i], active);
        picture.rms[i].rm = &picture.config->rms[i];
        if (picture.rms[i].state == RM_ACTIVE)
            picture.active = &picture.rms[i];
    }
    if (watch->on_screen)
        screen_show(&picture, &watch->shown);
    else
        changes_show(&picture, watch->session->json, &watch->told);
    if (!stdout_flush())
        finish(watch, EXIT_FAILED);
    uv_update_time(&watch->session->loop); /* a slow reader may have held us up */
}

/* Half a round of answers can show two actives, so the rest are given until the next tick. */
static void show_if_all_answered(struct watch *watch)
{
    for (size_t i = 0; i < watch->session->config->rm_count; i++)
        if (watch->rms[i].feed.asking)
            return;
    show(watch);
}

/* ---- Asking ---- */

static void keep(struct feed *feed, const struct rpc_result *result)
{
    reply_free(feed->reply);
    feed->reply = result->code == RPC_OK ? reply_copy(result->reply) : NULL;
}

static void on_feed(void *arg, const struct rpc_result *result)
{
    struct feed *feed = arg;
    feed->asking = false;
    if (feed->watch->done)
        return;
    keep(feed, result);
    if (result->code == RPC_OK)
        show_if_all_answered(feed->watch);
    else
        finish(feed->watch, result_status(result));
}

static void ask_active(struct watch *watch, enum feed_kind kind, const struct rpc_method *method,
                       const void *request)
{
    struct feed *feed = &watch->feeds[kind];
    if (!feed->asking)
        rpc_client_call(watch->session->client, method, request, (struct rpc_call_options){0},
                        on_feed, feed);
    feed->asking = true;
}

static void ask_about_cluster(struct watch *watch)
{
    Rm__Empty empty = RM__EMPTY__INIT;
    Rm__ListRequest newest = RM__LIST_REQUEST__INIT;
    newest.newest_first = true;
    newest.max_jobs = NEWEST_JOBS;
    ask_active(watch, FEED_HISTORY, &rpc_history, &empty);
    ask_active(watch, FEED_NODES, &rpc_nodes, &empty);
    ask_active(watch, FEED_SUMMARY, &rpc_summary, &empty);
    if (watch->on_screen)
        ask_active(watch, FEED_NEWEST, &rpc_list, &newest);
}

static void on_status(void *arg, const struct rpc_result *result)
{
    struct watched_rm *rm = arg;
    struct watch *watch = rm->feed.watch;
    rm->feed.asking = false;
    /* RPC_STANDBY: it lost the lead while confirming it. Its next answer says more. */
    if (watch->done || result->code == RPC_STANDBY)
        return;
    keep(&rm->feed, result);
    const Rm__RmStatus *status = rm->feed.reply;
    if (!status) {
        error_set(&rm->trouble, "%s", result->message);
    } else if (status->active && status->epoch != watch->fed_epoch) {
        watch->fed_epoch = status->epoch;
        ask_about_cluster(watch);
    }
    show_if_all_answered(watch);
}

static void on_tick(uv_timer_t *timer)
{
    struct watch *watch = timer->data;
    Rm__Empty empty = RM__EMPTY__INIT;
    if (watch->ticks > 0)
        show(watch);
    for (size_t i = 0; i < watch->session->config->rm_count; i++) {
        struct watched_rm *rm = &watch->rms[i];
        if (!rm->feed.asking)
            rpc_link_call(rm->link, &rpc_rm_status, &empty, ANSWER_MS, on_status, rm);
        rm->feed.asking = true;
    }
    if (watch->ticks++ % FEED_TICKS == 0)
        ask_about_cluster(watch);
}

/* ---- The command ---- */

/* It runs last, when the session has closed and so no call is left. */
static void on_closed(uv_handle_t *timer)
{
    struct watch *watch = timer->data;
    for (size_t i = 0; i < COUNT_OF(watch->rms); i++)
        reply_free(watch->rms[i].feed.reply);
    for (size_t i = 0; i < FEED_COUNT; i++)
        reply_free(watch->feeds[i].reply);
    json_decref(watch->told);
    free(watch->shown);
    free(watch);
}

static int watch_cluster(struct session *session)
{
    const struct config *config = session->config;
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->session = session;
    watch->on_screen = !session->json && isatty(STDOUT_FILENO);
    for (size_t i = 0; i < FEED_COUNT; i++)
        watch->feeds[i].watch = watch;
    for (size_t i = 0; i < config->rm_count; i++) {
        watch->rms[i].feed.watch = watch;
        watch->rms[i].link = rpc_link_open(&session->loop, &config->rms[i].address,
                                           &session->credential, NULL, NULL);
    }
    uv_timer_init(&session->loop, &watch->timer);
    watch->timer.data = watch;
    uv_timer_start(&watch->timer, on_tick, 0, TICK_MS);
    session_wait(session, &watch->done);

    for (size_t i = 0; i < config->rm_count; i++)
        rpc_link_close(watch->rms[i].link);
    uv_close((uv_handle_t *)&watch->timer, on_closed);
    return watch->status;
}

static int run_watch(const struct args *args)
{
    return session_run(args, watch_cluster);
}

const struct command ha_watch_command = {
    .name = "watch",
    .summary = "Show the RMs, failovers, nodes and jobs as they change",
    .details = "When piped, it prints how things stand, and then a line for each change. It sits "
               "out any outage; Ctrl-C ends it.",
    .options = {(const struct arg_option[]){
        {"json", NULL, "print each change as a line of JSON", 0},
        {0},
    }},
    .run = run_watch,
};
