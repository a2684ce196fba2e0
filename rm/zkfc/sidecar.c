#include "rm/zkfc/sidecar.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/args.h"
#include "rm/base/log.h"
#include "rm/base/ready.h"
#include "rm/base/shell.h"
#include "rm/base/units.h"
#include "rm/zkfc/founder.h"
#include "rm/zkfc/identity.h"
#include "rm/zkfc/outlook.h"
#include "rm/zkfc/probes.h"

enum {
    WATCH_MS = 3600 * 1000 /* then the watch command is started afresh */
};

struct sidecar {
    const struct config_zkfc *service;
    const char *id;
    struct secret key;
    struct group_id group_id;
    struct zkha_cluster cluster;
    struct group group;
    struct founder founder;
    struct controller controller;

    uv_loop_t *loop;
    uv_timer_t timer;
    uv_idle_t turn;
    uv_signal_t signals[2];
    struct http *http;   /* NULL unless configured */
    struct shell *shell; /* the command that runs */
    struct shell *watch; /* and beside it, the watch command */
    uint64_t watch_at_ms;
    bool stopping;
    int exit_status;

    char served[MAX_NAME_BYTES + 1]; /* $ZKFC_ACTIVE */
    uint64_t vacant_since_ms;        /* it has seen ever since that no copy serves */
    struct error sickness;           /* what the last health check said */
    struct error failure;            /* of the last command that failed, while it matters */
    Rm__Failover failover;           /* that this term began with */
    uint64_t won_ns;
    bool is_failover; /* else the term only resumes an earlier one */
};

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

static void on_turn(uv_idle_t *turn);

static void wake(struct sidecar *sidecar)
{
    if (!uv_is_closing((uv_handle_t *)&sidecar->turn))
        uv_idle_start(&sidecar->turn, on_turn);
}

/* ---- Commands ------------------------------------------------------------------------------- */

static const char *const command_names[] = {
    [STEP_CHECK] = "health", [STEP_PROMOTE] = "promote", [STEP_DEMOTE] = "demote",
    [STEP_FENCE] = "fence",  [STEP_FOLLOW] = "follow",
};

static enum health health_of(int exit_status)
{
    switch (exit_status) {
    case 0:
        return HEALTH_ACTIVE;
    case 10:
        return HEALTH_FIT;
    case 11:
        return HEALTH_UNFIT;
    default:
        return HEALTH_SICK;
    }
}

static void note_health(struct sidecar *sidecar, const struct shell_result *result)
{
    enum health health = health_of(result->status);
    error_set(&sidecar->sickness, "health-command %s", result->summary);
    if (health != sidecar->controller.health)
        log_at(health == HEALTH_SICK ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s",
               sidecar->sickness.message);
    controller_checked(&sidecar->controller, health, now_ms());
}

static void note_outcome(struct sidecar *sidecar, const struct shell_result *result)
{
    enum step command = sidecar->controller.command;
    if (result->status == 0) {
        log_info("%s-command succeeded", command_names[command]);
    } else if (command == STEP_FENCE) {
        const char *target = sidecar->group.primary ? sidecar->group.primary->id : "";
        error_set(&sidecar->failure,
                  "not promoting, as %s may still be active: fence-command %.300s; if it is surely "
                  "down, run `minirm ha failover --service %s --fenced %s`",
                  target, result->summary, sidecar->service->name, target);
    } else {
        error_set(&sidecar->failure, "%s-command %s", command_names[command], result->summary);
    }
    if (result->status != 0)
        log_error("%s", sidecar->failure.message);
    else if (command != STEP_DEMOTE || sidecar->controller.cannot_demote)
        *sidecar->failure.message = '\0'; /* a failed promotion is still news after its undoing */
    controller_ran(&sidecar->controller, result->status == 0, now_ms());
}

static void on_command_done(void *arg, const struct shell_result *result)
{
    struct sidecar *sidecar = arg;
    sidecar->shell = NULL;
    if (sidecar->controller.command == STEP_CHECK)
        note_health(sidecar, result);
    else
        note_outcome(sidecar, result);
    wake(sidecar);
}

static void cancel(struct shell **shell)
{
    if (*shell)
        shell_cancel(*shell);
    *shell = NULL;
}

