#include <inttypes.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/shell.h"
#include "rm/server/admin.h"
#include "rm/server/agents.h"
#include "rm/server/elector.h"
#include "rm/server/health.h"
#include "rm/server/peers.h"
#include "rm/server/services.h"
#include "tests/sim/cast.h"
#include "tests/sim/oracle.h"
#include "tests/sim/truth.h"

static struct rm {
    struct process *process;
    struct server *server; /* of that process */
    uint64_t sick_until_us;
} rms[MOST_RMS];

void rms_begin(void)
{
    memset(rms, 0, sizeof rms);
}

/* ---- The process ---------------------------------------------------------------------------- */

static void *open_probe(struct server *server, struct error *error)
{
    (void)error;
    rms[current->machine].process = current;
    return rms[current->machine].server = server;
}

static void on_activation(void *arg)
{
    const struct server *server = arg;
    oracle_on_activation(zkha_state(server->ha), server->map);
}

void rm_main(void)
{
    static const struct service probe = {.open = open_probe, .activate = on_activation};
    /* In the order of rm/server/main.c. */
    static const struct service *const services[] = {
        &probe,         &hint_service,     &history_service, &health_service,
        &peers_service, &admin_service,    &submit_service,  &query_service,
        &wait_service,  &dispatch_service, &agents_service,  &liveness_service,
    };
    elector_run(&cast.config, &cast.config.rms[current->machine], services, COUNT_OF(services));
}

/* ---- The health command --------------------------------------------------------------------- */

struct shell {
    shell_done_fn *done; /* NULL: cancelled */
    void *arg;
};

static void end_shell(void *arg)
{
    const struct shell *shell = arg;
    bool sick = world.now_us < rms[current->machine].sick_until_us;
    if (shell->done)
        shell->done(shell->arg, &(struct shell_result){sick, "exited"});
}

struct shell *shell_run(uv_loop_t *loop, const char *command, const char *const *variables,
                        uint64_t timeout_ms, shell_done_fn *done, void *arg)
{
    (void)loop, (void)command, (void)variables, (void)timeout_ms;
    struct shell *shell = NEW(struct shell);
    *shell = (struct shell){done, arg};
    process_post(current, end_shell, shell);
    return shell;
}

void shell_cancel(struct shell *shell)
{
    shell->done = NULL;
}

void rm_sicken(int rm, uint64_t for_us)
{
    rms[rm].sick_until_us = world.now_us + for_us;
}

/* ---- At rest -------------------------------------------------------------------------------- */

static const struct server *serving(int rm)
{
    const struct process *process = rms[rm].process;
    return process && !process->dead && !process->signalled ? rms[rm].server : NULL;
}

bool rms_have_active(void)
{
    const struct process *leader = oracle_leader();
    const struct server *server = leader ? serving(leader->machine) : NULL;
    return server && server->active && server->epoch == oracle_epoch();
}

const char *rms_unrest(void)
{
    if (!rms_have_active())
        return "no RM is active";
    for (int rm = 0; rm < cast.rm_count; rm++) {
        const struct server *server = serving(rm);
        if (!server || server->epoch != oracle_epoch())
            return "an RM has not rejoined the election";
        if (!zkha_state(server->ha)->fit)
            return "an RM is not fit";
        struct zkha_map_stats stats = zkha_map_stats(server->map);
        if (stats.next_batch != truth.next_batch || stats.queued_bytes)
            return "an RM has not caught up with the store";
    }
    return NULL;
}

void rms_check_books(void)
{
    for (int rm = 0; rm < cast.rm_count; rm++) {
        const struct server *server = rms[rm].server;
        oracle_check_copy(server->self->id, server->map);
        struct node *node;
        RB_FOREACH(node, node_tree, &server->model->nodes)
            require(!node->task_count && !node->used.vcores,
                    "%s counts %" PRIu64 " vcores in use on the idle %s", server->self->id,
                    node->used.vcores, node->name);
        for (uint64_t id = 1; id <= truth.last_job_id; id++) {
            const struct job *job = model_job(server->model, id);
            require(job ? job->is_settled && job_state(job) == truth_job(id)->end_state
                        : truth_job(id)->dropped,
                    "promise 1: %s has job %" PRIu64 " wrong", server->self->id, id);
        }
    }
}
