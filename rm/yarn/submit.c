/* The calls that make and end applications. An application is a job of one task. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/model/jobs.h"
#include "rm/yarn/handlers.h"
#include "rm/yarn/script.h"

enum {
    EMPTY_CREDENTIALS_BYTES = 7, /* which clients send by habit */
    MAX_TAGS = 10,               /* these two are YARN's own defaults */
    MAX_LABEL_BYTES = 100,
};

void yarn_new_application(void *arg, struct rpc_call *call, const void *request)
{
    (void)request;
    struct adaptor *adaptor = arg;
    struct server *server = adaptor->server;
    Yarn__ApplicationId id = application_new_id(server->model, zkha_map_stats(server->map).store_id,
                                                server->epoch, ++adaptor->ids_issued);
    Yarn__Resource maximum = application_resource(server->model->largest);
    Yarn__NewApplicationReply reply = YARN__NEW_APPLICATION_REPLY__INIT;
    reply.id = &id;
    reply.maximum = &maximum;
    server_tell(server, call, &reply);
}

/* ---- What minirm does not do ---------------------------------------------------------------- */

static const Yarn__Resource *size_of(const Yarn__Submission *application)
{
    static const Yarn__Resource unstated = YARN__RESOURCE__INIT;
    if (application->n_requests > 0 && application->requests[0]->size)
        return application->requests[0]->size;
    return application->size ? application->size : &unstated;
}

static const char *unsupported_placement(const Yarn__Submission *application)
{
    const Yarn__Resource *size = size_of(application);
    for (size_t i = 0; i < size->n_amounts; i++)
        if (size->amounts[i]->value != 0 && strcmp(size->amounts[i]->name, "memory-mb") != 0 &&
            strcmp(size->amounts[i]->name, "vcores") != 0)
            return "resource types other than memory and vcores";
    for (size_t i = 0; i < application->n_requests; i++)
        if (strcmp(application->requests[i]->place, "*") != 0 ||
            *application->requests[i]->node_labels)
            return "requests for certain hosts, racks or node labels";
    if (*application->node_labels)
        return "node labels";
    if (application->has_reservation)
        return "reservations";
    return application->n_scheduling_properties > 0 ? "scheduling properties" : NULL;
}

static const char *unsupported_launch(const Yarn__LaunchContext *launch)
{
    if (launch->n_local_resources > 0)
        return "local resources, as files must already be on the nodes";
    if (launch->tokens.len > EMPTY_CREDENTIALS_BYTES)
        return "Hadoop's security tokens";
    if (launch->n_service_data > 0)
        return "auxiliary services";
    if (launch->n_acls > 0)
        return "application ACLs";
    return launch->retry && launch->retry->policy != 0 ? "container retry policies" : NULL;
}

/* Returns NULL, or the first thing asked for that minirm would otherwise have to ignore. */
static const char *unsupported(const Yarn__Submission *application)
{
    if (application->unmanaged)
        return "unmanaged ApplicationMasters";
    if (application->has_log_aggregation)
        return "log aggregation";
    if (application->failures_validity_ms > 0)
        return "a validity interval for failed attempts";
    const char *what = application->launch ? unsupported_launch(application->launch) : NULL;
    return what ? what : unsupported_placement(application);
}

/* ---- Submitting ----------------------------------------------------------------------------- */

static bool check_label(const char *what, const char *label, struct error *error)
{
    char *printable = text_printable(label);
    bool valid = strlen(label) <= MAX_LABEL_BYTES && strcmp(label, printable) == 0;
    free(printable);
    return valid || error_set(error, "an application's %s must be printable, and %d bytes at most",
                              what, MAX_LABEL_BYTES);
}