static struct shell *spawn(struct sidecar *sidecar, const char *command, const char *target,
                           uint64_t timeout_ms, shell_done_fn *done)
{
    char *variables[] = {
        xasprintf("ZKFC_SERVICE=%s", sidecar->service->name),
        xasprintf("ZKFC_ID=%s", sidecar->id),
        xasprintf("ZKFC_EPOCH=%" PRIu64, zkha_state(sidecar->group.ha)->epoch),
        xasprintf("ZKFC_ACTIVE=%s", sidecar->served),
        xasprintf("ZKFC_TARGET=%s", target),
        xasprintf("ZKFC_VACANT_SECONDS=%" PRIu64, (now_ms() - sidecar->vacant_since_ms) / 1000),
        NULL,
    };
    struct shell *shell = shell_run(sidecar->loop, command, (const char *const *)variables,
                                    timeout_ms, done, sidecar);
    for (char **variable = variables; *variable; variable++)
        free(*variable);
    return shell;
}

static void run_command(struct sidecar *sidecar, enum step step)
{
    const struct config_zkfc *service = sidecar->service;
    const char *const commands[] = {
        [STEP_CHECK] = service->health_command,  [STEP_PROMOTE] = service->promote_command,
        [STEP_DEMOTE] = service->demote_command, [STEP_FENCE] = service->fence_command,
        [STEP_FOLLOW] = service->follow_command,
    };
    const char *target =
        step == STEP_FENCE || step == STEP_FOLLOW ? sidecar->group.primary->id : "";
    if (step != STEP_CHECK)
        log_info("running %s-command%s%s, epoch %" PRIu64, command_names[step],
                 *target ? " for " : "", target, zkha_state(sidecar->group.ha)->epoch);
    sidecar->is_failover |= step == STEP_PROMOTE;
    cancel(&sidecar->shell);
    sidecar->shell =
        spawn(sidecar, commands[step], target, service->command_timeout_ms, on_command_done);
}

/* Its end is only a hint. Whether the copy is well is for the health command alone to say. */
static void on_watch_done(void *arg, const struct shell_result *result)
{
    struct sidecar *sidecar = arg;
    log_debug("watch-command %s", result->summary);
    sidecar->watch = NULL;
    controller_recheck(&sidecar->controller);
    wake(sidecar);
}

/* One that keeps ending adds no more than one check to each interval. */
static void keep_watch(struct sidecar *sidecar)
{
    const struct config_zkfc *service = sidecar->service;
    const struct controller *controller = &sidecar->controller;
    if (controller->stage != STAGE_SERVING) {
        cancel(&sidecar->watch);
        sidecar->watch_at_ms = 0;
    } else if (service->watch_command && !sidecar->watch && controller->health_is_current &&
               now_ms() >= sidecar->watch_at_ms) {
        sidecar->watch_at_ms = now_ms() + service->health_interval_ms;
        sidecar->watch = spawn(sidecar, service->watch_command, "", WATCH_MS, on_watch_done);
    }
}

/* ---- Terms ---------------------------------------------------------------------------------- */

static void forget_failover(struct sidecar *sidecar)
{
    free(sidecar->failover.from);
    free(sidecar->failover.to);
    free(sidecar->failover.cause);
}

static void begin_term(struct sidecar *sidecar, const struct view *view)
{
    forget_failover(sidecar);
    sidecar->failover = outlook_failover(&sidecar->group, view, sidecar->id);
    sidecar->is_failover = strcmp(sidecar->served, sidecar->id) != 0;
    sidecar->won_ns = uv_hrtime();
}

static void on_committed(void *arg, enum zkha_status status)
{
    struct sidecar *sidecar = arg;
    if (status != ZKHA_OK)
        return; /* the term is over, which the next view shows */
    if (sidecar->controller.commit == STEP_ANNOUNCE) {
        log_info("%s is the active copy, epoch %" PRIu64, sidecar->id, sidecar->failover.epoch);
        *sidecar->failure.message = '\0';
    }
    controller_committed(&sidecar->controller);
    wake(sidecar);
}

