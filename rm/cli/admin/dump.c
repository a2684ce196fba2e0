/* minirm ha dump. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/cli/admin/admin.h"
#include "rm/cli/admin/direct.h"
#include "rm/cli/json.h"
#include "rm/model/records.h"

/* Znodes and records each go out as they come, so a large store takes no more memory here. */
struct dump {
    bool json;
    json_t *znodes; /* with --json, until the first record */
    struct json_stream records;
};

static json_t *hex_json(const uint8_t *bytes, size_t size)
{
    char *hex = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    json_t *value = json_string(hex);
    free(hex);
    return value;
}

static json_t *message_json(const ProtobufCMessage *message);

/* Moves `*at` past the value. */
static json_t *value_json(const ProtobufCFieldDescriptor *field, const void **at)
{
#define TAKE(type) (*at = (type const *)*at + 1, ((type const *)*at)[-1])
    switch (field->type) {
    case PROTOBUF_C_TYPE_SINT32:
        return json_integer(TAKE(int32_t));
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(TAKE(uint32_t));
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer((json_int_t)TAKE(uint64_t));
    case PROTOBUF_C_TYPE_FIXED64:
        return json_sprintf("%016" PRIx64, TAKE(uint64_t));
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(TAKE(protobuf_c_boolean));
    case PROTOBUF_C_TYPE_STRING:
        return json_text(TAKE(char *));
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_json(TAKE(ProtobufCMessage *));
    case PROTOBUF_C_TYPE_ENUM: {
        const ProtobufCEnumValue *value =
            protobuf_c_enum_descriptor_get_value(field->descriptor, TAKE(int));
        return json_text(value ? value->name : NULL);
    }
    case PROTOBUF_C_TYPE_BYTES: {
        ProtobufCBinaryData bytes = TAKE(ProtobufCBinaryData);
        return hex_json(bytes.data, bytes.len);
    }
    default:
        return json_null(); /* no record has another type */
    }
#undef TAKE
}

static json_t *field_json(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *at = (const char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return value_json(field, &at);
    size_t count = *(const size_t *)((const char *)message + field->quantifier_offset);
    json_t *array = json_array();
    for (at = *(void *const *)at; count > 0; count--)
        json_array_append_new(array, value_json(field, &at));
    return array;
}

static json_t *message_json(const ProtobufCMessage *message)
{
    if (!message)
        return json_null();
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        json_object_set_new(object, field->name, field_json(message, field));
    }
    return object;
}

static json_t *entry_json(const struct zkha_change *entry)
{
    struct record_buffer buffer;
    struct record_key key;
    ProtobufCMessage *record =
        record_decode_key(entry->key, &key, &buffer) ? record_unpack(key.kind, entry->value) : NULL;
    if (!record)
        return json_pack("{ss so so}", "kind", "Malformed", "key",
                         hex_json(entry->key.data, entry->key.size), "value",
                         hex_json(entry->value.data, entry->value.size));

    json_t *object = json_pack("{ss}", "kind", record->descriptor->short_name);
    if (key.id)
        json_object_set_new(object, "id", json_integer((json_int_t)key.id));
    if (key.kind == RECORD_TASK || key.kind == RECORD_AFTER)
        json_object_set_new(object, key.kind == RECORD_TASK ? "index" : "awaits",
                            json_integer((json_int_t)key.number));
    if (*key.name)
        json_object_set_new(object, "name", json_text(key.name));
    json_object_set_new(object, "value", message_json(record));
    record_free(record);
    return object;
}

static void show_znode(void *arg, const char *path, const char *content, const char *acl)
{
    struct dump *dump = arg;
    if (dump->json) {
        json_array_append_new(dump->znodes,
                              json_pack("{so so so}", "path", json_text(path), "content",
                                        json_text(content), "acl", json_text(acl)));
        return;
    }
    char *line = xasprintf("%s  %s  [%s]", path, content, acl);
    char *safe = text_printable(line);
    puts(safe);
    free(safe);
    free(line);
}

static void begin_records(struct dump *dump)
{
    if (dump->znodes)
        dump->records = json_stream_begin_in(json_pack("{so}", "znodes", dump->znodes), "records");
    dump->znodes = NULL;
}

static void show_entry(void *arg, const struct zkha_change *entry)
{
    struct dump *dump = arg;
    begin_records(dump);
    if (dump->json)
        json_stream_add(&dump->records, entry_json(entry));
    else
        json_print(entry_json(entry));
}

static int dump_store(struct direct *direct)
{
    struct dump dump = {.json = direct->json, .znodes = direct->json ? json_array() : NULL};
    struct zkha_reader reader = {.on_znode = show_znode, .on_entry = show_entry, .arg = &dump};
    struct zkha_error error;
    enum zkha_status status = zkha_read(&direct->cluster, &reader, direct->patience_ms, &error);
    if (status != ZKHA_OK && dump.znodes && json_array_size(dump.znodes) == 0) {
        json_decref(dump.znodes); /* or what was never read would pass for an empty store */
    } else if (dump.json) {
        begin_records(&dump);
        json_stream_end(&dump.records);
    }
    return direct_status(status, &error);
}

static int run_dump(const struct args *args)
{
    return direct_run(args, dump_store);
}

const struct command ha_dump_command = {
    .name = "dump",
    .summary = "Show the znodes and the store's records, straight from ZooKeeper",
    .details = "It needs no RM, and changes nothing. The records include the jobs' environments.",
    .options = {direct_options},
    .run = run_dump,
};
