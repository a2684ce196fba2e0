#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/rpc/serving.h"
#include "rm/rpc/tls.h"

enum {
    FRAME_HEAD_BYTES = 4096 /* enough to hold a call's id */
};

/* ---- Responding and closing ----------------------------------------------------------------- */

void connection_respond(struct connection *connection, Ipc__ResponseHeader *header,
                        struct slice body)
{
    header->has_ipc_version = header->has_epoch = true;
    header->ipc_version = IPC_VERSION;
    header->epoch = connection->server->epoch;
    frame_write_response(channel_output(connection->channel), header, body);
}

static void close_as_fatal(struct connection *connection, Ipc__ResponseHeader__Detail detail,
                           enum rpc_code code, const char *why)
{
    const struct rpc_server_options *options = connection->server->options;
    if (connection->stage != STAGE_HANDSHAKE) {
        Ipc__ResponseHeader header = IPC__RESPONSE_HEADER__INIT;
        header.call_id = (uint32_t)CALL_ID_NONE;
        header.status = IPC__RESPONSE_HEADER__STATUS__FATAL;
        header.message = (char *)why;
        header.has_detail = true;
        header.detail = detail;
        if (options->exception_class)
            header.exception_class = (char *)options->exception_class(NULL, code);
        connection_respond(connection, &header, (struct slice){0});
    }
    server_warn(connection, why);
    connection_close(connection);
}

void connection_refuse(struct connection *connection, const char *why)
{
    close_as_fatal(connection, IPC__RESPONSE_HEADER__DETAIL__FATAL_UNKNOWN, RPC_BUSY, why);
}

static void close_as_invalid(struct connection *connection, const char *why)
{
    close_as_fatal(connection, IPC__RESPONSE_HEADER__DETAIL__FATAL_INVALID_HEADER, RPC_INVALID,
                   why);
}

void connection_release(struct connection *connection)
{
    if (--connection->references > 0)
        return;
    server_release(connection->server);
    free(connection->user);
    free(connection);
}

void connection_close(struct connection *connection)
{
    const struct rpc_server_options *options = connection->server->options;
    lane_leave(connection);
    tier_leave(connection);
    channel_close(connection->channel);
    connection->channel = NULL;
    void *owner = connection->owner;
    connection->owner = NULL;
    if (owner && options->on_disconnect)
        options->on_disconnect(options->arg, owner);
    connection_release(connection);
}

/* ---- Frames --------------------------------------------------------------------------------- */

/* A Hadoop client that holds any token asks for SASL. "Success" tells it to go on without. */
static void decline_sasl(struct connection *connection)
{
    Ipc__ResponseHeader header = IPC__RESPONSE_HEADER__INIT;
    header.call_id = (uint32_t)CALL_ID_SASL;
    Ipc__Sasl success = IPC__SASL__INIT;
    struct buffer body = {0};
    message_pack(&body, &success);
    connection_respond(connection, &header, buffer_bytes(&body));
    buffer_clear(&body);
}

static void take_context(struct connection *connection, const Ipc__Context *context)
{
    if (connection->tier == TIER_PLAIN && context->user && context->user->name)
        connection->user = xstrdup(context->user->name);
    connection->stage = STAGE_CALLS;
}

static void handle_frame(struct connection *connection, struct slice bytes)
{
    struct request_frame frame;
    const char *problem = frame_parse_request(bytes, &frame);
    bool opening = connection->stage == STAGE_CONTEXT;
    if (problem)
        close_as_invalid(connection, problem);
    else if (frame.method && !opening)
        call_dispatch(connection, &frame);
    else if (frame.context && opening)
        take_context(connection, frame.context);
    else if (frame.call_id == CALL_ID_SASL && opening)
        decline_sasl(connection);
    else if (frame.call_id != CALL_ID_PING)
        close_as_invalid(connection, "the connection context must come once, before any call");
    frame_free_request(&frame);
}

/* This and the take_*() functions return false if they need more input.
 *
 * A Hadoop client reads no error until it has sent its whole call, and takes a closed connection
 * for a reason to send it again. So the call is refused by itself, and its bytes are passed over.
 */
static bool refuse_too_large(struct connection *connection, struct buffer *input,
                             struct slice frame)
{
    struct request_frame head = {.call_id = CALL_ID_NONE};
    if (connection->tier == TIER_PLAIN && connection->stage == STAGE_CALLS) {
        if (input->size < FRAME_LENGTH_BYTES + FRAME_HEAD_BYTES)
            return false;
        frame_parse_request((struct slice){frame.data, FRAME_HEAD_BYTES}, &head);
    }
    struct error error;
    error_set(&error, "a frame of %zu bytes is past the limit of %d; send less at once", frame.size,
              MAX_FRAME_BYTES);
    if (head.call_id >= 0) {
        connection->unwanted_bytes = FRAME_LENGTH_BYTES + frame.size;
        call_refuse(connection, &head, error.message);
    } else {
        close_as_invalid(connection, error.message);
    }
    frame_free_request(&head);
    return true;
}

static bool take_unwanted(struct connection *connection, struct buffer *input)
{
    size_t size = MIN(input->size, connection->unwanted_bytes);
    buffer_consume(input, size);
    connection->unwanted_bytes -= size;
    return size > 0;
}

