#include "rm/rpc/frame.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"

enum {
    MAGIC_BYTES = 4,
    KIND_PROTOBUF = 2,
    OPERATION_WHOLE_CALL = 0,
    MAX_VARINT_BYTES = 5,
    MAX_HEADER_BYTES = 64 * 1024,
    ALLOCATION_COST_BYTES = 48, /* what malloc adds to a small block, and the time that it takes */
};

static const uint8_t preamble[PREAMBLE_BYTES] = {'h', 'r', 'p', 'c', IPC_VERSION, 0, 0};

/* ---- Messages ------------------------------------------------------------------------------- */

static void *allocate_from_budget(void *arg, size_t size)
{
    size_t *budget = arg;
    if (size + ALLOCATION_COST_BYTES > *budget)
        return NULL;
    *budget -= size + ALLOCATION_COST_BYTES;
    return xmalloc(size);
}

static void release(void *arg, void *memory)
{
    (void)arg;
    free(memory);
}

void *message_unpack(const ProtobufCMessageDescriptor *type, struct slice bytes)
{
    size_t budget = MAX_UNPACKED_BYTES;
    ProtobufCAllocator allocator = {allocate_from_budget, release, &budget};
    return protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

void message_pack(struct buffer *output, const void *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, buffer_extend(output, size));
}

void *message_copy(const void *message)
{
    struct buffer packed = {0};
    message_pack(&packed, message);
    void *copy = protobuf_c_message_unpack(((const ProtobufCMessage *)message)->descriptor, NULL,
                                           packed.size, packed.memory);
    buffer_clear(&packed);
    return copy;
}

/* ---- Reading -------------------------------------------------------------------------------- */

enum preamble frame_check_preamble(struct slice input)
{
    if (input.size > 0 && memcmp(input.data, preamble, MIN(input.size, MAGIC_BYTES)) != 0)
        return PREAMBLE_FOREIGN;
    if (input.size < PREAMBLE_BYTES)
        return PREAMBLE_PARTIAL;
    return input.data[MAGIC_BYTES] == IPC_VERSION ? PREAMBLE_OK : PREAMBLE_OTHER_VERSION;
}

enum frame_status frame_find(struct slice input, size_t max_bytes, struct slice *frame)
{
    uint32_t length;
    if (input.size < sizeof length)
        return FRAME_PARTIAL;
    memcpy(&length, input.data, sizeof length);
    *frame = (struct slice){input.data + sizeof length, ntohl(length)};
    if (frame->size > max_bytes)
        return FRAME_TOO_LARGE;
    return frame->size <= input.size - sizeof length ? FRAME_WHOLE : FRAME_PARTIAL;
}

/* Takes one message's bytes off the front of `rest`. */
static bool take_part(struct slice *rest, struct slice *part)
{
    uint64_t size = 0;
    for (size_t used = 1; used <= MIN(rest->size, MAX_VARINT_BYTES); used++) {
        uint8_t byte = rest->data[used - 1];
        size |= (uint64_t)(byte & 0x7f) << (7 * (used - 1));
        if (byte & 0x80)
            continue;
        if (size > rest->size - used)
            return false;
        *part = (struct slice){rest->data + used, size};
        *rest = (struct slice){part->data + size, rest->size - used - size};
        return true;
    }
    return false;
}

static void *take_header(struct slice *rest, const ProtobufCMessageDescriptor *type)
{
    struct slice part;
    if (!take_part(rest, &part) || part.size > MAX_HEADER_BYTES)
        return NULL;
    return message_unpack(type, part);
}

static const char *parse_after_header(const Ipc__RequestHeader *header, struct slice rest,
                                      struct request_frame *request)
{
    if (header->call_id == CALL_ID_PING || header->call_id == CALL_ID_SASL)
        return NULL;
    if (header->call_id == CALL_ID_CONTEXT) {
        request->context = take_header(&rest, &ipc__context__descriptor);
        return request->context ? NULL : "the connection context is malformed";
    }
    if (header->call_id < 0)
        return "the call id is unknown";
    if (header->kind != KIND_PROTOBUF || !header->has_operation ||
        header->operation != OPERATION_WHOLE_CALL)
        return "only whole calls in protobuf are served";
    request->method = take_header(&rest, &ipc__method_header__descriptor);
    if (!request->method)
        return "the method header is malformed";
    return take_part(&rest, &request->body) ? NULL : "the request is cut short";
}

