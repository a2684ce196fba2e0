/* minirm ha status, check-health and history. */
#include <inttypes.h>
#include <stdio.h>

#include "rm/base/units.h"
#include "rm/cli/admin/admin.h"
#include "rm/cli/admin/survey.h"
#include "rm/cli/json.h"
#include "rm/cli/table.h"

static json_t *rm_json(const struct surveyed *rm)
{
    return json_pack("{ss ss ss sb so}", "id", rm->rm->id, "state", rm_state_name(rm->state),
                     "address", rm->rm->address.text, "fit", rm->fit, "problem",
                     json_text_or_null(rm->problem.message));
}

static void print_status_json(const struct survey *survey)
{
    json_t *rms = json_array();
    for (size_t i = 0; i < survey->count; i++)
        json_array_append_new(rms, rm_json(&survey->rms[i]));
    json_print(json_pack("{ss? sI so}", "active", survey->active ? survey->active->rm->id : NULL,
                         "epoch", (json_int_t)survey->epoch, "rms", rms));
}

static void print_status_table(const struct survey *survey)
{
    struct table *table = table_new("RM\tSTATE\tEPOCH\tADDRESS\tNOTE");
    for (const struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++) {
        table_cell(table, "%s", rm->rm->id);
        table_cell(table, "%s", rm_state_name(rm->state));
        if (rm->state == RM_UNREACHABLE)
            table_cell(table, "-");
        else
            table_cell(table, "%" PRIu64, rm->epoch);
        table_cell(table, "%s", rm->rm->address.text);
        table_cell(table, "%s",
                   rm->state == RM_STANDBY && !rm->fit ? "catching up" : rm->problem.message);
    }
    table_end(table);
}

static int report_status(const struct survey *survey)
{
    const struct surveyed *rejection = survey_rejection(survey);
    if (rejection)
        return result_status(
            &(struct rpc_result){.code = rejection->code, .message = rejection->problem.message});
    if (survey->session->json)
        print_status_json(survey);
    else
        print_status_table(survey);
    if (survey->active)
        return EXIT_DONE;
    return complain(EXIT_NO_ACTIVE, "no RM is active; %s",
                    survey->session->config->ha.automatic_failover
                        ? "`minirm check` looks for the cause"
                        : "failover is manual, so run `minirm ha transition-to-active RM`");
}

static int show_status(struct session *session)
{
    struct survey *survey = survey_open(session);
    int status = report_status(survey);
    survey_close(survey);
    return status;
}

static int run_status(const struct args *args)
{
    return session_run(args, show_status);
}

const struct command ha_status_command = {
    .name = "status",
    .summary = "Show which RM is active, and how the others are",
    .details = "It answers within two seconds. With no active, the exit status is 3.",
    .options = {session_options},
    .run = run_status,
};

static int report_health(const struct surveyed *rm)
{
    bool healthy = !*rm->problem.message;
    if (rm->survey->session->json)
        json_print(rm_json(rm));
    else if (healthy)
        printf("%s is healthy\n", rm->rm->id);
    if (healthy)
        return EXIT_DONE;
    return complain(EXIT_FAILED, "%s is %s: %s", rm->rm->id,
                    rm->state == RM_UNREACHABLE ? "unreachable" : "unhealthy", rm->problem.message);
}

static int check_health(struct session *session)
{
    struct survey *survey = survey_open(session);
    const struct surveyed *rm = survey_find(survey, args_operands(session->args)[0]);
    int status = rm ? report_health(rm) : EXIT_USAGE;
    survey_close(survey);
    return status;
}

static int run_check_health(const struct args *args)
{
    return one_operand(args, "RM") ? session_run(args, check_health) : EXIT_USAGE;
}

const struct command ha_check_health_command = {
    .name = "check-health",
    .operands = "RM",
    .summary = "Exit 0 if an RM is healthy; else say why not, and exit 1",
    .options = {session_options},
    .run = run_check_health,
};

static uint64_t total_us(const Rm__Failover *failover)
{
    return failover->detect_us + failover->elect_us + failover->activate_us;
}

static void print_history_json(const Rm__HistoryReply *history)
{
    struct json_stream stream = json_stream_begin();
    for (size_t i = 0; i < history->n_failovers; i++) {
        const Rm__Failover *failover = history->failovers[i];
        json_stream_add(&stream,
                        json_pack("{sI so so so so sf sf sf sf}", "epoch",
                                  (json_int_t)failover->epoch, "time", json_time(failover->at_ms),
                                  "from", json_text_or_null(failover->from), "to",
                                  json_text(failover->to), "cause", json_text(failover->cause),
                                  "duration_ms", (double)total_us(failover) / 1000, "detect_ms",
                                  (double)failover->detect_us / 1000, "elect_ms",
                                  (double)failover->elect_us / 1000, "activate_ms",
                                  (double)failover->activate_us / 1000));
    }
    json_stream_end(&stream);
}

static void print_history_table(const Rm__HistoryReply *history)
{
    struct table *table = table_new("EPOCH\tTIME\tFROM\tTO\tTOOK\tCAUSE");
    for (size_t i = 0; i < history->n_failovers; i++) {
        const Rm__Failover *failover = history->failovers[i];
        table_cell(table, "%" PRIu64, failover->epoch);
        table_cell(table, "%s", format_time(failover->at_ms).text);
        table_cell(table, "%s", *failover->from ? failover->from : "-");
        table_cell(table, "%s", failover->to);
        table_cell(table, "%.1fms", (double)total_us(failover) / 1000);
        table_cell(table, "%s", failover->cause);
    }
    table_end(table);
}

static int show_history(struct session *session)
{
    Rm__Empty request = RM__EMPTY__INIT;
    Rm__HistoryReply *history;
    int status = session_call(session, &rpc_history, &request, &history);
    if (status != EXIT_DONE)
        return status;
    if (session->json)
        print_history_json(history);
    else
        print_history_table(history);
    reply_free(history);
    return EXIT_DONE;
}

static int run_history(const struct args *args)
{
    return session_run(args, show_history);
}

const struct command ha_history_command = {
    .name = "history",
    .summary = "List the failovers: when, from, to, how long and why",
    .details = "The time runs from the old active's last sign of life until the new one served.",
    .options = {session_options},
    .run = run_history,
};
