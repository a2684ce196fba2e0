/* Hadoop's requests, through the real adaptor into a real job model. Only the election and the
 * store are left out: this RM is active, and each commit is stored at once. */
#include "rm/yarn/yarn.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/model/walk.h"
#include "rm/server/admin.h"
#include "rm/yarn/handlers.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/wire.h"
#include "tests/unit/model/fixture.h"

enum {
    MAX_CALLS = 8
};

/* ---- The rest of the RM --------------------------------------------------------------------- */

bool server_admit_active(struct server *server, struct rpc_call *call)
{
    (void)call;
    return server->active;
}

void server_tell(struct server *server, struct rpc_call *call, const void *reply)
{
    (void)server;
    rpc_reply(call, reply);
}

void server_refuse(struct server *server, struct rpc_call *call, enum rpc_code code,
                   const char *format, ...)
{
    (void)server;
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    rpc_fail(call, code, "%s", error.message);
}

void server_redirect(const struct server *server, struct rpc_call *call)
{
    rpc_fail(call, RPC_STANDBY, "%s is not the active", server->self->id);
}

void server_wake(struct server *server)
{
    (void)server;
}

bool server_awaits_agents(const struct server *server)
{
    return !server->active;
}

Rm__RmStatus admin_status(const struct server *server)
{
    Rm__RmStatus status = RM__RM_STATUS__INIT;
    status.active = server->active;
    return status;
}

void admin_to_active(struct server *server, uint64_t epoch, struct rpc_call *call,
                     admin_done_fn *done)
{
    (void)epoch;
    done(server, call, NULL);
}

void admin_to_standby(struct server *server, uint64_t epoch, struct rpc_call *call,
                      admin_done_fn *done)
{
    admin_to_active(server, epoch, call, done);
}

bool zkha_is_responsive(const struct zkha *ha)
{
    (void)ha;
    return true;
}

struct zkha_map_stats zkha_map_stats(const struct zkha_map *map)
{
    (void)map;
    return (struct zkha_map_stats){0};
}

static struct adaptor *open_adaptor(void)
{
    static struct config_queue queues[] = {{"default", 1}, {"light", 1}, {"heavy", 3}};
    static const struct config config = {
        .yarn.allow = YARN_ALLOW_SUBMIT | YARN_ALLOW_ADMIN,
        .queues = queues,
        .queue_count = COUNT_OF(queues),
    };
    static const struct config_rm self = {.id = "rm1", .yarn = ANY_LOOPBACK_PORT};
    static struct server server = {.config = &config, .self = &self, .active = true};
    server.loop = uv_default_loop();
    struct adaptor *adaptor = yarn_service.open(&server, &(struct error){0});
    REQUIRE(adaptor);
    return adaptor;
}

/* ---- What must hold ------------------------------------------------------------------------- */

/* A call has one answer: a reply of its type, or an error that no client retries. */
static bool call_succeeds(struct adaptor *adaptor, struct wire *wire,
                          const struct rpc_method *method, const struct buffer *request)
{
    struct buffer bytes = {0};
    frame_write_call(&bytes, 1, false, method, buffer_bytes(request));
    wire_send(wire, buffer_bytes(&bytes));
    while (yarn_service.advance(adaptor))
        continue;
    wire_send(wire, (struct slice){0});

    Ipc__ResponseHeader *header = wire_next(wire, &bytes);
    REQUIRE(header && header->call_id == 1 && wire->heard.size == 0);
    bool success = header->status == IPC__RESPONSE_HEADER__STATUS__SUCCESS;
    void *reply = message_unpack(method->reply, buffer_bytes(&bytes));
    REQUIRE(success ? reply != NULL
                    : strstr(header->exception_class, ".yarn.exceptions.") ||
                          strstr(header->exception_class, ".ha.ServiceFailedException"));
    message_free(reply);
    message_free(header);
    buffer_clear(&bytes);
    return success;
}

/* Only an accepted submission makes a job, and a call that is sent again makes none. */
static void check_call(struct choices *choices, struct adaptor *adaptor, struct wire *wire)
{
    const struct rpc_route *route =
        adaptor->port->routes[choose_byte(choices) % adaptor->port->route_count].route;
    struct buffer request = {0};
    choose_message(choices, route->method->request, &request);

    uint64_t before = model->counters.last_job_id;
    bool success = call_succeeds(adaptor, wire, route->method, &request);
    uint64_t after = model->counters.last_job_id;
    REQUIRE(after - before <= (success && route->handler == yarn_submit));
    REQUIRE(call_succeeds(adaptor, wire, route->method, &request) == success);
    REQUIRE(model->counters.last_job_id == after);
    buffer_clear(&request);
}

static bool is_printable(const char *text)
{
    char *printable = text_printable(text);
    bool same = strcmp(text, printable) == 0;
    free(printable);
    return same;
}

/* Each job is found by the id that it is shown with, and can be shown on a terminal. */
static void check_job(struct job *job)
{
    struct application_view view;
    const Yarn__Report *report = application_describe(model, job, &view);
    Yarn__ApplicationId id;
    REQUIRE(application_parse_id(application_format_id(report->id).text, &id));
    REQUIRE(application_find(model, &id) == job);
    REQUIRE(is_printable(report->name) && is_printable(report->diagnostics));
    REQUIRE(is_printable(report->type));
    for (size_t i = 0; i < report->n_tags; i++)
        REQUIRE(is_printable(report->tags[i]));
    application_view_free(&view);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct adaptor *adaptor;
    if (!adaptor)
        adaptor = open_adaptor();
    fixture_set_up();
    adaptor->server->model = model;
    add_node("node1", 4);
    Rm__JobSpec native = small_spec();
    submit(&native);

    struct choices choices = {{data, size}, application_new_id(model, 0, 0, 0).cluster_timestamp};
    struct wire wire = wire_open(adaptor->port);
    struct buffer opening = {0};
    frame_write_opening(&opening);
    wire_send(&wire, buffer_bytes(&opening));
    buffer_clear(&opening);
    for (size_t i = 0; i < MAX_CALLS && choices.rest.size > 0; i++) {
        check_call(&choices, adaptor, &wire);
        advance();
    }
    struct job_walk walk = walk_start(model, ~0U, 0, false);
    for (struct job *job; (job = walk_next(&walk));)
        check_job(job);
    wire_close(&wire, adaptor->port);
    fixture_tear_down();
    return 0;
}
