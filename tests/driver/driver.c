/* A client that stays connected, and tells which term answered each call and when.
 *
 * It reads one request a line, as JSON, and answers it with one line before it reads the next.
 * tests/harness/client.py is its other half. */
#include <jansson.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/cli/session.h"

enum {
    MAX_WORDS = 32
};

struct call {
    struct session *session;
    json_t *answer;
    bool done;
};

static void set(json_t *answer, const char *key, json_t *value)
{
    json_object_set_new(answer, key, value);
}

static void set_job(json_t *answer, const Rm__JobInfo *job)
{
    const ProtobufCEnumValue *state =
        protobuf_c_enum_descriptor_get_value(&rm__state__descriptor, job->state);
    set(answer, "job", json_integer((json_int_t)job->id));
    set(answer, "state", json_string(state->name));
}

static void set_reply(json_t *answer, const void *reply)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)reply)->descriptor;
    const Rm__SubmitReply *submit = reply;
    const Rm__StatusReply *status = reply;
    const Rm__ListReply *list = reply;

    if (type == rpc_submit.reply)
        set(answer, "job", json_integer((json_int_t)submit->jobs[0]->id));
    else if (type == rpc_status.reply)
        set_job(answer, status->job);
    else if (type == rpc_list.reply && list->n_jobs > 0)
        set_job(answer, list->jobs[0]);
}

static const char *outcome(enum rpc_code code)
{
    switch (code) {
    case RPC_OK:
        return "ok";
    case RPC_NOT_FOUND:
        return "not-found";
    case RPC_NO_ACTIVE:
        return "unanswered";
    default:
        return "failed";
    }
}

static json_t *now(void)
{
    return json_real((double)uv_hrtime() / 1e9);
}

static void on_done(void *arg, const struct rpc_result *result)
{
    struct call *call = arg;
    const Rm__ActiveHint *active = rpc_client_active(call->session->client);

    set(call->answer, "end", now());
    set(call->answer, "outcome", json_string(outcome(result->code)));
    set(call->answer, "epoch", json_integer((json_int_t)result->epoch));
    if (active && active->epoch == result->epoch)
        set(call->answer, "rm", json_string(active->rm_id));
    if (result->code == RPC_OK)
        set_reply(call->answer, result->reply);
    else
        set(call->answer, "message", json_string(result->message));
    call->done = true;
    uv_stop(&call->session->loop);
}

static void send_call(struct call *call, const struct rpc_method *method, const void *request)
{
    struct rpc_call_options options = {.patience_ms = call->session->patience_ms};

    uv_update_time(&call->session->loop);
    set(call->answer, "start", now());
    rpc_client_call(call->session->client, method, request, options, on_done, call);
}

static char *text(const json_t *request, const char *key)
{
    return (char *)json_string_value(json_object_get(request, key));
}

static uint64_t job_id(const json_t *request)
{
    return (uint64_t)json_integer_value(json_object_get(request, "job"));
}

static void send_submit(struct call *call, const json_t *line)
{
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    Rm__Submission submission = RM__SUBMISSION__INIT, *submissions = &submission;
    Rm__SubmitRequest request = RM__SUBMIT_REQUEST__INIT;
    const json_t *command = json_object_get(line, "command");
    char *words[MAX_WORDS];

    for (size_t i = 0; i < json_array_size(command) && i < MAX_WORDS; i++)
        words[spec.n_command++] = (char *)json_string_value(json_array_get(command, i));
    spec.command = words;
    spec.name = submission.key = text(line, "key");
    spec.tasks = spec.vcores = 1;
    spec.queue = "default";
    spec.chdir = "/";
    submission.spec = &spec;
    request.jobs = &submissions;
    request.n_jobs = 1;
    request.user = "driver";
    send_call(call, &rpc_submit, &request);
}

static void send_status(struct call *call, const json_t *line)
{
    Rm__StatusRequest request = RM__STATUS_REQUEST__INIT;

    request.id = job_id(line);
    send_call(call, &rpc_status, &request);
}

static void send_kill(struct call *call, const json_t *line)
{
    Rm__KillRequest request = RM__KILL_REQUEST__INIT;
    uint64_t id = job_id(line);

    request.ids = &id;
    request.n_ids = 1;
    send_call(call, &rpc_kill, &request);
}

static void send_newest(struct call *call, const json_t *line)
{
    Rm__ListRequest request = RM__LIST_REQUEST__INIT;

    (void)line;
    request.newest_first = true;
    request.max_jobs = 1;
    send_call(call, &rpc_list, &request);
}

static const struct {
    const char *op;
    void (*send)(struct call *call, const json_t *line);
} senders[] = {
    {"submit", send_submit},
    {"status", send_status},
    {"kill", send_kill},
    {"newest", send_newest},
};

static bool answer(struct session *session, const json_t *line)
{
    const char *op = text(line, "op");

    for (size_t i = 0; op && i < COUNT_OF(senders); i++) {
        if (strcmp(op, senders[i].op) != 0)
            continue;
        struct call call = {.session = session, .answer = json_object()};
        senders[i].send(&call, line);
        session_wait(session, &call.done);
        json_dumpf(call.answer, stdout, JSON_COMPACT);
        json_decref(call.answer);
        return putchar('\n') != EOF && fflush(stdout) == 0;
    }
    return false;
}

static int serve(struct session *session)
{
    char *line = NULL;
    size_t capacity = 0;
    int status = EXIT_DONE;

    while (status == EXIT_DONE && session_wait_fd(session, STDIN_FILENO, POLLIN) &&
           getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, 0, NULL);
        if (!answer(session, request))
            status = complain(EXIT_USAGE, "cannot answer %s", line);
        json_decref(request);
    }
    free(line);
    return status;
}

static int run(const struct args *args)
{
    return session_run(args, serve);
}

int main(int argc, char **argv)
{
    static const struct command driver = {
        .name = "driver",
        .summary = "make the calls that standard input asks for",
        .options = {patience_option},
        .run = run,
    };
    return args_main(&driver, argc, argv);
}
