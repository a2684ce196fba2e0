/* minirm ha failover, transition-to-active and transition-to-standby. */
#include "rm/cli/admin/admin.h"
#include "rm/cli/admin/service.h"
#include "rm/cli/admin/survey.h"

static int succeed(const struct surveyed *rm)
{
    report_role(rm->rm->id, rm->state == RM_ACTIVE ? RM_ACTIVE : RM_STANDBY, rm->epoch,
                rm->survey->session->json);
    return EXIT_DONE;
}

static int refuse(const struct surveyed *rm, const char *role)
{
    return complain(rm->code == RPC_WRONG_KEY ? EXIT_USAGE : EXIT_FAILED, "cannot make %s %s: %s",
                    rm->rm->id, role,
                    *rm->problem.message ? rm->problem.message : "it has not caught up yet");
}

static bool request_transition(struct surveyed *rm, const struct rpc_method *method)
{
    Rm__TransitionRequest request = RM__TRANSITION_REQUEST__INIT;
    request.epoch = rm->survey->epoch;
    return survey_call(rm, method, &request);
}

/* One that is slow, loading, rejoining or yet to hear of the last election may be ready soon. */
static bool is_getting_ready(const struct surveyed *rm)
{
    if (rm->state == RM_UNREACHABLE)
        return rm->code == RPC_CANCELLED; /* the survey gave up on it; nothing refused */
    if (rm->state == RM_UNHEALTHY)
        return !rm->zookeeper_connected;
    return rm->state == RM_STANDBY && (!rm->fit || rm->epoch < rm->survey->epoch);
}

static bool is_better(const struct surveyed *rm, const struct surveyed *than)
{
    if (rm->state != than->state)
        return rm->state > than->state;
    return rm->fit != than->fit ? rm->fit : rm->next_batch > than->next_batch;
}

/* NULL only if the active is the one RM. */
static struct surveyed *best_successor(struct survey *survey)
{
    struct surveyed *best = NULL;
    for (struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++)
        if (rm != survey->active && (!best || is_better(rm, best)))
            best = rm;
    return best;
}

/* `chosen`, or if that is NULL the best, once it is as ready as it will get. */
static struct surveyed *await_successor(struct survey *survey, struct surveyed *chosen)
{
    const uv_loop_t *loop = &survey->session->loop;
    uint64_t deadline_ms = uv_now(loop) + survey->session->patience_ms;
    for (;; survey_repeat(survey)) {
        struct surveyed *rm = chosen ? chosen : best_successor(survey);
        if (!rm || !is_getting_ready(rm) || uv_now(loop) >= deadline_ms)
            return rm;
    }
}

static int make_active(struct survey *survey, struct surveyed *chosen)
{
    struct surveyed *rm = await_successor(survey, chosen);
    if (!rm)
        return complain(EXIT_FAILED, "there is no other RM; add an [rm.NAME] section and start it");
    if (rm->state == RM_ACTIVE)
        return succeed(rm);
    if (rm->state != RM_STANDBY || !request_transition(rm, &rpc_to_active))
        return refuse(rm, "active");
    if (rm->state != RM_ACTIVE)
        return complain(EXIT_FAILED, "%s won, but could not keep the lead; see its log",
                        rm->rm->id);
    return succeed(rm);
}

static int make_standby(struct survey *survey, struct surveyed *rm)
{
    if (rm == survey->active && survey->session->config->ha.automatic_failover) {
        /* It learns of a successor by a ping, and this way need not have yet. */
        const struct surveyed *successor = await_successor(survey, NULL);
        if (successor && successor->fit)
            survey_repeat(survey);
    }
    if (rm->state == RM_UNREACHABLE || !request_transition(rm, &rpc_to_standby))
        return refuse(rm, "a standby");
    return succeed(rm);
}

static int transition(struct session *session, int (*change)(struct survey *, struct surveyed *))
{
    struct survey *survey = survey_open(session);
    struct surveyed *rm = survey_find(survey, args_operands(session->args)[0]);
    int status = rm ? change(survey, rm) : EXIT_USAGE;
    survey_close(survey);
    return status;
}

static int to_active(struct session *session)
{
    return transition(session, make_active);
}

static int to_best_standby(struct session *session)
{
    struct survey *survey = survey_open(session);
    int status = make_active(survey, NULL);
    survey_close(survey);
    return status;
}

static int to_standby(struct session *session)
{
    return transition(session, make_standby);
}

static int run_to_active(const struct args *args)
{
    return one_operand(args, "RM") ? session_run(args, to_active) : EXIT_USAGE;
}

static int run_to_standby(const struct args *args)
{
    return one_operand(args, "RM") ? session_run(args, to_standby) : EXIT_USAGE;
}

static int run_failover(const struct args *args)
{
    if (args_operand_count(args) > 0 && !one_operand(args, "successor"))
        return EXIT_USAGE;
    if (args_has(args, "service"))
        return service_failover(args);
    if (args_has(args, "fenced") || args_has(args, "force"))
        return complain(EXIT_USAGE, "--fenced and --force go with --service; RMs need neither");
    return session_run(args, args_operand_count(args) ? to_active : to_best_standby);
}

const struct command ha_failover_command = {
    .name = "failover",
    .operands = "[RM]",
    .summary = "Hand the lead to RM, or to the best standby",
    .details = "It returns when the successor serves. No client's call fails, and no task notices.",
    .options = {service_failover_options, session_options},
    .run = run_failover,
};

const struct command ha_to_active_command = {
    .name = "transition-to-active",
    .operands = "RM",
    .summary = "Make an RM the active, deposing any other",
    .options = {session_options},
    .run = run_to_active,
};

const struct command ha_to_standby_command = {
    .name = "transition-to-standby",
    .operands = "RM",
    .summary = "Make an RM give up the lead",
    .details = "With automatic failover another RM takes over, and this is refused if none could.",
    .options = {session_options},
    .run = run_to_standby,
};
