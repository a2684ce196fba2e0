#include "rm/zkfc/outlook.h"

#include <string.h>

#include "rm/base/alloc.h"

enum {
    KEPT_FAILOVERS = 100
};

/* ---- Reading -------------------------------------------------------------------------------- */

static void view_answer(struct view *view, const struct group *group)
{
    const Rm__Note *note = group_note(group, group->primary->id);
    if (note && note->stood_down && note->epoch >= view->term)
        view->answer = ANSWER_STOOD_DOWN;
    else if (group->has_notes && (!note || note->cannot_demote))
        view->answer = ANSWER_NONE;
}

static void view_primary(struct view *view, const struct group *group, const char *self)
{
    const struct zkha_state *state = zkha_state(group->ha);
    const Rm__Primary *primary = group->primary;
    view->primary = strcmp(primary->id, self) == 0 ? PRIMARY_SELF : PRIMARY_OTHER;
    view->primary_demoted = primary->phase == RM__PRIMARY__PHASE__DEMOTED;
    if (view->rival_leads && primary->phase == RM__PRIMARY__PHASE__SERVING &&
        primary->epoch == state->epoch)
        view->serving_epoch = primary->epoch;
    view_answer(view, group);
}

static void view_wish(struct view *view, const struct group *group, const char *self)
{
    const Rm__Wish *wish = group_wish(group);
    if (!wish)
        return;
    const Rm__Note *successor = group_note(group, wish->successor);
    view->wish = wish->id;
    view->vouched = wish->fenced;
    view->chosen = strcmp(wish->successor, self) == 0;
    view->forced = view->chosen && wish->force;
    view->rival_chosen = !view->chosen && successor && successor->accepted_wish == wish->id;
}

struct view outlook_view(const struct group *group, const char *self)
{
    const struct zkha_state *state = zkha_state(group->ha);
    struct view view = {.session_timeout_ms = state->session_timeout_ms,
                        .term = state->role == ZKHA_ACTIVE ? state->epoch : 0,
                        .rival_leads = *state->leader && strcmp(state->leader, self) != 0};
    view.loaded = state->loaded || view.term;
    if (!view.loaded)
        return view;
    if (group->primary)
        view_primary(&view, group, self);
    view_wish(&view, group, self);
    return view;
}

/* ---- Saying --------------------------------------------------------------------------------- */

Rm__Note outlook_note(const struct group *group, const struct controller *controller,
                      const char *problem)
{
    const struct view *view = &controller->view;
    Rm__Note note = RM__NOTE__INIT;
    note.epoch = zkha_state(group->ha)->epoch;
    note.serving = controller->stage == STAGE_SERVING;
    note.sick = controller->health == HEALTH_SICK;
    note.fit = !controller_unfitness(controller);
    note.stood_down = controller->stage == STAGE_STANDBY && controller->copy == COPY_DOWN;
    note.cannot_demote = controller->cannot_demote;
    note.problem = (char *)problem;
    note.failed_wish = controller->failed_wish;
    if (view->chosen && note.fit && note.failed_wish != view->wish)
        note.accepted_wish = view->wish;
    return note;
}

/* ---- Storing -------------------------------------------------------------------------------- */

const char *outlook_cause(enum exit_cause cause)
{
    static const char *const words[] = {
        [CAUSE_UNHEALTHY] = "unhealthy",
        [CAUSE_HANDOVER] = "handover",
        [CAUSE_CUT_OFF] = "cut-off",
        [CAUSE_FENCE_FAILED] = "failed-fence",
        [CAUSE_PROMOTE_FAILED] = "failed-promotion",
    };
    return words[cause];
}

Rm__Failover outlook_failover(const struct group *group, const struct view *view, const char *self)
{
    const Rm__Primary *old = group->primary;
    Rm__Failover failover = RM__FAILOVER__INIT;
    failover.epoch = view->term;
    failover.from = xstrdup(old ? old->served : "");
    failover.to = xstrdup(self);
    failover.cause = xstrdup(!old ? "start" : *old->cause ? old->cause : "expiry");
    failover.elect_us = zkha_state(group->ha)->takeover.elect_us;
    return failover;
}

enum zkha_status outlook_commit(struct group *group, const struct controller *controller,
                                const char *self, Rm__Failover *failover, zkha_commit_fn *done,
                                void *arg)
{
    Rm__Primary next = group->primary ? *group->primary : (Rm__Primary)RM__PRIMARY__INIT;
    Rm__Failover *history[KEPT_FAILOVERS];
    size_t kept = 0;
    switch (controller->commit) {
    case STEP_CLAIM:
        next.id = (char *)self;
        next.epoch = controller->view.term;
        next.phase = RM__PRIMARY__PHASE__PROMOTING;
        next.cause = "";
        break;
    case STEP_ANNOUNCE:
        next.phase = RM__PRIMARY__PHASE__SERVING;
        next.served = (char *)self;
        if (!failover)
            break;
        for (size_t i = 0; i < next.n_history; i++)
            if (next.n_history - i < KEPT_FAILOVERS)
                history[kept++] = next.history[i];
        history[kept++] = failover;
        next.history = history;
        next.n_history = kept;
        break;
    case STEP_RELEASE:
        if (controller->copy == COPY_DOWN)
            next.phase = RM__PRIMARY__PHASE__DEMOTED;
        next.cause = (char *)outlook_cause(controller->cause);
        break;
    default:
        return group_store(group, NULL, done, arg);
    }
    return group_store(group, &next, done, arg);
}
