/* The framing of both ports, through to the decoding of minirm's own requests. The server is the
 * real one, less TLS, and answers each call with its request. */
#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/rpc/methods.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/wire.h"

enum {
    MAX_STEPS = 8,
    PADDING_BYTES = 4096,
};

#define AS_POINTER(protocol, name, request, reply) &rpc_##name,
static const struct rpc_method *const methods[] = {RPC_METHODS(AS_POINTER)};

/* What a client sends. Its first `sound_calls` calls, numbered from 0, follow the protocol. */
struct session {
    struct buffer stream;
    bool sound;
    size_t sound_calls;
    struct {
        const struct rpc_method *method;
        struct buffer body;
    } calls[MAX_STEPS];
};

static void echo(void *arg, struct rpc_call *call, const void *request)
{
    (void)arg;
    rpc_reply(call, request);
}

static struct rpc_server *open_server(void)
{
    static const struct address address = ANY_LOOPBACK_PORT;
    static const struct rpc_server_options options = {.address = &address};
    static struct rpc_method echoing[COUNT_OF(methods)];
    static struct rpc_route routes[COUNT_OF(methods)];
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        echoing[i] = *methods[i];
        echoing[i].reply = echoing[i].request;
        routes[i] = (struct rpc_route){.method = &echoing[i], .handler = echo};
    }
    struct rpc_server *server = rpc_server_open(uv_default_loop(), &options, &(struct error){0});
    REQUIRE(server);
    rpc_server_route(server, routes, COUNT_OF(routes), NULL);
    return server;
}

/* ---- What is sent --------------------------------------------------------------------------- */

static void add_call(struct choices *choices, struct session *session)
{
    size_t id = session->sound_calls;
    const struct rpc_method *method = methods[choose_byte(choices) % COUNT_OF(methods)];
    struct buffer *body = &session->calls[id].body;
    session->calls[id].method = method;
    buffer_clear(body);
    choose_message(choices, method->request, body);
    frame_write_call(&session->stream, (int32_t)id, false, method, buffer_bytes(body));
    session->sound_calls += session->sound;
}

/* Any headers, under a length that is true or is far too large. */
static void add_frame(struct choices *choices, struct session *session, bool too_large)
{
    static const ProtobufCMessageDescriptor *const headers[] = {
        &ipc__request_header__descriptor, &ipc__method_header__descriptor,
        &ipc__context__descriptor, &ipc__response_header__descriptor};
    struct buffer frame = {0}, part = {0};
    for (size_t parts = choose_byte(choices) % 4; parts > 0; parts--) {
        choose_message(choices, headers[choose_byte(choices) % COUNT_OF(headers)], &part);
        append_delimited(&frame, buffer_bytes(&part));
        buffer_clear(&part);
    }
    if (too_large)
        memset(buffer_extend(&frame, PADDING_BYTES), 0, PADDING_BYTES);
    uint32_t length = htonl(too_large ? MAX_FRAME_BYTES + 1 : frame.size);
    buffer_append(&session->stream, &length, sizeof length);
    buffer_append(&session->stream, frame.memory, frame.size);
    buffer_clear(&frame);
}

static void add_step(struct choices *choices, struct session *session)
{
    uint8_t step = choose_byte(choices) % 8;
    if (step < 4) {
        add_call(choices, session);
        return;
    }
    session->sound = false;
    if (step == 4) {
        struct slice bytes = choose_bytes(choices);
        buffer_append(&session->stream, bytes.data, bytes.size);
    } else {
        add_frame(choices, session, step == 5);
    }
}

static void choose_session(struct choices *choices, struct session *session)
{
    uint8_t opening = choose_byte(choices) % 4;
    *session = (struct session){.sound = opening < 2};
    if (session->sound)
        frame_write_opening(&session->stream);
    else if (opening == 2)
        buffer_append(&session->stream, "hrpc\x09\0\0", PREAMBLE_BYTES);
    for (size_t i = 0; i < MAX_STEPS && choices->rest.size > 0; i++)
        add_step(choices, session);
}

/* ---- What must hold ------------------------------------------------------------------------- */

static void check_echo(const struct rpc_method *method, const struct buffer *sent,
                       const Ipc__ResponseHeader *header, const struct buffer *body)
{
    ProtobufCMessage *request =
        protobuf_c_message_unpack(method->request, NULL, sent->size, sent->memory);
    REQUIRE(header->code == (request ? RPC_OK : RPC_INVALID));
    struct buffer expected = {0};
    if (request)
        message_pack(&expected, request);
    REQUIRE(same_bytes(body, &expected));
    buffer_clear(&expected);
    message_free(request);
}

/* Each sound call is answered, in order, whatever follows it. Nothing follows a fatal error. */
static void check_answers(struct wire *wire, const struct session *session)
{
    struct buffer body = {0};
    size_t count = 0;
    for (Ipc__ResponseHeader *header; (header = wire_next(wire, &body)); count++) {
        REQUIRE(header->status != IPC__RESPONSE_HEADER__STATUS__FATAL || wire->heard.size == 0);
        if (count < session->sound_calls) {
            REQUIRE(header->call_id == count);
            check_echo(session->calls[count].method, &session->calls[count].body, header, &body);
        }
        message_free(header);
    }
    REQUIRE(count >= session->sound_calls);
    buffer_clear(&body);
}

/* The same bytes as a client would read them from a server. A body lies within its frame. */
static void check_as_responses(struct slice rest)
{
    for (struct slice frame; frame_find(rest, MAX_REPLY_BYTES, &frame) == FRAME_WHOLE;) {
        struct slice body = frame;
        message_free(frame_parse_response(frame, &body));
        REQUIRE(body.data >= frame.data && body.data + body.size <= frame.data + frame.size);
        rest = (struct slice){frame.data + frame.size, rest.size - FRAME_LENGTH_BYTES - frame.size};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct rpc_server *server;
    if (!server)
        server = open_server();
    struct choices choices = {.rest = {data, size}};
    size_t cut = choose_number(&choices);
    struct session session;
    choose_session(&choices, &session);
    struct slice stream = buffer_bytes(&session.stream);
    check_as_responses(stream);

    struct wire wire = wire_open(server);
    wire_send(&wire, stream);
    struct buffer heard_at_once = wire.heard;
    wire.heard = (struct buffer){0};
    wire_close(&wire, server);

    /* It makes no difference where the network cuts the stream. */
    wire = wire_open(server);
    if (stream.size > 0) {
        cut %= stream.size;
        wire_send(&wire, (struct slice){stream.data, cut});
        wire_send(&wire, (struct slice){stream.data + cut, stream.size - cut});
    }
    REQUIRE(same_bytes(&wire.heard, &heard_at_once));
    check_answers(&wire, &session);
    wire_close(&wire, server);

    for (size_t i = 0; i < MAX_STEPS; i++)
        buffer_clear(&session.calls[i].body);
    buffer_clear(&session.stream);
    buffer_clear(&heard_at_once);
    return 0;
}
