#include "rm/cli/admin/survey.h"

#include <stdlib.h>
#include <strings.h>

#include "rm/base/alloc.h"

enum {
    ANSWER_MS = 2000,
    STRAGGLER_MS = 500, /* for the others, once the active has answered */
    PAUSE_MS = 20,
};

static void end_wait(struct survey *survey)
{
    survey->done = true;
    uv_timer_stop(&survey->timer);
    uv_stop(&survey->session->loop);
}

static void on_timer(uv_timer_t *timer)
{
    end_wait(timer->data);
}

static void wait_at_most(struct survey *survey, uint64_t limit_ms)
{
    survey->done = false;
    uv_timer_start(&survey->timer, on_timer, limit_ms, 0);
    session_wait(survey->session, &survey->done);
}

static void note_status(struct surveyed *rm, const Rm__RmStatus *status)
{
    if (strcasecmp(status->rm_id, rm->rm->id) != 0) {
        error_set(&rm->problem, "the RM at %s calls itself %s; check its --id and configuration",
                  rm->rm->address.text, status->rm_id);
        return;
    }
    rm->state = status->active ? RM_ACTIVE : *status->problem ? RM_UNHEALTHY : RM_STANDBY;
    error_set(&rm->problem, "%s", status->problem);
    rm->fit = status->fit;
    rm->zookeeper_connected = status->zookeeper_connected;
    rm->epoch = status->epoch;
    rm->next_batch = status->next_batch;
}

static bool all_answered(const struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->rms[i].asking)
            return false;
    return true;
}

static void on_answer(void *arg, const struct rpc_result *result)
{
    struct surveyed *rm = arg;
    struct survey *survey = rm->survey;
    rm->asking = false;
    rm->code = result->code;
    if (result->code == RPC_CANCELLED)
        return;

    if (result->code == RPC_OK)
        note_status(rm, result->reply);
    else if (result->code == RPC_STANDBY) /* it lost the lead while confirming it */
        note_status(rm, &(Rm__RmStatus){.rm_id = rm->rm->id, .problem = ""});
    else
        error_set(&rm->problem, "%s", result->message);

    if (all_answered(survey))
        end_wait(survey);
    else if (rm->state == RM_ACTIVE && uv_timer_get_due_in(&survey->timer) > STRAGGLER_MS)
        uv_timer_start(&survey->timer, on_timer, STRAGGLER_MS, 0);
}

static void hang_up(struct surveyed *rm)
{
    if (rm->link)
        rpc_link_close(rm->link);
    rm->link = NULL;
}

static void ask(struct surveyed *rm, const struct rpc_method *method, const void *request)
{
    struct session *session = rm->survey->session;
    uv_update_time(&session->loop);
    if (!rm->link)
        rm->link =
            rpc_link_open(&session->loop, &rm->rm->address, &session->credential, NULL, NULL);
    rm->asking = true;
    rm->state = RM_UNREACHABLE;
    rm->fit = false;
    error_set(&rm->problem, "no answer from %s", rm->rm->address.text);
    rpc_link_call(rm->link, method, request, session->patience_ms, on_answer, rm);
}

static void await_answers(struct survey *survey, uint64_t limit_ms)
{
    wait_at_most(survey, limit_ms);
    for (size_t i = 0; i < survey->count; i++)
        if (survey->rms[i].code != RPC_OK || survey->rms[i].asking)
            hang_up(&survey->rms[i]);
}

/* Two can both say "active", one just before a failover and one just after. */
static void find_active(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->rms[i].epoch > survey->epoch)
            survey->epoch = survey->rms[i].epoch;
    survey->active = NULL;
    for (struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++) {
        if (rm->state != RM_ACTIVE)
            continue;
        if (survey->active && survey->active->epoch > rm->epoch) {
            rm->state = RM_STANDBY;
            continue;
        }
        if (survey->active)
            survey->active->state = RM_STANDBY;
        survey->active = rm;
    }
}

static void ask_all(struct survey *survey)
{
    Rm__Empty request = RM__EMPTY__INIT;
    for (size_t i = 0; i < survey->count; i++)
        ask(&survey->rms[i], &rpc_rm_status, &request);
    await_answers(survey, ANSWER_MS);
    find_active(survey);
}

bool survey_call(struct surveyed *rm, const struct rpc_method *method, const void *request)
{
    ask(rm, method, request);
    await_answers(rm->survey, rm->survey->session->patience_ms);
    return rm->state != RM_UNREACHABLE;
}

struct survey *survey_open(struct session *session)
{
    struct survey *survey = xcalloc(1, sizeof *survey);
    survey->session = session;
    survey->count = session->config->rm_count;
    for (size_t i = 0; i < survey->count; i++) {
        survey->rms[i].survey = survey;
        survey->rms[i].rm = &session->config->rms[i];
    }
    uv_timer_init(&session->loop, &survey->timer);
    survey->timer.data = survey;
    ask_all(survey);
    return survey;
}

void survey_repeat(struct survey *survey)
{
    wait_at_most(survey, PAUSE_MS);
    ask_all(survey);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void survey_close(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        hang_up(&survey->rms[i]);
    uv_close((uv_handle_t *)&survey->timer, on_closed);
}

struct surveyed *survey_find(struct survey *survey, const char *id)
{
    const struct config *config = survey->session->config;
    struct error error;
    const struct config_rm *rm = config_find_rm(config, id, &error);
    if (rm)
        return &survey->rms[rm - config->rms];
    complain(EXIT_USAGE, "%s", error.message);
    return NULL;
}

const struct surveyed *survey_rejection(const struct survey *survey)
{
    const struct surveyed *rejection = NULL;
    for (const struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++) {
        if (rm->code == RPC_OK)
            return NULL;
        if (rm->code == RPC_WRONG_KEY || rm->code == RPC_DENIED)
            rejection = rm;
    }
    return rejection;
}
