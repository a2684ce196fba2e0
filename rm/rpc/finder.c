#include "rm/rpc/finder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/rpc/frame.h"
#include "rm/rpc/link_send.h"
#include "rm/rpc/methods.h"

enum {
    DEFAULT_HOLD_MS = 2000,
    SILENCE_MS = 3000, /* past the hold, before a connection is given up */
    REFUSED_WATCH_PAUSE_MS = 500,
};

struct watched_rm {
    struct finder *finder;
    const struct config_rm *config;
    struct rpc_link *link;
    bool connected;
    bool watching;
    Rm__ActiveHint *hint; /* NULL: none on this connection */
    bool doubted;
    uint64_t serial;
    enum rpc_code trouble; /* RPC_OK: none */
    char *trouble_message;
};

struct finder {
    uv_timer_t pause; /* before asking again an RM that refused to be watched */
    const struct rpc_client_options *options;
    void (*on_news)(void *arg);
    void *arg;
    bool closed;
    uint64_t store_id; /* of the latest RM to say "active" */
    uint64_t epoch;    /* the highest that an active has named in that store */
    uint64_t last_serial;
    size_t rm_count;
    struct watched_rm rms[];
};

static bool leads(const struct watched_rm *rm)
{
    return rm->hint && rm->hint->active && !rm->doubted &&
           rm->hint->store_id == rm->finder->store_id && rm->hint->epoch == rm->finder->epoch;
}

struct lead finder_lead(const struct finder *finder)
{
    for (const struct watched_rm *rm = finder->rms; rm < finder->rms + finder->rm_count; rm++)
        if (leads(rm))
            return (struct lead){rm->link, rm->hint, rm->serial};
    return (struct lead){0};
}

void finder_doubt(struct finder *finder)
{
    for (size_t i = 0; i < finder->rm_count; i++)
        finder->rms[i].doubted |= leads(&finder->rms[i]);
}

/* ---- Watching ------------------------------------------------------------------------------- */

static void on_watch_done(void *arg, const struct rpc_result *result);

static void watch(struct watched_rm *rm)
{
    uint32_t hold_ms = rm->finder->options->watch_hold_ms;
    Rm__WatchActiveRequest known = RM__WATCH_ACTIVE_REQUEST__INIT;
    known.hold_ms = hold_ms ? hold_ms : DEFAULT_HOLD_MS;
    if (rm->hint) {
        known.known = true;
        known.active = rm->hint->active;
        known.epoch = rm->hint->epoch;
    }
    struct buffer body = {0};
    message_pack(&body, &known);
    struct link_request request = {
        .method = &rpc_watch_active,
        .body = buffer_bytes(&body),
        .deadline_ms = (uint64_t)known.hold_ms + SILENCE_MS,
        .proves_life = true,
    };
    link_send(rm->link, &request, on_watch_done, rm);
    buffer_clear(&body);
    rm->watching = true;
}

static void on_pause_over(uv_timer_t *pause)
{
    struct finder *finder = pause->data;
    for (struct watched_rm *rm = finder->rms; rm < finder->rms + finder->rm_count; rm++)
        if (rm->connected && !rm->watching)
            watch(rm);
}

/* The lead is moving, perhaps to an RM that restarted while its link was backing off. */
static void hurry_others(const struct watched_rm *rm)
{
    for (size_t i = 0; i < rm->finder->rm_count; i++)
        if (&rm->finder->rms[i] != rm)
            rpc_link_hurry(rm->finder->rms[i].link);
}

static void take_hint(struct watched_rm *rm, const Rm__ActiveHint *hint)
{
    struct finder *finder = rm->finder;
    if (rm->hint && !hint->active && (rm->hint->active || hint->epoch != rm->hint->epoch))
        hurry_others(rm);
    if (!leads(rm) || hint->epoch != rm->hint->epoch || hint->store_id != rm->hint->store_id)
        rm->serial = ++finder->last_serial;
    if (hint->active && (hint->store_id != finder->store_id || hint->epoch > finder->epoch)) {
        finder->store_id = hint->store_id;
        finder->epoch = hint->epoch;
    }
    message_free(rm->hint);
    rm->hint = message_copy(hint);
    rm->doubted = false;
    rm->trouble = RPC_OK;
    watch(rm);
    finder->on_news(finder->arg);
}

