/* The store's formats: batches, and the small znodes. */
#include <openssl/sha.h>
#include <string.h>

#include "ha/support.h"
#include "statestore/batch.h"
#include "statestore/layout.h"
#include "tests/unit/suite.h"

#define BYTES(literal)                                                                             \
    {                                                                                              \
        (literal), sizeof(literal) - 1                                                             \
    }

static struct zkha_change changes[] = {
    {BYTES("put"), BYTES("va\0ue")},
    {BYTES("empty"), BYTES("")},
    {BYTES("gone"), {0}},
};
static const struct batch sample = {{7, 300, 5, 290, 99}, changes, .count = HA_COUNT(changes)};

/* Bytes that pass the checksum, whatever they hold. */
static const char *decode_sealed(struct zkha_bytes body)
{
    uint8_t bytes[SHA256_DIGEST_LENGTH + 64];
    SHA256(body.data, body.size, bytes);
    memcpy(bytes + BATCH_CHECKSUM_BYTES, body.data, body.size);
    struct batch batch;
    const char *flaw =
        batch_decode((struct zkha_bytes){bytes, BATCH_CHECKSUM_BYTES + body.size}, &batch);
    if (!flaw)
        batch_free(&batch);
    return flaw;
}

START_TEST(a_batch_comes_back_with_empty_values_apart_from_deletions)
{
    struct zkha_bytes bytes = batch_encode(&sample);
    struct batch batch;
    ck_assert_pstr_eq(batch_decode(bytes, &batch), NULL);
    ck_assert_mem_eq(&batch.header, &sample.header, sizeof batch.header);
    ck_assert_uint_eq(batch.count, 3);
    ck_assert_uint_eq(batch.changes[0].value.size, 5);
    ck_assert_mem_eq(batch.changes[0].value.data, "va\0ue", 5);
    ck_assert_ptr_nonnull(batch.changes[1].value.data);
    ck_assert_uint_eq(batch.changes[1].value.size, 0);
    ck_assert_mem_eq(batch.changes[2].key.data, "gone", 4);
    ck_assert_ptr_null(batch.changes[2].value.data);
    batch_free(&batch);
    batch_free_bytes(&bytes);
}
END_TEST

START_TEST(every_flipped_bit_and_every_cut_is_noticed)
{
    struct zkha_bytes bytes = batch_encode(&sample);
    uint8_t *data = (uint8_t *)bytes.data;
    struct batch batch;
    for (size_t bit = 0; bit < bytes.size * 8; bit++) {
        data[bit / 8] ^= 1U << bit % 8;
        ck_assert_pstr_eq(batch_decode(bytes, &batch), "its checksum is wrong");
        data[bit / 8] ^= 1U << bit % 8;
    }
    for (size_t size = 0; size < bytes.size; size++)
        ck_assert_ptr_nonnull(batch_decode((struct zkha_bytes){data, size}, &batch));
    batch_free_bytes(&bytes);
}
END_TEST

static const struct {
    struct zkha_bytes body;
    const char *flaw;
} sealed[] = {
    {BYTES("\x10\x02\x20\x01\x32\x03\x0a\x01k"), NULL},
    {BYTES("\xff\xff\xff"), "it is not a batch"},
    {BYTES(""), "its numbers are impossible"},
    {BYTES("\x10\x02\x20\x03"), "its numbers are impossible"},
    {BYTES("\x10\x02\x20\x01\x32\x00"), "a key or value has an impossible size"},
};

START_TEST(a_right_checksum_does_not_excuse_nonsense)
{
    ck_assert_pstr_eq(decode_sealed(sealed[_i].body), sealed[_i].flaw);
}
END_TEST

static const char filler[ZKHA_COMMIT_MAX_BYTES];

START_TEST(the_largest_change_takes_no_more_than_it_counts_for)
{
    size_t value_size = ZKHA_COMMIT_MAX_BYTES - ZKHA_KEY_MAX_BYTES - CHANGE_OVERHEAD_BYTES;
    struct zkha_change change = {{filler, ZKHA_KEY_MAX_BYTES}, {filler, value_size}};
    size_t size;
    ck_assert_int_eq(changes_check(&change, 1, &size), ZKHA_OK);
    struct zkha_bytes with = batch_encode(&(struct batch){.changes = &change, .count = 1});
    struct zkha_bytes without = batch_encode(&(struct batch){0});
    ck_assert_uint_le(with.size - without.size, size);
    batch_free_bytes(&with);
    batch_free_bytes(&without);
}
END_TEST

static const struct {
    struct zkha_change changes[2];
    enum zkha_status status;
} limits[] = {
    {{{{filler, 1}, {filler, ZKHA_COMMIT_MAX_BYTES - 34}}, {{filler, 1}, {0}}}, ZKHA_OK},
    {{{{filler, 1}, {filler, ZKHA_COMMIT_MAX_BYTES - 33}}, {{filler, 1}, {0}}}, ZKHA_TOO_LARGE},
    {{{{filler, 1}, {filler, SIZE_MAX}}, {{filler, 1}, {0}}}, ZKHA_TOO_LARGE},
    {{{{filler, 1}, {0}}, {{filler, ZKHA_KEY_MAX_BYTES + 1}, {0}}}, ZKHA_INVALID},
    {{{{filler, 1}, {0}}, {{filler, 0}, {0}}}, ZKHA_INVALID},
    {{{{filler, 1}, {0}}, {{NULL, 1}, {0}}}, ZKHA_INVALID},
};

START_TEST(a_commit_is_held_to_its_limits)
{
    size_t size;
    ck_assert_int_eq(changes_check(limits[_i].changes, 2, &size), limits[_i].status);
}
END_TEST

START_TEST(the_first_live_batch_is_a_plain_positive_number)
{
    static const struct zkha_bytes bad[] = {
        BYTES(""), BYTES("0"), BYTES("-1"), BYTES("1 "), BYTES("18446744073709551617"),
    };
    uint64_t first;
    for (size_t i = 0; i < HA_COUNT(bad); i++)
        ck_assert(!first_decode(bad[i], &first));
    struct note note = first_encode(12345678901234);
    ck_assert(first_decode(note_bytes(&note), &first));
    ck_assert_uint_eq(first, 12345678901234);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("formats");
    tcase_add_test(tests, a_batch_comes_back_with_empty_values_apart_from_deletions);
    tcase_add_test(tests, every_flipped_bit_and_every_cut_is_noticed);
    tcase_add_loop_test(tests, a_right_checksum_does_not_excuse_nonsense, 0, HA_COUNT(sealed));
    tcase_add_test(tests, the_largest_change_takes_no_more_than_it_counts_for);
    tcase_add_loop_test(tests, a_commit_is_held_to_its_limits, 0, HA_COUNT(limits));
    tcase_add_test(tests, the_first_live_batch_is_a_plain_positive_number);
    Suite *suite = suite_create("batch");
    suite_add_tcase(suite, tests);
    return suite;
}
