#include "statestore/batch.h"

#include <endian.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "proto/journal.pb-c.h"

size_t change_size(const struct zkha_change *change)
{
    size_t value_size = change->value.data ? change->value.size : 0;
    return CHANGE_OVERHEAD_BYTES + change->key.size + value_size;
}

enum zkha_status changes_check(const struct zkha_change *changes, size_t count, size_t *size)
{
    if (count > 0 && !changes)
        return ZKHA_INVALID;
    *size = 0;
    for (const struct zkha_change *change = changes; count > 0; change++, count--) {
        if (!change->key.data || change->key.size == 0 || change->key.size > ZKHA_KEY_MAX_BYTES)
            return ZKHA_INVALID;
        if (change->value.data && change->value.size > ZKHA_COMMIT_MAX_BYTES)
            return ZKHA_TOO_LARGE; /* before the sum can wrap */
        *size += change_size(change);
        if (*size > ZKHA_COMMIT_MAX_BYTES)
            return ZKHA_TOO_LARGE;
    }
    return ZKHA_OK;
}

static void compute_checksum(const uint8_t *body, size_t size, uint8_t *checksum)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(body, size, digest);
    memcpy(checksum, digest, BATCH_CHECKSUM_BYTES);
}

uint64_t batch_checksum(struct zkha_bytes bytes)
{
    uint64_t checksum = 0;
    if (bytes.size >= BATCH_CHECKSUM_BYTES)
        memcpy(&checksum, bytes.data, BATCH_CHECKSUM_BYTES);
    return le64toh(checksum);
}

static Journal__Change change_to_message(const struct zkha_change *change)
{
    Journal__Change message = JOURNAL__CHANGE__INIT;
    message.key = (ProtobufCBinaryData){change->key.size, (uint8_t *)change->key.data};
    if (change->value.data)
        message.value = (ProtobufCBinaryData){change->value.size, (uint8_t *)change->value.data};
    else
        message.deleted = true;
    return message;
}

static struct zkha_change change_from_message(const Journal__Change *message)
{
    struct zkha_change change = {.key = {message->key.data, message->key.len}};
    if (message->deleted)
        return change;
    change.value.data = message->value.len > 0 ? (const void *)message->value.data : "";
    change.value.size = message->value.len;
    return change;
}

struct zkha_bytes batch_encode(const struct batch *batch)
{
    Journal__Batch message = JOURNAL__BATCH__INIT;
    message.store_id = batch->header.store_id;
    message.number = batch->header.number;
    message.epoch = batch->header.epoch;
    message.first = batch->header.first;
    message.previous = batch->header.previous;
    message.n_changes = batch->count;
    message.changes = ha_alloc(batch->count, sizeof(Journal__Change *));
    Journal__Change *changes = ha_alloc(batch->count, sizeof *changes);
    for (size_t i = 0; i < batch->count; i++) {
        changes[i] = change_to_message(&batch->changes[i]);
        message.changes[i] = &changes[i];
    }

    size_t size = journal__batch__get_packed_size(&message);
    uint8_t *bytes = ha_alloc(1, BATCH_CHECKSUM_BYTES + size);
    journal__batch__pack(&message, bytes + BATCH_CHECKSUM_BYTES);
    compute_checksum(bytes + BATCH_CHECKSUM_BYTES, size, bytes);
    free(changes);
    free(message.changes);
    return (struct zkha_bytes){bytes, BATCH_CHECKSUM_BYTES + size};
}

void batch_free_bytes(struct zkha_bytes *bytes)
{
    free((void *)bytes->data);
    *bytes = (struct zkha_bytes){0};
}

static const char *read_message(struct batch *batch)
{
    const Journal__Batch *message = batch->message;
    if (message->first == 0 || message->first > message->number)
        return "its numbers are impossible";
    batch->header = (struct batch_header){
        .store_id = message->store_id,
        .number = message->number,
        .epoch = message->epoch,
        .first = message->first,
        .previous = message->previous,
    };
    batch->count = message->n_changes;
    batch->changes = ha_alloc(batch->count, sizeof *batch->changes);
    for (size_t i = 0; i < batch->count; i++) {
        size_t size;
        batch->changes[i] = change_from_message(message->changes[i]);
        if (changes_check(&batch->changes[i], 1, &size) != ZKHA_OK)
            return "a key or value has an impossible size";
    }
    return NULL;
}

const char *batch_decode(struct zkha_bytes bytes, struct batch *batch)
{
    if (bytes.size < BATCH_CHECKSUM_BYTES)
        return "it is cut short";
    const uint8_t *body = (const uint8_t *)bytes.data + BATCH_CHECKSUM_BYTES;
    size_t size = bytes.size - BATCH_CHECKSUM_BYTES;
    uint8_t checksum[BATCH_CHECKSUM_BYTES];
    compute_checksum(body, size, checksum);
    if (memcmp(checksum, bytes.data, sizeof checksum) != 0)
        return "its checksum is wrong";

    *batch = (struct batch){.message = journal__batch__unpack(NULL, size, body)};
    if (!batch->message)
        return "it is not a batch";
    const char *flaw = read_message(batch);
    if (flaw)
        batch_free(batch);
    return flaw;
}

void batch_free(struct batch *batch)
{
    free(batch->changes);
    journal__batch__free_unpacked(batch->message, NULL);
}
