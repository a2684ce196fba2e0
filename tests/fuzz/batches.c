/* Journal batches with a right checksum and any content, as a standby reads and applies them. */
#include <openssl/sha.h>
#include <string.h>

#include "proto/journal.pb-c.h"
#include "statestore/journal.h"
#include "tests/fuzz/fuzz.h"

enum {
    STORE_ID = 7,
    FIRST_BATCH = 3,
    MAX_BATCHES = 8,
};

static bool same(struct zkha_bytes a, struct zkha_bytes b)
{
    return a.data && b.data ? a.size == b.size && memcmp(a.data, b.data, a.size) == 0
                            : a.data == b.data;
}

static void count_change(void *count, const struct zkha_change *change)
{
    (void)change;
    ++*(size_t *)count;
}

static void add_size(void *total, const struct zkha_change *change)
{
    *(size_t *)total += change_size(change);
}

/* The batch that the journal expects, and then any fields, which take the place of its own. */
static struct buffer choose_batch(struct choices *choices, const struct journal *journal,
                                  bool *unaltered)
{
    struct zkha_bytes expected = batch_encode(
        &(struct batch){.header = {STORE_ID, journal->next, 1, journal->first, journal->checksum}});
    struct buffer bytes = {0};
    buffer_append(&bytes, expected.data, expected.size);
    choose_message(choices, &journal__batch__descriptor, &bytes);
    *unaltered = bytes.size == expected.size;
    batch_free_bytes(&expected);

    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(bytes.memory + BATCH_CHECKSUM_BYTES, bytes.size - BATCH_CHECKSUM_BYTES, digest);
    memcpy(bytes.memory, digest, BATCH_CHECKSUM_BYTES);
    return bytes;
}

static void check_round_trip(const struct batch *batch)
{
    struct zkha_bytes bytes = batch_encode(batch);
    struct batch again;
    REQUIRE(!batch_decode(bytes, &again));
    REQUIRE(memcmp(&again.header, &batch->header, sizeof again.header) == 0);
    REQUIRE(again.count == batch->count);
    for (size_t i = 0; i < again.count; i++)
        REQUIRE(same(again.changes[i].key, batch->changes[i].key) &&
                same(again.changes[i].value, batch->changes[i].value));
    batch_free(&again);
    batch_free_bytes(&bytes);
}

/* Each key has the value of its last change. */
static void check_applied(const struct journal *journal, struct zkha_bytes bytes)
{
    struct batch batch;
    REQUIRE(!batch_decode(bytes, &batch));
    check_round_trip(&batch);
    for (size_t i = 0; i < batch.count; i++) {
        size_t last = batch.count - 1;
        while (!same(batch.changes[last].key, batch.changes[i].key))
            last--;
        REQUIRE(same(copy_get(&journal->copy, batch.changes[i].key), batch.changes[last].value));
    }
    batch_free(&batch);
}

static void check_damage_is_noticed(struct buffer *bytes, uint64_t place)
{
    struct batch batch;
    REQUIRE(batch_decode((struct zkha_bytes){bytes->memory, place % bytes->size}, &batch));
    bytes->memory[place / 8 % bytes->size] ^= 1 << place % 8;
    REQUIRE(batch_decode((struct zkha_bytes){bytes->memory, bytes->size}, &batch));
}

/* A batch is applied whole or not at all. */
static void check_batch(struct choices *choices, struct journal *journal, const size_t *told)
{
    bool unaltered;
    struct buffer batch = choose_batch(choices, journal, &unaltered);
    struct zkha_bytes bytes = {batch.memory, batch.size};
    uint64_t next = journal->next;
    size_t told_before = *told;
    const char *flaw;
    if (journal_apply(journal, bytes, &flaw) == JOURNAL_APPLIED) {
        REQUIRE(journal->next == next + 1 && journal->first < journal->next);
        check_applied(journal, bytes);
    } else {
        REQUIRE(!unaltered && journal->next == next && *told == told_before);
    }
    check_damage_is_noticed(&batch, choose_number(choices));
    buffer_clear(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct choices choices = {.rest = {data, size}};
    struct journal journal;
    size_t told = 0, stored_keys = 0, stored_bytes = 0;
    journal_init(&journal, count_change, &told);
    journal_start_over(&journal, STORE_ID, FIRST_BATCH);
    for (size_t i = 0; i < MAX_BATCHES && choices.rest.size > 0; i++)
        check_batch(&choices, &journal, &told);

    REQUIRE(journal_sweep(&journal, SIZE_MAX));
    copy_each(&journal.copy, count_change, &stored_keys);
    copy_each(&journal.copy, add_size, &stored_bytes);
    REQUIRE(stored_keys == journal.copy.stored_keys && stored_bytes == journal.copy.stored_bytes);
    journal_clear(&journal);
    REQUIRE(journal.bytes == 0);
    return 0;
}