static bool check(const Yarn__Submission *application, struct error *error)
{
    const char *what = unsupported(application);
    if (what)
        return error_set(error, "minirm does not support %s; submit the application without", what);
    const Yarn__Resource *size = size_of(application);
    if (size->vcores < 0 || size->memory_mib < 0 || size->memory_mib > INT32_MAX)
        return error_set(error, "an application's vcores and memory must be from 0 to %d",
                         INT32_MAX);
    if (application->n_tags > MAX_TAGS)
        return error_set(error, "an application may have %d tags at most", MAX_TAGS);
    for (size_t i = 0; i < application->n_tags; i++)
        if (!check_label("tag", application->tags[i], error))
            return false;
    return check_label("type", application->type, error);
}

/* All but the command. */
static Rm__JobSpec make_spec(const Yarn__Submission *application)
{
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    spec.name = application->name;
    spec.queue = (char *)application_queue(application->queue);
    spec.tasks = 1;
    spec.vcores = (uint32_t)MAX(size_of(application)->vcores, 1);
    spec.memory_bytes = (uint64_t)size_of(application)->memory_mib << 20;
    spec.priority = application->priority ? application->priority->value : 0;
    spec.retries = (uint32_t)MAX(application->max_attempts, 1) - 1;
    if (application->n_timeouts > 0 && application->timeouts[0]->seconds > 0)
        spec.timeout_ms = (uint64_t)MIN(application->timeouts[0]->seconds, INT32_MAX) * 1000;
    spec.application_type = application->type;
    spec.application_tags = application->tags;
    spec.n_application_tags = application->n_tags;
    return spec;
}

/* A YarnClient that cannot find its application submits it afresh, with nothing to mark that as a
 * repeat. So each submission is judged as a resend, from the floor that its id carries. */
static bool submit(struct server *server, const Yarn__Submission *application, const char *user,
                   char *script, struct error *error)
{
    uint64_t floor, store_id = zkha_map_stats(server->map).store_id;
    if (!application->id ||
        !application_was_issued(server->model, store_id, application->id, &floor))
        return error_set(error, "the application's id is not from this cluster, or is from before "
                                "its store was replaced; get one with createApplication()");
    char *command[] = {"/bin/bash", "-c", script};
    Rm__JobSpec spec = make_spec(application);
    spec.command = command;
    spec.n_command = 3;
    struct application_name key = application_format_id(application->id);
    struct submission submission = {&spec, key.text, user, .resent_above_id = &floor};
    struct job *job;
    return jobs_submit(server->model, &submission, wall_clock_ms(), &job, error) == SUBMIT_ACCEPTED;
}

void yarn_submit(void *arg, struct rpc_call *call, const void *request)
{
    struct server *server = ((struct adaptor *)arg)->server;
    const Yarn__Submission *application = ((const Yarn__SubmitRequest *)request)->submission;
    struct error error;
    char *script = check(application, &error) ? script_make(application->launch, &error) : NULL;
    if (script && submit(server, application, rpc_call_user(call), script, &error))
        server_tell(server, call, &(Yarn__Empty)YARN__EMPTY__INIT);
    else
        server_refuse(server, call, RPC_INVALID, "%s", error.message);
    free(script);
}

/* ---- Killing -------------------------------------------------------------------------------- */

void yarn_kill(void *arg, struct rpc_call *call, const void *message)
{
    struct server *server = ((struct adaptor *)arg)->server;
    const Yarn__KillRequest *request = message;
    struct job *job = yarn_find_job(server, call, request->id);
    if (!job)
        return;
    if (!application_came_from_hadoop(job) && !(server->config->yarn.allow & YARN_ALLOW_ADMIN)) {
        server_refuse(server, call, RPC_DENIED,
                      "this job did not come from a Hadoop client; use `minirm kill`, or add "
                      "`admin` to yarn.allow");
        return;
    }
    char reason[MAX_REASON_BYTES];
    snprintf(reason, sizeof reason, "killed by %.128s through a Hadoop client%s%s",
             rpc_call_user(call), *request->diagnostics ? ": " : "", request->diagnostics);
    if (!job->ended)
        jobs_kill(server->model, job, reason, wall_clock_ms());
    Yarn__KillReply reply = YARN__KILL_REPLY__INIT;
    reply.completed = true;
    server_tell(server, call, &reply);
}