static void take_trouble(struct watched_rm *rm, enum rpc_code code, const char *message)
{
    struct finder *finder = rm->finder;
    bool is_new = code != rm->trouble;
    if (rm->hint && rm->hint->active)
        hurry_others(rm);
    message_free(rm->hint);
    rm->hint = NULL;
    rm->trouble = code;
    free(rm->trouble_message);
    rm->trouble_message = xstrdup(message);
    finder->on_news(finder->arg);
    if (is_new && !finder->closed && finder->options->on_trouble)
        finder->options->on_trouble(finder->options->arg, rm->config->id, code, message);
}

static void on_watch_done(void *arg, const struct rpc_result *result)
{
    struct watched_rm *rm = arg;
    rm->watching = false;
    if (result->code == RPC_OK) {
        take_hint(rm, result->reply);
    } else if (result->code <= RPC_FAILED) { /* the link tells of every other failure */
        uv_timer_start(&rm->finder->pause, on_pause_over, REFUSED_WATCH_PAUSE_MS, 0);
        take_trouble(rm, result->code, result->message);
    }
}

static void on_link_change(void *arg, enum rpc_code code, const char *message)
{
    struct watched_rm *rm = arg;
    rm->connected = code == RPC_OK;
    if (rm->connected)
        watch(rm);
    else
        take_trouble(rm, code, message);
}

/* ---- Explaining ----------------------------------------------------------------------------- */

static void describe_rm(const struct watched_rm *rm, FILE *text)
{
    const Rm__ActiveHint *hint = rm->hint;
    fprintf(text, "%s: ", rm->config->id);
    if (rm->trouble != RPC_OK)
        fputs(rm->trouble_message, text);
    else if (!hint)
        fprintf(text, "no answer from %s", rm->config->address.text);
    else if (hint->problem[0])
        fputs(hint->problem, text);
    else if (leads(rm))
        fputs("it says that it is active, but has not answered", text);
    else if (hint->active && !rm->doubted)
        fprintf(text, "it claims epoch %" PRIu64 ", which is over", hint->epoch);
    else
        fputs("standby", text);
}

void finder_describe(const struct finder *finder, struct error *error)
{
    *error = (struct error){0};
    FILE *text = fmemopen(error->message, sizeof error->message - 1, "w");
    for (size_t i = 0; text && i < finder->rm_count; i++) {
        fputs(i > 0 ? "; " : "", text);
        describe_rm(&finder->rms[i], text);
    }
    if (text)
        fclose(text);
}

struct rejection finder_rejection(const struct finder *finder)
{
    struct rejection rejection = {.code = RPC_OK};
    for (const struct watched_rm *rm = finder->rms; rm < finder->rms + finder->rm_count; rm++) {
        if (rm->hint)
            return (struct rejection){.code = RPC_OK};
        if (rm->trouble == RPC_WRONG_KEY || rm->trouble == RPC_DENIED) {
            rejection.code = rm->trouble;
            rejection.message = rm->trouble_message;
        }
        rejection.some_unheard |= rm->trouble == RPC_OK;
    }
    return rejection;
}

/* ---- Life ----------------------------------------------------------------------------------- */

struct finder *finder_open(uv_loop_t *loop, const struct rpc_client_options *options,
                           void (*on_news)(void *arg), void *arg)
{
    size_t count = options->config->rm_count;
    struct finder *finder = xcalloc(1, sizeof *finder + count * sizeof finder->rms[0]);
    *finder =
        (struct finder){.options = options, .on_news = on_news, .arg = arg, .rm_count = count};
    uv_timer_init(loop, &finder->pause);
    finder->pause.data = finder;
    for (size_t i = 0; i < count; i++) {
        struct watched_rm *rm = &finder->rms[i];
        rm->finder = finder;
        rm->config = &options->config->rms[i];
        rm->link =
            rpc_link_open(loop, &rm->config->address, &options->credential, on_link_change, rm);
    }
    return finder;
}

static void on_closed(uv_handle_t *pause)
{
    struct finder *finder = pause->data;
    for (size_t i = 0; i < finder->rm_count; i++) {
        message_free(finder->rms[i].hint);
        free(finder->rms[i].trouble_message);
    }
    free(finder);
}

void finder_close(struct finder *finder)
{
    finder->closed = true;
    for (size_t i = 0; i < finder->rm_count; i++)
        rpc_link_close(finder->rms[i].link);
    uv_close((uv_handle_t *)&finder->pause, on_closed);
}
