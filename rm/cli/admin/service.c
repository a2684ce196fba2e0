#include "rm/cli/admin/service.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/cli/admin/direct.h"
#include "rm/cli/admin/report.h"
#include "rm/cli/session.h"
#include "rm/zkfc/group.h"

#define SERVICE_OPTION                                                                             \
    {                                                                                              \
        "service", "NAME", "work on this [zkfc.NAME] service, not on the RMs", 0                   \
    }

const struct arg_option service_options[] = {SERVICE_OPTION, {0}};

const struct arg_option service_failover_options[] = {
    SERVICE_OPTION,
    {"fenced", "ID", "with --service: vouch that this copy is down, in place of a fence", 0},
    {"force", NULL, "with --service: promote the named copy even if it is not fit", 0},
    {0},
};

/* The command joins the service's election, as a member that never runs. */
struct onlooker {
    const struct direct *direct;
    const char *service;
    uv_loop_t loop;
    uv_timer_t deadline;
    bool timed_out;
    struct group group;
    Rm__Wish wish;
    char successor[MAX_NAME_BYTES + 1];
};

static void on_change(struct group *group)
{
    uv_stop(&CONTAINER_OF(group, struct onlooker, group)->loop);
}

static void on_deadline(uv_timer_t *timer)
{
    CONTAINER_OF(timer, struct onlooker, deadline)->timed_out = true;
    uv_stop(timer->loop);
}

static bool await(struct onlooker *onlooker, bool (*condition)(const struct onlooker *),
                  uint64_t limit_ms)
{
    onlooker->timed_out = false;
    uv_timer_start(&onlooker->deadline, on_deadline, limit_ms, 0);
    while (!condition(onlooker) && !onlooker->timed_out)
        uv_run(&onlooker->loop, UV_RUN_DEFAULT);
    return condition(onlooker);
}

static bool has_loaded(const struct onlooker *onlooker)
{
    return zkha_state(onlooker->group.ha)->fit && onlooker->group.has_notes;
}

static int look_on(struct onlooker *onlooker, int (*body)(struct onlooker *))
{
    const struct direct *direct = onlooker->direct;
    arc4random_buf(&onlooker->wish.id, sizeof onlooker->wish.id);
    char id[32];
    snprintf(id, sizeof id, "operator-%016" PRIx64, onlooker->wish.id);
    struct error error;
    if (!group_join(&onlooker->group, &onlooker->loop, &direct->cluster, id, NULL, &error))
        return complain(EXIT_FAILED, "%s", error.message);

    int status = await(onlooker, has_loaded, direct->patience_ms)
                     ? body(onlooker)
                     : complain(EXIT_FAILED, "cannot read service %s: %s", onlooker->service,
                                zkha_state(onlooker->group.ha)->problem);
    group_leave(&onlooker->group);
    return status;
}

/* ---- status and history --------------------------------------------------------------------- */

/* The copy that serves, or NULL. */
static const char *active_copy(const struct group *group)
{
    const Rm__Primary *primary = group->primary;
    if (!primary || primary->phase != RM__PRIMARY__PHASE__SERVING)
        return NULL;
    const Rm__Note *note = group_note(group, primary->id);
    bool leads = strcmp(zkha_state(group->ha)->leader, primary->id) == 0;
    return leads && note && note->serving ? primary->id : NULL;
}

static struct member_report describe_copy(const struct group *group, const char *id)
{
    const Rm__Note *note = group_note(group, id);
    if (!note)
        return (struct member_report){.id = id, .problem = "its sidecar is not connected"};
    const char *active = active_copy(group);
    enum rm_state state = active && strcmp(active, id) == 0 ? RM_ACTIVE
                          : note->sick                      ? RM_UNHEALTHY
                                                            : RM_STANDBY;
    return (struct member_report){
        .id = id, .problem = note->problem, .state = state, .fit = note->fit, .epoch = note->epoch};
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(((const struct member_report *)a)->id, ((const struct member_report *)b)->id);
}

/* The copies that have a sidecar, and the two of the last failover. The caller frees them. */
static struct member_report *list_copies(const struct group *group, size_t *count)
{
    struct member_report *copies = xcalloc(group->note_count + 2, sizeof *copies);
    *count = 0;
    for (size_t i = 0; i < group->note_count; i++)
        if (!group->notes[i].note->wish)
            copies[(*count)++] = describe_copy(group, group->notes[i].id);
    const Rm__Primary *primary = group->primary;
    if (primary && !group_note(group, primary->id))
        copies[(*count)++] = describe_copy(group, primary->id);
    const char *former =
        primary && primary->n_history ? primary->history[primary->n_history - 1]->from : "";
    if (*former && strcmp(former, primary->id) != 0 && !group_note(group, former))
        copies[(*count)++] = describe_copy(group, former);
    qsort(copies, *count, sizeof *copies, compare_ids);
    return copies;
}

static int show_status(struct onlooker *onlooker)
{
    const struct group *group = &onlooker->group;
    size_t count;
    struct member_report *copies = list_copies(group, &count);
    report_members(copies, count, zkha_state(group->ha)->epoch, onlooker->direct->json);
    free(copies);
    if (active_copy(group))
        return EXIT_DONE;
    return complain(EXIT_NO_ACTIVE, "no copy of %s is active", onlooker->service);
}

static int show_history(struct onlooker *onlooker)
{
    const Rm__Primary *primary = onlooker->group.primary;
    report_history(primary ? primary->history : NULL, primary ? primary->n_history : 0,
                   onlooker->direct->json);
    return EXIT_DONE;
}

/* ---- failover ------------------------------------------------------------------------------- */

/* NULL if no standby is fit. */
static const char *fit_standby(const struct group *group)
{
    for (size_t i = 0; i < group->note_count; i++)
        if (group->notes[i].note->fit && !group->notes[i].note->serving)
            return group->notes[i].id;
    return NULL;
}

