#include "rm/cli/session.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"

const struct arg_option session_options[] = {
    {"json", NULL, "print the result as JSON", 0},
    {"patience", "DURATION", "how long to wait for an active RM (default 60s)", 0},
    {0},
};

int session_patience(const struct args *args, uint64_t *patience_ms)
{
    const char *text = args_value(args, "patience");
    struct error error;

    if (!parse_duration(text ? text : "60s", patience_ms, &error))
        return complain(EXIT_USAGE, "--patience: %s", error.message);
    if (*patience_ms == 0)
        return complain(EXIT_USAGE, "--patience: no RM can answer in no time; try 1s");
    return EXIT_DONE;
}

static int run_connected(struct session *session, int (*body)(struct session *session))
{
    int failure = uv_loop_init(&session->loop);
    if (failure)
        return complain(EXIT_FAILED, "cannot start the event loop: %s", uv_strerror(failure));

    struct rpc_client_options options = {.config = session->config,
                                         .credential = session->credential};
    session->client = rpc_client_open(&session->loop, &options);
    int status = body(session);
    rpc_client_close(session->client);
    uv_run(&session->loop, UV_RUN_DEFAULT);
    uv_loop_close(&session->loop);
    return status;
}

int session_run(const struct args *args, int (*body)(struct session *session))
{
    struct session session = {.args = args, .json = args_has(args, "json")};
    struct error error;

    int status = session_patience(args, &session.patience_ms);
    if (status != EXIT_DONE)
        return status;
    session.config = config_load(args_value(args, "config"), &error);
    if (!session.config)
        return complain(EXIT_USAGE, "%s", error.message);

    if (credential_load(session.config, &session.credential, &error))
        status = run_connected(&session, body);
    else
        status = complain(EXIT_USAGE, "%s", error.message);
    config_free(session.config);
    return status;
}

void session_wait(struct session *session, const bool *done)
{
    while (!*done)
        uv_run(&session->loop, UV_RUN_ONCE);
}

void *reply_copy(const void *message)
{
    const ProtobufCMessage *original = message;
    uint8_t *packed = xmalloc(protobuf_c_message_get_packed_size(original));
    size_t size = protobuf_c_message_pack(original, packed);
    void *copy = protobuf_c_message_unpack(original->descriptor, NULL, size, packed);

    free(packed);
    if (!copy)
        abort(); /* out of memory */
    return copy;
}

void reply_free(void *reply)
{
    protobuf_c_message_free_unpacked(reply, NULL);
}

int result_status(const struct rpc_result *result)
{
    switch (result->code) {
    case RPC_OK:
        return EXIT_DONE;
    case RPC_INVALID:
    case RPC_WRONG_KEY:
        return complain(EXIT_USAGE, "%s", result->message);
    case RPC_NO_ACTIVE:
        return complain(EXIT_NO_ACTIVE, "%s", result->message);
    default:
        return complain(EXIT_FAILED, "%s", result->message);
    }
}

struct blocking_call {
    uv_loop_t *loop;
    void *reply; /* where the pointer to it goes */
    int status;
    bool done;
};

static void on_answer(void *arg, const struct rpc_result *result)
{
    struct blocking_call *call = arg;

    call->status = result_status(result);
    if (call->status == EXIT_DONE && call->reply) {
        void *copy = reply_copy(result->reply);
        memcpy(call->reply, &copy, sizeof copy);
    }
    call->done = true;
    uv_stop(call->loop); /* after a timer's callback, the loop would go on to sleep in poll */
}

int session_poll(struct session *session, const struct rpc_method *method, const void *request,
                 uint64_t hold_ms, void *reply)
{
    struct blocking_call call = {.loop = &session->loop, .reply = reply};
    struct rpc_call_options options = {.patience_ms = session->patience_ms, .hold_ms = hold_ms};

    uv_update_time(&session->loop); /* a slow reader may have held us up since the last call */
    rpc_client_call(session->client, method, request, options, on_answer, &call);
    session_wait(session, &call.done);
    return call.status;
}

int session_call(struct session *session, const struct rpc_method *method, const void *request,
                 void *reply)
{
    return session_poll(session, method, request, 0, reply);
}
