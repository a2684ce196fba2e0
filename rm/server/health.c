#include "rm/server/health.h"

#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/base/shell.h"

struct health {
    struct server *server;
    uv_timer_t pause;
    struct shell *check; /* NULL between checks */
    char *problem;
    bool failing; /* as last logged */
};

/* Takes `problem`. */
static void set_problem(struct health *health, char *problem)
{
    free(health->problem);
    health->problem = problem;
    zkha_set_health(health->server->ha, problem);
}

static void log_change(struct health *health, const struct shell_result *result)
{
    bool failing = result->status != 0;
    if (failing && !health->failing)
        log_warning("unhealthy: ha.health-command %s%s", result->summary,
                    health->server->active ? "; serving until a healthy RM takes over" : "");
    else if (!failing && health->failing)
        log_info("healthy again: ha.health-command succeeded");
    health->failing = failing;
}

static void start_check(uv_timer_t *timer);

static void on_checked(void *arg, const struct shell_result *result)
{
    struct health *health = arg;
    health->check = NULL;
    uv_timer_start(&health->pause, start_check, health->server->config->ha.health_interval_ms, 0);
    log_change(health, result);
    set_problem(health, result->status ? xasprintf("ha.health-command %s", result->summary) : NULL);
}

static void start_check(uv_timer_t *timer)
{
    struct health *health = timer->data;
    const struct config *config = health->server->config;
    char *id = xasprintf("MINIRM_RM_ID=%s", health->server->self->id);
    health->check = shell_run(timer->loop, config->ha.health_command, (const char *[]){id, NULL},
                              config->ha.health_timeout_ms, on_checked, health);
    free(id);
}

const char *health_problem(const struct server *server)
{
    const struct health *health = server_service(server, &health_service);
    return health->problem;
}

static void *health_open(struct server *server, struct error *error)
{
    (void)error;
    struct health *health = xcalloc(1, sizeof *health);
    health->server = server;
    uv_timer_init(server->loop, &health->pause);
    health->pause.data = health;
    if (server->config->ha.health_command) {
        set_problem(health, xstrdup("ha.health-command has not finished its first run"));
        uv_timer_start(&health->pause, start_check, 0, 0);
    }
    return health;
}

static void on_closed(uv_handle_t *handle)
{
    struct health *health = handle->data;
    free(health->problem);
    free(health);
}

static void health_close(void *self)
{
    struct health *health = self;
    if (health->check)
        shell_cancel(health->check);
    uv_close((uv_handle_t *)&health->pause, on_closed);
}

const struct service health_service = {.open = health_open, .close = health_close};