static void commit(struct sidecar *sidecar)
{
    sidecar->failover.at_ms = wall_clock_ms();
    sidecar->failover.activate_us = (uv_hrtime() - sidecar->won_ns) / 1000;
    outlook_commit(&sidecar->group, &sidecar->controller, sidecar->id,
                   sidecar->is_failover ? &sidecar->failover : NULL, on_committed, sidecar);
}

/* ---- Stopping ------------------------------------------------------------------------------- */

/* A change of role that is under way is finished first. */
static bool may_stop(const struct sidecar *sidecar)
{
    const struct controller *controller = &sidecar->controller;
    enum step command = controller->command;
    return !sidecar->founder.working && controller->stage != STAGE_LEAVING &&
           (command == STEP_WAIT || command == STEP_CHECK || command == STEP_FENCE);
}

static void stop(struct sidecar *sidecar)
{
    cancel(&sidecar->shell);
    cancel(&sidecar->watch);
    if (sidecar->http)
        http_close(sidecar->http);
    uv_close((uv_handle_t *)&sidecar->timer, NULL);
    uv_close((uv_handle_t *)&sidecar->turn, NULL);
    for (size_t i = 0; i < COUNT_OF(sidecar->signals); i++)
        uv_close((uv_handle_t *)&sidecar->signals[i], NULL);
    if (!sidecar->controller.view.term || sidecar->controller.copy != COPY_MAY_BE_ACTIVE) {
        group_leave(&sidecar->group);
        return;
    }
    log_warning("leaving %s active; unless its sidecar is back within %s, a standby will fence it",
                sidecar->id, format_duration(sidecar->controller.view.session_timeout_ms).text);
    uv_stop(sidecar->loop);
}

static void ask_to_stop(struct sidecar *sidecar, int exit_status)
{
    if (!sidecar->stopping)
        sidecar->exit_status = exit_status;
    sidecar->stopping = true;
    wake(sidecar);
}