const char *frame_parse_request(struct slice frame, struct request_frame *request)
{
    *request = (struct request_frame){.call_id = CALL_ID_NONE};
    Ipc__RequestHeader *header = take_header(&frame, &ipc__request_header__descriptor);
    if (!header)
        return "the request header is malformed";
    request->call_id = header->call_id;
    request->retry_count = header->retry_count;
    const char *problem = parse_after_header(header, frame, request);
    message_free(header);
    return problem;
}

void frame_free_request(struct request_frame *request)
{
    message_free(request->method);
    message_free(request->context);
}

Ipc__ResponseHeader *frame_parse_response(struct slice frame, struct slice *body)
{
    Ipc__ResponseHeader *header = take_header(&frame, &ipc__response_header__descriptor);
    if (header && header->status == IPC__RESPONSE_HEADER__STATUS__SUCCESS &&
        !take_part(&frame, body)) {
        message_free(header);
        return NULL;
    }
    return header;
}

/* ---- Writing -------------------------------------------------------------------------------- */

static void write_varint(struct buffer *output, size_t value)
{
    for (; value >= 0x80; value >>= 7)
        *buffer_extend(output, 1) = (uint8_t)(value | 0x80);
    *buffer_extend(output, 1) = (uint8_t)value;
}

/* `second` and `body` may be NULL. */
static void write_frame(struct buffer *output, const void *first, const void *second,
                        const struct slice *body)
{
    size_t length_at = output->size;
    buffer_extend(output, FRAME_LENGTH_BYTES);
    const void *headers[] = {first, second};
    for (size_t i = 0; i < COUNT_OF(headers) && headers[i]; i++) {
        size_t size = protobuf_c_message_get_packed_size(headers[i]);
        write_varint(output, size);
        protobuf_c_message_pack(headers[i], buffer_extend(output, size));
    }
    if (body) {
        write_varint(output, body->size);
        buffer_append(output, body->data, body->size);
    }
    uint32_t length = htonl((uint32_t)(output->size - length_at - FRAME_LENGTH_BYTES));
    memcpy(output->memory + output->start + length_at, &length, sizeof length);
}

static Ipc__RequestHeader request_header(int32_t call_id)
{
    Ipc__RequestHeader header = IPC__REQUEST_HEADER__INIT;
    header.has_kind = header.has_operation = true;
    header.kind = KIND_PROTOBUF;
    header.operation = OPERATION_WHOLE_CALL;
    header.call_id = call_id;
    header.client_id.data = (uint8_t *)"";
    return header;
}

void frame_write_opening(struct buffer *output)
{
    Ipc__RequestHeader header = request_header(CALL_ID_CONTEXT);
    Ipc__Context context = IPC__CONTEXT__INIT;
    buffer_append(output, preamble, sizeof preamble);
    write_frame(output, &header, &context, NULL);
}

void frame_write_call(struct buffer *output, int32_t call_id, bool resend,
                      const struct rpc_method *method, struct slice body)
{
    Ipc__RequestHeader header = request_header(call_id);
    header.has_retry_count = true;
    header.retry_count = resend;
    Ipc__MethodHeader names = IPC__METHOD_HEADER__INIT;
    names.method = (char *)method->name;
    names.protocol = (char *)method->protocol;
    names.protocol_version = 1;
    write_frame(output, &header, &names, &body);
}

void frame_write_response(struct buffer *output, const Ipc__ResponseHeader *header,
                          struct slice body)
{
    bool success = header->status == IPC__RESPONSE_HEADER__STATUS__SUCCESS;
    write_frame(output, header, NULL, success ? &body : NULL);
}