static int check_successor(const struct onlooker *onlooker, const char *id)
{
    struct member_report copy = describe_copy(&onlooker->group, id);
    if (copy.fit || (onlooker->wish.force && copy.state == RM_STANDBY))
        return EXIT_DONE;
    return complain(EXIT_FAILED, "cannot make %s active: %s%s", id, copy.problem,
                    copy.state == RM_STANDBY ? "; --force promotes it with the data that it has"
                                             : "");
}

static int check_fenced(const struct onlooker *onlooker, const char *id)
{
    const Rm__Primary *primary = onlooker->group.primary;
    if (primary && strcmp(primary->id, id) == 0)
        return EXIT_DONE;
    return complain(EXIT_FAILED, "%s needs no fence: the last copy to be promoted is %s", id,
                    primary ? primary->id : "none");
}

static int make_wish(struct onlooker *onlooker)
{
    const struct args *args = onlooker->direct->args;
    const struct group *group = &onlooker->group;
    const char *fenced = args_value(args, "fenced");
    const char *successor = args_operands(args)[0];
    Rm__Wish *wish = &onlooker->wish;
    wish->primary_epoch = group->primary ? group->primary->epoch : 0;
    wish->force = args_has(args, "force");
    wish->fenced = fenced != NULL;
    if (wish->force && !successor)
        return complain(EXIT_USAGE, "--force needs the name of the copy to promote");
    if (group_wish(group))
        return complain(EXIT_FAILED, "another failover of %s is under way", onlooker->service);
    if (fenced && check_fenced(onlooker, fenced) != EXIT_DONE)
        return EXIT_FAILED;
    if (!successor && !(successor = fit_standby(group)))
        return complain(EXIT_FAILED, "no standby is fit; see `minirm ha status --service %s`",
                        onlooker->service);
    snprintf(onlooker->successor, sizeof onlooker->successor, "%s", successor);
    wish->successor = onlooker->successor;
    return check_successor(onlooker, successor);
}

static bool successor_serves(const struct onlooker *onlooker)
{
    const char *active = active_copy(&onlooker->group);
    return active && strcmp(active, onlooker->successor) == 0;
}

static bool wish_is_settled(const struct onlooker *onlooker)
{
    const struct group *group = &onlooker->group;
    const Rm__Note *note = group_note(group, onlooker->successor);
    bool overtaken = active_copy(group) && group->primary->epoch != onlooker->wish.primary_epoch;
    return successor_serves(onlooker) || overtaken ||
           (note && (note->sick || note->failed_wish == onlooker->wish.id));
}

static int pursue_wish(struct onlooker *onlooker, uint64_t patience_ms)
{
    struct group *group = &onlooker->group;
    const char *successor = onlooker->successor;
    Rm__Note note = RM__NOTE__INIT;
    note.wish = &onlooker->wish;
    if (!successor_serves(onlooker))
        group_publish(group, &note);
    if (!await(onlooker, wish_is_settled, patience_ms))
        return complain(EXIT_NO_ACTIVE, "%s is not active after %s; see its sidecar's log",
                        successor, format_duration(patience_ms).text);
    if (!successor_serves(onlooker)) {
        const char *problem = describe_copy(group, successor).problem;
        return complain(EXIT_FAILED, "%s did not take over: %s", successor,
                        *problem ? problem : "another failover came first");
    }
    report_role(successor, RM_ACTIVE, group->primary->epoch, onlooker->direct->json);
    return EXIT_DONE;
}

static int fail_over(struct onlooker *onlooker)
{
    uint64_t patience_ms;
    int status = session_patience(onlooker->direct->args, &patience_ms);
    if (status == EXIT_DONE)
        status = make_wish(onlooker);
    if (status == EXIT_DONE && onlooker->wish.successor)
        status = pursue_wish(onlooker, patience_ms);
    return status;
}

/* ---- The commands --------------------------------------------------------------------------- */

static int visit(const struct direct *direct, int (*body)(struct onlooker *))
{
    struct onlooker onlooker = {.direct = direct,
                                .service = args_value(direct->args, "service"),
                                .group.on_change = on_change,
                                .wish = RM__WISH__INIT};
    struct zkha_error error;
    enum zkha_status found = zkha_check(&direct->cluster, direct->patience_ms, &error);
    if (found == ZKHA_NO_STORE) {
        if (direct->json && body == show_status)
            report_members(NULL, 0, 0, true);
        return complain(EXIT_NO_ACTIVE, "no sidecar of %s has run yet; start minirm-zkfc",
                        onlooker.service);
    }
    if (found != ZKHA_OK)
        return direct_status(found, &error);
    int failure = uv_loop_init(&onlooker.loop);
    if (failure)
        return complain(EXIT_FAILED, "cannot start the event loop: %s", uv_strerror(failure));
    uv_timer_init(&onlooker.loop, &onlooker.deadline);
    int status = look_on(&onlooker, body);
    uv_close((uv_handle_t *)&onlooker.deadline, NULL);
    while (uv_run(&onlooker.loop, UV_RUN_DEFAULT))
        ;
    uv_loop_close(&onlooker.loop);
    return status;
}

static int visit_for_status(struct direct *direct)
{
    return visit(direct, show_status);
}

static int visit_for_history(struct direct *direct)
{
    return visit(direct, show_history);
}

static int visit_for_failover(struct direct *direct)
{
    return visit(direct, fail_over);
}

int service_status(const struct args *args)
{
    return direct_run(args, visit_for_status);
}

int service_history(const struct args *args)
{
    return direct_run(args, visit_for_history);
}

int service_failover(const struct args *args)
{
    return direct_run(args, visit_for_failover);
}
