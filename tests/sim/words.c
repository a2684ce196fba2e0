#include "tests/sim/words.h"

#include <inttypes.h>
#include <protobuf-c/protobuf-c.h>
#include <stdio.h>
#include <string.h>

static char text[4096];

static FILE *start_text(void)
{
    return fmemopen(text, sizeof text - 1, "w");
}

static const char *end_text(FILE *out)
{
    fclose(out);
    return text;
}

/* ---- ZooKeeper ------------------------------------------------------------------------------ */

static void put_op(FILE *out, const char *verb, const char *path, int32_t version)
{
    fprintf(out, "%s %s", verb, strrchr(path, '/') + 1);
    if (version != ZK_ANY_VERSION)
        fprintf(out, "@%d", version);
}

const char *zk_words(const struct zk_request *request, const struct zk_reply *reply)
{
    static const char *const requests[] = {"get", "exists", "children", "get-acl", "set-acl"};
    static const char *const ops[] = {"check", "create", "set", "delete"};
    static const char *const codes[] = {"ok",        "no node", "node exists", "bad version",
                                        "not empty", "no auth", "rejected",    "unknown"};
    FILE *out = start_text();
    if (request->kind != ZK_MULTI)
        put_op(out, requests[request->kind], request->path,
               request->kind == ZK_SET_ACL ? request->acl_version : ZK_ANY_VERSION);
    for (size_t i = 0; i < request->op_count; i++) {
        const struct zk_op *op = &request->ops[i];
        fputs(i ? ", " : "", out);
        put_op(out, ops[op->kind], op->path,
               op->kind == ZK_OP_CREATE ? ZK_ANY_VERSION : op->version);
    }
    fprintf(out, ": %s", codes[reply->code]);
    if (request->kind == ZK_MULTI && reply->code != ZK_OK && reply->code != ZK_UNKNOWN)
        fprintf(out, " at op %zu", reply->failed_op + 1);
    return end_text(out);
}

/* ---- Messages ------------------------------------------------------------------------------- */

static void put_message(FILE *out, const ProtobufCMessage *message);

/* Of the types that minirm's own messages use. Returns false if the value is the default. */
static bool put_value(FILE *out, const ProtobufCFieldDescriptor *field, const void *values,
                      size_t i)
{
    int64_t number;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
    case PROTOBUF_C_TYPE_STRING: {
        const char *value = ((const char *const *)values)[i];
        if (!value || (field->type == PROTOBUF_C_TYPE_STRING && !*value))
            return false;
        fprintf(out, field->type == PROTOBUF_C_TYPE_STRING ? " %s=\"%s\"" : " %s=", field->name,
                value);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            put_message(out, (const void *)value);
        return true;
    }
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_FIXED64: /* random ids */
        return false;
    case PROTOBUF_C_TYPE_UINT64:
        number = ((const int64_t *)values)[i];
        break;
    default:
        number = ((const int32_t *)values)[i];
    }
    if (number && field->type == PROTOBUF_C_TYPE_ENUM)
        fprintf(out, " %s=%s", field->name,
                protobuf_c_enum_descriptor_get_value(field->descriptor, (int)number)->name);
    else if (number)
        fprintf(out, " %s=%" PRId64, field->name, number);
    return number;
}

static void put_message(FILE *out, const ProtobufCMessage *message)
{
    bool any = false;
    fputc('{', out);
    for (size_t f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        const void *values = (const char *)message + field->offset;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)((const char *)message + field->quantifier_offset);
            values = *(const void *const *)values;
        }
        for (size_t i = 0; i < count; i++)
            any |= put_value(out, field, values, i);
    }
    fputs(any ? " }" : "}", out);
}

const char *message_words(const void *message)
{
    FILE *out = start_text();
    put_message(out, message);
    return end_text(out);
}
