/* minirm ha status, check-health and history. */
#include <stdio.h>

#include "rm/cli/admin/admin.h"
#include "rm/cli/admin/service.h"
#include "rm/cli/admin/survey.h"
#include "rm/cli/json.h"

static struct member_report describe_rm(const struct surveyed *rm)
{
    return (struct member_report){.id = rm->rm->id,
                                  .address = rm->rm->address.text,
                                  .problem = rm->problem.message,
                                  .state = rm->state,
                                  .fit = rm->fit,
                                  .epoch = rm->epoch};
}

static int report_status(const struct survey *survey)
{
    const struct surveyed *rejection = survey_rejection(survey);
    if (rejection)
        return result_status(
            &(struct rpc_result){.code = rejection->code, .message = rejection->problem.message});
    struct member_report rms[MAX_RMS];
    for (size_t i = 0; i < survey->count; i++)
        rms[i] = describe_rm(&survey->rms[i]);
    report_members(rms, survey->count, survey->epoch, survey->session->json);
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
    return args_has(args, "service") ? service_status(args) : session_run(args, show_status);
}

const struct command ha_status_command = {
    .name = "status",
    .summary = "Show which RM is active, and how the others are",
    .details = "It answers within two seconds. With no active, the exit status is 3.",
    .options = {service_options, session_options},
    .run = run_status,
};

static int report_health(const struct surveyed *rm)
{
    bool healthy = !*rm->problem.message;
    struct member_report report = describe_rm(rm);
    if (rm->survey->session->json)
        json_print(report_member_json(&report));
    else if (healthy)
        printf("%s is healthy\n", rm->rm->id);
    if (healthy)
        return EXIT_DONE;
    if (rm->code == RPC_WRONG_KEY)
        return complain(EXIT_USAGE, "%s", rm->problem.message);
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

static int show_history(struct session *session)
{
    Rm__Empty request = RM__EMPTY__INIT;
    Rm__HistoryReply *history;
    int status = session_call(session, &rpc_history, &request, &history);
    if (status != EXIT_DONE)
        return status;
    report_history(history->failovers, history->n_failovers, session->json);
    reply_free(history);
    return EXIT_DONE;
}

static int run_history(const struct args *args)
{
    return args_has(args, "service") ? service_history(args) : session_run(args, show_history);
}

const struct command ha_history_command = {
    .name = "history",
    .summary = "List the failovers: when, from, to, how long and why",
    .details =
        "The time runs from when the old active was found gone, or was last heard before it\n"
        "fell silent, until the new one served.",
    .options = {service_options, session_options},
    .run = run_history,
};
