#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/rpc/methods.h"
#include "rm/rpc/serving.h"

struct rpc_call {
    struct connection *connection;
    const struct rpc_method *method; /* NULL: it has no route */
    int32_t id;
    int32_t retry_count;
    bool answered;
    enum rpc_code code;
    struct buffer answer; /* the packed reply, or the error's text */
};

/* ---- Answering ------------------------------------------------------------------------------ */

static void clear_answer(struct rpc_call *call)
{
    call->connection->held_bytes -= call->answer.size;
    buffer_clear(&call->answer);
}

static size_t hold_answer(struct rpc_call *call, enum rpc_code code)
{
    call->answered = true;
    call->code = code;
    call->connection->held_bytes += call->answer.size;
    connection_update(call->connection);
    return sizeof *call + call->answer.size;
}

size_t rpc_set_reply(struct rpc_call *call, const void *reply)
{
    assert(((const ProtobufCMessage *)reply)->descriptor == call->method->reply);
    clear_answer(call);
    if (!rpc_call_is_abandoned(call))
        message_pack(&call->answer, reply);
    size_t held = hold_answer(call, RPC_OK);
    if (held > MAX_REPLY_BYTES)
        return rpc_set_error(call, RPC_INVALID,
                             "the answer is past the limit of %d bytes; ask for less at once",
                             MAX_REPLY_BYTES);
    return held;
}

__attribute__((format(printf, 3, 0))) static size_t
set_error(struct rpc_call *call, enum rpc_code code, const char *format, va_list arguments)
{
    assert(code != RPC_OK);
    struct error error;
    vsnprintf(error.message, sizeof error.message, format, arguments);
    clear_answer(call);
    buffer_append(&call->answer, error.message, strlen(error.message) + 1);
    return hold_answer(call, code);
}

size_t rpc_set_error(struct rpc_call *call, enum rpc_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t held = set_error(call, code, format, arguments);
    va_end(arguments);
    return held;
}

static void respond(const struct rpc_call *call)
{
    const struct rpc_server_options *options = call->connection->server->options;
    Ipc__ResponseHeader header = IPC__RESPONSE_HEADER__INIT;
    header.call_id = (uint32_t)call->id;
    header.has_retry_count = true;
    header.retry_count = call->retry_count;
    if (call->code != RPC_OK) {
        header.status = IPC__RESPONSE_HEADER__STATUS__ERROR;
        header.message = (char *)buffer_bytes(&call->answer).data;
        header.has_code = header.has_detail = true;
        header.code = call->code;
        header.detail = call->method ? IPC__RESPONSE_HEADER__DETAIL__APPLICATION
                                     : IPC__RESPONSE_HEADER__DETAIL__NO_SUCH_METHOD;
        if (options->exception_class)
            header.exception_class = (char *)options->exception_class(call->method, call->code);
    }
    connection_respond(call->connection, &header, buffer_bytes(&call->answer));
}

void rpc_finish(struct rpc_call *call)
{
    assert(call->answered);
    struct connection *connection = call->connection;
    if (!rpc_call_is_abandoned(call))
        respond(call);
    clear_answer(call);
    free(call);
    connection->calls--;
    connection->server->tiers[connection->tier].calls--;
    connection_update(connection);
    connection_release(connection);
}

void rpc_reply(struct rpc_call *call, const void *reply)
{
    rpc_set_reply(call, reply);
    rpc_finish(call);
}

void rpc_fail(struct rpc_call *call, enum rpc_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(call, code, format, arguments);
    va_end(arguments);
    rpc_finish(call);
}

/* ---- Dispatching ---------------------------------------------------------------------------- */

/* Peers and agents show what they are by what they call. */
static void choose_lane(struct connection *connection, const struct rpc_method *method)
{
    if (connection->lane != LANE_KEY)
        return;
    if (strcmp(method->protocol, rpc_ping.protocol) == 0)
        connection->lane = LANE_ADMIN;
    else if (strcmp(method->protocol, rpc_poll.protocol) == 0)
        connection->lane = LANE_AGENT;
}

/* Admits before it decodes, so that a caller who may not costs little. */
static void run_handler(struct rpc_call *call, struct route route, struct slice body)
{
    const struct rpc_server_options *options = call->connection->server->options;
    if (options->admit && !options->admit(options->arg, call, route.route))
        return;
    void *request = message_unpack(call->method->request, body);
    if (request)
        route.route->handler(route.arg, call, request);
    else
        rpc_fail(call, RPC_INVALID,
                 "the %s request is malformed, or past the limit of %d bytes once decoded",
                 call->method->name, MAX_UNPACKED_BYTES);
    message_free(request);
}

static struct rpc_call *call_new(struct connection *connection, const struct request_frame *frame,
                                 const struct rpc_method *method)
{
    struct rpc_call *call = xmalloc(sizeof *call);
    *call = (struct rpc_call){
        .connection = connection,
        .method = method,
        .id = frame->call_id,
        .retry_count = frame->retry_count,
    };
    connection->references++;
    connection->calls++;
    connection->server->tiers[connection->tier].calls++;
    return call;
}

void call_refuse(struct connection *connection, const struct request_frame *frame, const char *why)
{
    rpc_fail(call_new(connection, frame, NULL), RPC_INVALID, "%s", why);
}

void call_dispatch(struct connection *connection, const struct request_frame *frame)
{
    struct rpc_server *server = connection->server;
    const struct route *route = server_find_route(server, frame->method);
    struct rpc_call *call = call_new(connection, frame, route ? route->route->method : NULL);

    struct error error;
    const char *remedy = server->options->no_route_remedy;
    if (!route) {
        rpc_fail(call, RPC_INVALID, "minirm does not serve %.100s of %.200s; %s",
                 frame->method->method, frame->method->protocol,
                 remedy ? remedy : "the RM may be older than this program");
    } else if (!tier_takes_call(connection, &error)) {
        rpc_fail(call, RPC_BUSY, "%s", error.message);
    } else {
        choose_lane(connection, call->method);
        run_handler(call, *route, frame->body);
    }
}

/* ---- About the caller ----------------------------------------------------------------------- */

const char *rpc_call_token_id(const struct rpc_call *call)
{
    return call->connection->tier == TIER_PLAIN ? NULL : call->connection->token_id;
}

const char *rpc_call_user(const struct rpc_call *call)
{
    return call->connection->user ? call->connection->user : "";
}

bool rpc_call_is_resend(const struct rpc_call *call)
{
    return call->retry_count > 0;
}

bool rpc_call_is_abandoned(const struct rpc_call *call)
{
    return !call->connection->channel;
}

void rpc_call_set_owner(struct rpc_call *call, void *owner)
{
    call->connection->owner = owner;
}

void *rpc_call_owner(const struct rpc_call *call)
{
    return call->connection->owner;
}