static void on_signal(uv_signal_t *handle, int number)
{
    log_info("stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    ask_to_stop(handle->data, EXIT_DONE);
}

/* ---- Driving -------------------------------------------------------------------------------- */

static struct view look(struct sidecar *sidecar)
{
    struct view view = outlook_view(&sidecar->group, sidecar->id);
    const char *served = sidecar->group.primary ? sidecar->group.primary->served : "";
    if (view.loaded && strncmp(served, sidecar->served, MAX_NAME_BYTES) != 0) {
        strncpy(sidecar->served, served, MAX_NAME_BYTES);
        *sidecar->failure.message = '\0';
        controller_recheck(&sidecar->controller);
    }
    if (view.serving_epoch || sidecar->controller.stage == STAGE_SERVING ||
        !zkha_state(sidecar->group.ha)->connected)
        sidecar->vacant_since_ms = now_ms();
    if (view.term && view.term != sidecar->controller.view.term)
        begin_term(sidecar, &view);
    return view;
}

static bool take_step(struct sidecar *sidecar)
{
    struct controller *controller = &sidecar->controller;
    struct view view = look(sidecar);
    enum step step = controller_next(controller, &view, now_ms());
    if (step == STEP_WAIT)
        return false;
    if (step == STEP_CANCEL)
        cancel(&sidecar->shell);
    else if (step == STEP_RESIGN)
        zkha_resign(sidecar->group.ha, view.term, outlook_cause(controller->cause));
    else if (step < STEP_CANCEL)
        run_command(sidecar, step);
    else
        commit(sidecar);
    return true;
}

static const char *problem(const struct sidecar *sidecar)
{
    const struct controller *controller = &sidecar->controller;
    const char *unfitness = controller_unfitness(controller);
    if (*sidecar->failure.message || !unfitness)
        return sidecar->failure.message;
    bool checked_ill = controller->health == HEALTH_SICK || controller->health == HEALTH_UNFIT;
    return checked_ill ? sidecar->sickness.message : unfitness;
}

static void on_timer(uv_timer_t *timer)
{
    wake(timer->data);
}

static void on_turn(uv_idle_t *turn)
{
    struct sidecar *sidecar = turn->data;
    struct controller *controller = &sidecar->controller;
    uv_idle_stop(turn);
    while (!(sidecar->stopping && may_stop(sidecar)) && take_step(sidecar))
        ;
    if (sidecar->stopping && may_stop(sidecar)) {
        stop(sidecar);
        return;
    }
    keep_watch(sidecar);
    if (!controller->view.term)
        zkha_set_health(sidecar->group.ha, controller_abstention(controller));
    Rm__Note note = outlook_note(&sidecar->group, controller, problem(sidecar));
    group_publish(&sidecar->group, &note);
    uv_update_time(sidecar->loop);
    uv_timer_start(&sidecar->timer, on_timer, controller->wake_ms - controller->now_ms, 0);
}

static void on_group_change(struct group *group)
{
    struct sidecar *sidecar = CONTAINER_OF(group, struct sidecar, group);
    if (zkha_state(group->ha)->refused)
        ask_to_stop(sidecar, EXIT_USAGE);
    wake(sidecar);
}

static void on_request(void *arg, struct exchange *exchange)
{
    const struct sidecar *sidecar = arg;
    probes_answer(exchange, &sidecar->controller, now_ms());
}

static void on_founded(struct founder *founder)
{
    struct sidecar *sidecar = CONTAINER_OF(founder, struct sidecar, founder);
    if (founder->outcome == FOUNDING_REFUSED) {
        log_error("%s", founder->error.message);
        ask_to_stop(sidecar, EXIT_USAGE);
    } else if (founder->outcome == FOUNDING_UNSURE && !sidecar->stopping) {
        founder_try(founder, sidecar->loop);
    }
    wake(sidecar);
}

/* ---- Starting ------------------------------------------------------------------------------- */

/* Waiting a moment for this keeps a first start from warning that there is no store. */
static bool found_store(struct founder *founder, struct error *error)
{
    founder_try_now(founder);
    return founder->outcome != FOUNDING_REFUSED || error_set(error, "%s", founder->error.message);
}

static bool serve_probes(struct sidecar *sidecar, struct error *error)
{
    const struct address *address = &sidecar->service->http;
    if (address->text)
        sidecar->http = http_open(sidecar->loop, address, on_request, sidecar, error);
    return sidecar->http || !address->text;
}

static bool join(struct sidecar *sidecar, const struct config *config, struct error *error)
{
    if (!key_load(config->cluster.key_file, &sidecar->key, error))
        return false;
    sidecar->cluster = group_cluster(config, &sidecar->key, sidecar->service, &sidecar->group_id);
    char *address = identity_claim(sidecar->cluster.id, sidecar->id, error);
    bool joined =
        address && found_store(&sidecar->founder, error) && serve_probes(sidecar, error) &&
        group_join(&sidecar->group, sidecar->loop, &sidecar->cluster, sidecar->id, address, error);
    free(address);
    return joined;
}

static void init_handles(struct sidecar *sidecar)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    uv_timer_init(sidecar->loop, &sidecar->timer);
    uv_idle_init(sidecar->loop, &sidecar->turn);
    sidecar->timer.data = sidecar->turn.data = sidecar;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(sidecar->loop, &sidecar->signals[i]);
        sidecar->signals[i].data = sidecar;
        uv_signal_start(&sidecar->signals[i], on_signal, numbers[i]);
    }
}

int sidecar_run(const struct config *config, const struct config_zkfc *service, const char *id)
{
    static struct sidecar sidecar; /* the session's threads may outlive this call */
    sidecar = (struct sidecar){
        .service = service,
        .id = id,
        .loop = uv_default_loop(),
        .group = {.on_change = on_group_change, .on_log = log_from_zkha},
        .founder = {.cluster = &sidecar.cluster, .on_done = on_founded},
        .controller = {.health_interval_ms = service->health_interval_ms,
                       .command_timeout_ms = service->command_timeout_ms,
                       .can_follow = service->follow_command != NULL},
    };
    struct error error;
    if (!join(&sidecar, config, &error))
        return complain(EXIT_USAGE, "%s", error.message);

    log_info("minirm-zkfc %s: %s of service %s in cluster %s", MINIRM_VERSION, id, service->name,
             config->cluster.id);
    init_handles(&sidecar);
    on_founded(&sidecar.founder);
    on_turn(&sidecar.turn);
    notify_ready();
    uv_run(sidecar.loop, UV_RUN_DEFAULT);
    forget_failover(&sidecar);
    return sidecar.exit_status;
}
