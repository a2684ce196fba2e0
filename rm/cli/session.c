#include "rm/cli/session.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"

enum {
    /* timeout(1) signals a command and then its group; that pair is one request. */
    SAME_INTERRUPT_MS = 200,
};

#define PATIENCE "patience", "DURATION", "how long to wait for an active RM (default 60s)", 0

const struct arg_option patience_option[] = {{PATIENCE}, {0}};
const struct arg_option session_options[] = {
    {"json", NULL, "print the result as JSON", 0},
    {PATIENCE},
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

static void disconnect(struct session *session)
{
    struct rpc_client *client = session->client;

    session->client = NULL;
    if (client)
        rpc_client_close(client);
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
    disconnect(session);
    for (size_t i = 0; i < session->interrupt.count; i++)
        uv_close((uv_handle_t *)&session->interrupt.handles[i], NULL);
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

    if (config_require_rms(session.config, &error) &&
        credential_load(session.config, &session.credential, &error))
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

bool session_wait_fd(struct session *session, int fd, short events)
{
    /* Not uv_poll, which would make the descriptor non-blocking for all who share it. */
    struct pollfd watched[] = {{.fd = fd, .events = events},
                               {.fd = uv_backend_fd(&session->loop), .events = POLLIN}};

    for (;;) {
        uv_run(&session->loop, UV_RUN_NOWAIT);
        if (!session->client)
            return false;
        if (poll(watched, 2, uv_backend_timeout(&session->loop)) > 0 && watched[0].revents)
            return true;
    }
}

static void on_interrupt(uv_signal_t *handle, int signal)
{
    struct session *session = handle->data;
    uint64_t now_ms = uv_now(&session->loop);

    if (!session->interrupt.signal) {
        session->interrupt.signal = signal;
        session->interrupt.at_ms = now_ms;
        if (session->interrupt.wind_up && session->interrupt.wind_up(session->interrupt.arg))
            return;
    } else if (now_ms - session->interrupt.at_ms < SAME_INTERRUPT_MS) {
        return;
    }
    disconnect(session);
}

static void catch_signal(struct session *session, int signal)
{
    uv_signal_t *handle = &session->interrupt.handles[session->interrupt.count++];

    uv_signal_init(&session->loop, handle);
    handle->data = session;
    uv_signal_start(handle, on_interrupt, signal);
}

void session_catch_interrupts(struct session *session, bool (*wind_up)(void *arg), void *arg)
{
    struct sigaction hangup;

    session->interrupt.wind_up = wind_up;
    session->interrupt.arg = arg;
    catch_signal(session, SIGINT);
    catch_signal(session, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        catch_signal(session, SIGHUP);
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

static void on_answer(void *arg, const struct rpc_result *result)
{
    struct pending_call *call = arg;
    struct session *session = call->session;
    bool unanswered = result->code == RPC_NO_ACTIVE || result->code == RPC_CANCELLED ||
                      result->code == RPC_WRONG_KEY;

    session->in_doubt = (unanswered && result->sent) || result->code == RPC_OUTCOME_UNKNOWN;
    if (result->code != RPC_CANCELLED)
        call->status = result_status(result);
    if (result->code == RPC_OK)
        call->reply = reply_copy(result->reply);
    call->done = true;
    uv_stop(&session->loop); /* after a timer's callback, the loop would go on to sleep in poll */
}

void session_start(struct session *session, struct pending_call *call,
                   const struct rpc_method *method, const void *request, uint64_t hold_ms)
{
    struct rpc_call_options options = {.patience_ms = session->patience_ms, .hold_ms = hold_ms};

    *call = (struct pending_call){.session = session, .done = !session->client};
    if (call->done)
        return;
    uv_update_time(&session->loop); /* a slow reader may have held us up since the last call */
    rpc_client_call(session->client, method, request, options, on_answer, call);
    uv_run(&session->loop, UV_RUN_NOWAIT);
}

int session_finish(struct pending_call *call, void *reply)
{
    session_wait(call->session, &call->done);
    if (!call->reply)
        return call->status != EXIT_DONE ? call->status : 128 + call->session->interrupt.signal;
    if (reply)
        memcpy(reply, &call->reply, sizeof call->reply);
    else
        reply_free(call->reply);
    return EXIT_DONE;
}

int session_poll(struct session *session, const struct rpc_method *method, const void *request,
                 uint64_t hold_ms, void *reply)
{
    struct pending_call call;

    session_start(session, &call, method, request, hold_ms);
    return session_finish(&call, reply);
}

int session_call(struct session *session, const struct rpc_method *method, const void *request,
                 void *reply)
{
    return session_poll(session, method, request, 0, reply);
}
