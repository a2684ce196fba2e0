/* Hadoop's IPC framing, as pure functions of bytes.
 *
 * A client opens with a preamble. After it, both ends send frames: a 32-bit big-endian length, then
 * messages, each behind its own length as a varint. proto/ipc.proto has the headers.
 */
#ifndef RM_RPC_FRAME_H
#define RM_RPC_FRAME_H

#include <stdbool.h>

#include "proto/ipc.pb-c.h"
#include "rm/rpc/buffer.h"
#include "rm/rpc/rpc.h"

enum {
    IPC_VERSION = 9,
    PREAMBLE_BYTES = 7,
    FRAME_LENGTH_BYTES = 4,
};

/* The ids of frames that are not calls. */
enum {
    CALL_ID_NONE = -1,
    CALL_ID_CONTEXT = -3,
    CALL_ID_PING = -4,
    CALL_ID_SASL = -33,
};

enum preamble {
    PREAMBLE_PARTIAL,
    PREAMBLE_OK,
    PREAMBLE_FOREIGN, /* some other protocol */
    PREAMBLE_OTHER_VERSION,
};

enum preamble frame_check_preamble(struct slice input);

enum frame_status {
    FRAME_PARTIAL,
    FRAME_WHOLE,
    FRAME_TOO_LARGE, /* known from its length alone */
};

/* Finds the first frame in `input`. A whole one takes up FRAME_LENGTH_BYTES + frame->size. */
enum frame_status frame_find(struct slice input, size_t max_bytes, struct slice *frame);

/* A frame from a client. */
struct request_frame {
    int32_t call_id;
    int32_t retry_count;
    Ipc__MethodHeader *method; /* of a call */
    Ipc__Context *context;     /* of CALL_ID_CONTEXT */
    struct slice body;         /* of a call; points into the frame */
};

/* Returns NULL, or what is wrong with the frame. Either way, free `request` afterwards. */
const char *frame_parse_request(struct slice frame, struct request_frame *request);
void frame_free_request(struct request_frame *request);

/* Returns NULL if the frame is malformed. `body` is set on SUCCESS, and points into the frame. */
Ipc__ResponseHeader *frame_parse_response(struct slice frame, struct slice *body);

/* The preamble and the context. */
void frame_write_opening(struct buffer *output);
void frame_write_call(struct buffer *output, int32_t call_id, bool resend,
                      const struct rpc_method *method, struct slice body);
/* `body` is written only on SUCCESS. */
void frame_write_response(struct buffer *output, const Ipc__ResponseHeader *header,
                          struct slice body);

/* Appends the packed message. */
void message_pack(struct buffer *output, const void *message);
/* Returns NULL if the bytes are malformed, or would take more than MAX_UNPACKED_BYTES to decode.
 * That bounds the time too: four megabytes of empty entries would otherwise take a second. */
void *message_unpack(const ProtobufCMessageDescriptor *type, struct slice bytes);
/* A deep copy. */
void *message_copy(const void *message);
/* Takes NULL. */
void message_free(void *message);

#endif
