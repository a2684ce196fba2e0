/* Keeps HTTP to the rule of server.h: what speaks as the active leaves only after a commit that was
 * sent after it was written. If that commit fails or takes too long, the answer is written again
 * in a standby's voice.
 */
#include "rm/web/web.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/web/routes.h"

enum {
    MIN_CONFIRM_MS = 1000,
    MAX_CONFIRM_MS = 5000,
};

struct web {
    struct server *server;
    struct http *http; /* NULL if it is off, or closed */
    struct measures measures;
    /* One commit at a time serves all, so that requests cannot pile commits up. */
    TAILQ_HEAD(exchange_list, exchange) confirming, next;
    bool is_committing;
    uv_timer_t deadline;
    uv_prepare_t turn;
    int open_handles;
};

/* By then a standby would have taken over from an active that was cut off. */
static uint64_t confirm_within_ms(const struct config *config)
{
    uint64_t takeover_ms = config->ha.suspect_after_ms + config->ha.challenge_timeout_ms;
    return MIN(MAX(takeover_ms, MIN_CONFIRM_MS), MAX_CONFIRM_MS);
}

static void doubt(struct exchange *exchange)
{
    exchange->doubted = true;
    if (exchange->slices == 0)
        http_redo(exchange);
    else
        http_abort(exchange);
}

static void on_deadline(uv_timer_t *timer);

/* Gives up on the exchanges that are overdue, and sets the timer for the next. */
static void expire(struct web *web)
{
    for (;;) {
        struct exchange_list *list = TAILQ_EMPTY(&web->confirming) ? &web->next : &web->confirming;
        struct exchange *oldest = TAILQ_FIRST(list);
        if (!oldest)
            return;
        uint64_t due_ms = oldest->waiting_since_ms + confirm_within_ms(web->server->config);
        uint64_t now_ms = uv_now(web->server->loop);
        if (due_ms > now_ms) {
            uv_timer_start(&web->deadline, on_deadline, due_ms - now_ms, 0);
            return;
        }
        TAILQ_REMOVE(list, oldest, link);
        doubt(oldest);
    }
}

static void on_deadline(uv_timer_t *timer)
{
    expire(timer->data);
}

static void release(struct web *web, bool confirmed)
{
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&web->confirming));) {
        TAILQ_REMOVE(&web->confirming, exchange, link);
        (confirmed ? http_send : doubt)(exchange);
    }
}

static void on_commit(void *arg, enum zkha_status status);

static void commit_next(struct web *web)
{
    if (web->is_committing || TAILQ_EMPTY(&web->next))
        return;
    TAILQ_CONCAT(&web->confirming, &web->next, link);
    web->is_committing = zkha_commit(web->server->map, NULL, 0, on_commit, web) == ZKHA_OK;
    if (!web->is_committing)
        release(web, false);
}

static void free_when_unused(struct web *web)
{
    if (web->open_handles == 0 && !web->is_committing)
        free(web);
}

static void on_commit(void *arg, enum zkha_status status)
{
    struct web *web = arg;
    web->is_committing = false;
    /* What was written in a lost term cannot be confirmed by a later one. */
    if (status != ZKHA_OK)
        TAILQ_CONCAT(&web->confirming, &web->next, link);
    release(web, status == ZKHA_OK);
    commit_next(web);
    free_when_unused(web);
}

static void on_exchange(void *arg, struct exchange *exchange)
{
    struct web *web = arg;
    struct view view = {.server = web->server,
                        .measures = &web->measures,
                        .exchange = exchange,
                        .leading = web->server->active && !exchange->doubted};
    if (exchange->slices > 0 && !view.leading) {
        http_abort(exchange);
    } else if (route_request(&view)) {
        exchange->waiting_since_ms = uv_now(web->server->loop);
        TAILQ_INSERT_TAIL(&web->next, exchange, link);
        commit_next(web);
        expire(web);
    } else {
        http_send(exchange);
    }
}

/* ---- The service ---- */

static void on_turn(uv_prepare_t *turn)
{
    struct web *web = turn->data;
    measures_add_turn(&web->measures);
}

static void *web_open(struct server *server, struct error *error)
{
    const struct address *address = &server->self->http;
    struct web *web = xmalloc(sizeof *web);
    *web = (struct web){.server = server, .measures = measures_new(), .open_handles = 2};
    if (address->text && !(web->http = http_open(server->loop, address, on_exchange, web, error))) {
        error_wrap(error, "rm.%s.http", server->self->id);
        free(web);
        return NULL;
    }
    TAILQ_INIT(&web->confirming);
    TAILQ_INIT(&web->next);
    uv_timer_init(server->loop, &web->deadline);
    uv_prepare_init(server->loop, &web->turn);
    web->deadline.data = web->turn.data = web;
    if (web->http) {
        log_info("the live page is at http://%s/", address->text);
        uv_prepare_start(&web->turn, on_turn);
    }
    zkha_map_observe(server->map, measures_add_write, &web->measures);
    return web;
}

static void on_closed(uv_handle_t *handle)
{
    struct web *web = handle->data;
    web->open_handles--;
    free_when_unused(web);
}

static void web_close(void *self)
{
    struct web *web = self;
    zkha_map_observe(web->server->map, NULL, NULL);
    if (web->http)
        http_close(web->http);
    TAILQ_INIT(&web->confirming);
    TAILQ_INIT(&web->next);
    uv_close((uv_handle_t *)&web->deadline, on_closed);
    uv_close((uv_handle_t *)&web->turn, on_closed);
}

static void web_activate(void *self)
{
    struct web *web = self;
    measures_add_takeover(&web->measures, &zkha_state(web->server->ha)->takeover);
}

const struct service web_service = {
    .open = web_open,
    .close = web_close,
    .activate = web_activate,
};
