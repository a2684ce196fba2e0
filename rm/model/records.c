#include "rm/model/records.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

struct layout {
    const ProtobufCMessageDescriptor *value;
    bool id, number, name;
};

static const struct layout layouts[UINT8_MAX + 1] = {
    [RECORD_COUNTERS] = {.value = &rm__counters__descriptor},
    [RECORD_JOB] = {&rm__job__descriptor, .id = true},
    [RECORD_END] = {&rm__job_end__descriptor, .id = true},
    [RECORD_TASK] = {&rm__task__descriptor, .id = true, .number = true},
    [RECORD_AFTER] = {&rm__after__descriptor, .id = true, .number = true},
    [RECORD_UNFIT] = {&rm__unfit__descriptor, .id = true, .name = true},
    [RECORD_NODE] = {&rm__node__descriptor, .name = true},
    [RECORD_TOKEN] = {&rm__token__descriptor, .name = true},
    [RECORD_FAILOVER] = {&rm__failover__descriptor, .id = true},
};

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
    uint64_t big = htobe64(number);
    return mempcpy(at, &big, sizeof big);
}

static const uint8_t *get_number(const uint8_t *at, uint64_t *number)
{
    uint64_t big;
    memcpy(&big, at, sizeof big);
    *number = be64toh(big);
    return at + sizeof big;
}

struct zkha_bytes record_encode_key(struct record_key key, struct record_buffer *buffer)
{
    const struct layout *layout = &layouts[key.kind];
    uint8_t *at = buffer->bytes;
    *at++ = (uint8_t)key.kind;
    if (layout->id)
        at = put_number(at, key.id);
    if (layout->number)
        at = put_number(at, key.number);
    if (layout->name) {
        assert(key.name && strlen(key.name) <= MAX_NAME_BYTES);
        at = mempcpy(at, key.name, strlen(key.name));
    }
    return (struct zkha_bytes){buffer->bytes, (size_t)(at - buffer->bytes)};
}

bool record_decode_key(struct zkha_bytes bytes, struct record_key *key,
                       struct record_buffer *buffer)
{
    const uint8_t *at = bytes.data;
    if (bytes.size == 0 || !layouts[*at].value)
        return false;
    const struct layout *layout = &layouts[*at];
    size_t fixed = 1 + sizeof(uint64_t) * (layout->id + layout->number);
    if (bytes.size < fixed + layout->name ||
        bytes.size > fixed + (layout->name ? MAX_NAME_BYTES : 0))
        return false;

    *key = (struct record_key){.kind = *at++, .name = (const char *)buffer->bytes};
    if (layout->id)
        at = get_number(at, &key->id);
    if (layout->number)
        at = get_number(at, &key->number);
    size_t name_size = bytes.size - fixed;
    memcpy(buffer->bytes, at, name_size);
    buffer->bytes[name_size] = '\0';
    return strlen(key->name) == name_size;
}

static bool is_state(Rm__State state)
{
    return (unsigned)state <= RM__STATE__LOST;
}

static bool is_whole(enum record_kind kind, const void *record)
{
    const Rm__Job *job = record;
    const Rm__JobEnd *end = record;
    const Rm__Task *task = record;
    switch (kind) {
    case RECORD_JOB:
        return job->spec && job->spec->tasks <= MAX_JOB_TASKS && job->spec->vcores > 0;
    case RECORD_END:
        return end->state >= RM__STATE__SUCCEEDED && end->state <= RM__STATE__KILLED;
    case RECORD_TASK:
        return task->placement && is_state(task->state);
    default:
        return true;
    }
}

void *record_unpack(enum record_kind kind, struct zkha_bytes value)
{
    if (!value.data)
        return NULL;
    void *record = protobuf_c_message_unpack(layouts[kind].value, NULL, value.size, value.data);
    if (record && !is_whole(kind, record)) {
        record_free(record);
        return NULL;
    }
    return record;
}

void record_free(void *record)
{
    protobuf_c_message_free_unpacked(record, NULL);
}