static bool take_frame(struct connection *connection, struct buffer *input)
{
    struct slice frame;
    enum frame_status status = frame_find(buffer_bytes(input), MAX_FRAME_BYTES, &frame);
    if (status == FRAME_TOO_LARGE)
        return refuse_too_large(connection, input, frame);
    if (status == FRAME_WHOLE) {
        if (connection->tier == TIER_PLAIN) { /* the longest silent is the first to make way */
            tier_leave(connection);
            tier_join(connection, TIER_PLAIN);
        }
        handle_frame(connection, frame);
        buffer_consume(input, FRAME_LENGTH_BYTES + frame.size);
    }
    return status != FRAME_PARTIAL;
}

static bool take_preamble(struct connection *connection, struct buffer *input)
{
    switch (frame_check_preamble(buffer_bytes(input))) {
    case PREAMBLE_PARTIAL:
        return false;
    case PREAMBLE_OK:
        buffer_consume(input, PREAMBLE_BYTES);
        connection->stage = STAGE_CONTEXT;
        break;
    case PREAMBLE_FOREIGN:
        close_as_invalid(connection, "this port speaks only Hadoop IPC");
        break;
    case PREAMBLE_OTHER_VERSION:
        close_as_fatal(connection, IPC__RESPONSE_HEADER__DETAIL__FATAL_VERSION_MISMATCH,
                       RPC_INVALID, "this port speaks only version 9 of Hadoop IPC");
        break;
    }
    return true;
}

/* ---- Serving -------------------------------------------------------------------------------- */

static void authenticate(struct connection *connection)
{
    snprintf(connection->token_id, sizeof connection->token_id, "%s",
             tls_token_id(channel_tls(connection->channel)));
    connection->stage = STAGE_PREAMBLE;
    enum tier_kind tier = connection->token_id[0] ? TIER_TOKEN : TIER_KEY;
    struct error error;
    if (!tier_has_room(connection, tier, &error)) {
        connection_refuse(connection, error.message);
        return;
    }
    tier_leave(connection);
    tier_join(connection, tier);
    connection->lane = tier == TIER_KEY ? LANE_KEY : LANE_GUEST;
}

static void read_more(struct connection *connection)
{
    const char *cause;
    enum rpc_code code = channel_read(connection->channel, &cause);
    if (code == RPC_WRONG_KEY)
        connection_refuse(connection, "its key or token is not this cluster's");
    else if (code != RPC_OK)
        connection_close(connection);
    else if (connection->stage == STAGE_HANDSHAKE && channel_is_established(connection->channel))
        authenticate(connection);
}

static bool has_too_much_in_flight(const struct connection *connection)
{
    return connection->calls >= MAX_CALLS_IN_FLIGHT ||
           connection->held_bytes + channel_unsent_bytes(connection->channel) >= MAX_UNSENT_BYTES;
}

static bool take_next(struct connection *connection)
{
    struct buffer *input = channel_input(connection->channel);
    if (connection->stage == STAGE_HANDSHAKE)
        return false;
    if (connection->unwanted_bytes > 0)
        return take_unwanted(connection, input);
    return connection->stage == STAGE_PREAMBLE ? take_preamble(connection, input)
                                               : take_frame(connection, input);
}

/* Reads only when no whole frame is left, so the input never holds much more than one. Returns
 * true if it ran out of time rather than of work. */
static bool work(struct connection *connection, uint64_t until_ns)
{
    bool has_read = false;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the caller holds a reference */
    while (connection->channel && !has_too_much_in_flight(connection)) {
        if (take_next(connection)) {
            if (uv_hrtime() >= until_ns)
                return true;
        } else if (!has_read) {
            read_more(connection);
            has_read = true;
        } else {
            break;
        }
    }
    return false;
}

void connection_serve(struct connection *connection, uint64_t until_ns)
{
    connection->references++;
    bool out_of_time = work(connection, until_ns);
    if (connection->channel) {
        connection->held_back = has_too_much_in_flight(connection);
        tier_count_memory(connection);
        if (out_of_time && !connection->held_back && channel_input(connection->channel)->size > 0)
            lane_enqueue(connection);
        else
            channel_pause(connection->channel, connection->held_back);
    }
    connection_release(connection);
}

void connection_update(struct connection *connection)
{
    if (!connection->channel)
        return;
    tier_count_memory(connection);
    if (connection->held_back && !has_too_much_in_flight(connection)) {
        connection->held_back = false;
        lane_enqueue(connection);
    }
}

static void on_readable(void *arg)
{
    struct connection *connection = arg;
    if (connection->held_back || connection->waiting_in)
        connection_close(connection);
    else
        lane_serve(connection);
}

static void on_sent(void *arg)
{
    connection_update(arg);
}

static void format_peer(const union endpoint *peer, char *text, size_t size)
{
    char host[INET6_ADDRSTRLEN] = "";
    uv_ip_name(&peer->any, host, sizeof host);
    if (peer->any.sa_family == AF_INET6)
        snprintf(text, size, "[%s]:%u", host, ntohs(peer->v6.sin6_port));
    else
        snprintf(text, size, "%s:%u", host, ntohs(peer->v4.sin_port));
}

void connection_open(struct rpc_server *server, int fd, const union endpoint *peer)
{
    static const struct channel_events events = {on_readable, on_sent};
    const struct secret *key = server->options->key;
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){
        .server = server,
        .channel = channel_open(server->turn.loop, fd, key ? tls_new_server(key) : NULL, &events,
                                connection),
        .references = 1,
        .stage = key ? STAGE_HANDSHAKE : STAGE_PREAMBLE,
        .lane = key ? LANE_STRANGER : LANE_GUEST,
    };
    format_peer(peer, connection->peer, sizeof connection->peer);
    server->references++;
    tier_join(connection, key ? TIER_STRANGER : TIER_PLAIN);
}
