/* Stores how each term began, for `minirm ha history`. */
#include "rm/base/units.h"
#include "rm/model/edit.h"
#include "rm/server/services.h"

enum {
    KEPT_FAILOVERS = 1000
};

static const char *const causes[] = {
    [ZKHA_CAUSE_FIRST] = "start",         [ZKHA_CAUSE_RESIGNED] = "step-down",
    [ZKHA_CAUSE_EXPIRED] = "expiry",      [ZKHA_CAUSE_CRASHED] = "crash",
    [ZKHA_CAUSE_SILENT] = "silence",      [ZKHA_CAUSE_ASKED] = "handover",
    [ZKHA_CAUSE_UNHEALTHY] = "unhealthy",
};

const char *history_cause_name(enum zkha_cause cause)
{
    return causes[cause];
}

static void record_failover(void *arg)
{
    struct server *server = arg;
    const struct zkha_takeover *takeover = &zkha_state(server->ha)->takeover;
    Rm__Failover failover = RM__FAILOVER__INIT;
    failover.epoch = server->epoch;
    failover.at_ms = wall_clock_ms();
    failover.from = (char *)takeover->predecessor;
    failover.to = server->self->id;
    failover.cause = (char *)causes[takeover->cause];
    failover.detect_us = takeover->detect_us;
    failover.elect_us = takeover->elect_us;
    failover.activate_us = takeover->activate_us;

    struct edit edit = {0};
    edit_put(&edit, (struct record_key){RECORD_FAILOVER, .id = server->epoch}, &failover);
    if (server->model->failover_count >= KEPT_FAILOVERS) {
        uint64_t oldest = RB_MIN(entry_tree, &server->model->failovers)->id;
        edit_put(&edit, (struct record_key){RECORD_FAILOVER, .id = oldest}, NULL);
    }
    edit_commit(&edit, server->model);
}

const struct service history_service = {.activate = record_failover};
