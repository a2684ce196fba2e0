/* Copies, journals and compaction, held against plain arrays. An array of batches stands in for
 * ZooKeeper. A key is a small number, and a value is known by its size and one repeated byte. */
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "statestore/journal.h"
#include "tests/unit/suite.h"

enum {
    KEYS = 400,
    STORE_ID = 42,
    MAX_BATCHES = 20000,
    ZOOKEEPER_REQUEST_BYTES = 1000 * 1000,
    HUGE_VALUE = ZKHA_COMMIT_MAX_BYTES - 100,
};

/* A map: 0 where the key is absent, else 1 + size * 256 + byte. */
typedef uint32_t plain_map[KEYS];

struct member {
    struct journal journal;
    plain_map view; /* built from change callbacks alone */
    size_t told;
};

static struct member active, standby;
static plain_map stored, queued;
static struct zkha_bytes batches[MAX_BATCHES];
static uint64_t parcel;

static uint32_t summary(struct zkha_bytes value)
{
    if (!value.data)
        return 0;
    return 1 + (uint32_t)value.size * 256 + (value.size ? *(const uint8_t *)value.data : 0);
}

static void on_change(void *arg, const struct zkha_change *change)
{
    struct member *member = arg;
    uint16_t key;
    memcpy(&key, change->key.data, sizeof key);
    member->view[key] = summary(change->value);
    member->told++;
    if (summary(copy_get(&member->journal.copy, change->key)) != member->view[key])
        ck_abort_msg("key %d was told before it was changed", key);
}

static void join(struct member *member, uint64_t first)
{
    *member = (struct member){0};
    journal_init(&member->journal, on_change, member);
    journal_start_over(&member->journal, STORE_ID, first);
}

static void assert_holds(const struct member *member, const plain_map expected)
{
    plain_map copy;
    for (int i = 0; i < KEYS; i++) {
        uint16_t key = (uint16_t)i;
        copy[i] = summary(copy_get(&member->journal.copy, (struct zkha_bytes){&key, sizeof key}));
    }
    ck_assert_mem_eq(copy, expected, sizeof copy);
    ck_assert_mem_eq(member->view, expected, sizeof copy);
}

/* A negative size deletes. */
static void queue(uint16_t key, long size, int byte)
{
    static uint8_t value[HUGE_VALUE];
    struct zkha_change change = {.key = {&key, sizeof key}};
    if (size >= 0)
        change.value = (struct zkha_bytes){memset(value, byte, (size_t)size), (size_t)size};
    queued[key] = summary(change.value);
    copy_queue(&active.journal.copy, &change, 1, parcel);
}

static struct draft draft_parcel(void)
{
    struct draft draft = journal_draft(&active.journal, parcel, 1);
    if (draft.bytes.size > ZOOKEEPER_REQUEST_BYTES - 100 * 1000)
        ck_abort_msg("a batch has %zu bytes", draft.bytes.size);
    parcel += draft.parcel != NO_PARCEL;
    return draft;
}

static void publish(const struct draft *draft)
{
    const struct journal *journal = &active.journal;
    batches[journal->next] =
        (struct zkha_bytes){ha_copy(draft->bytes.data, draft->bytes.size), draft->bytes.size};
    for (uint64_t number = journal->first; number < draft->first; number++)
        batch_free_bytes(&batches[number]);
}

static void store_parcel(void)
{
    for (uint64_t before = parcel; parcel == before;) {
        struct draft draft = draft_parcel();
        publish(&draft);
        journal_settle(&active.journal, &draft);
    }
    memcpy(stored, queued, sizeof stored);
}

static void catch_up(struct member *member)
{
    struct journal *journal = &member->journal;
    uint64_t first = 1;
    while (!batches[first].data)
        first++;
    if (first > journal->next)
        journal_start_over(journal, STORE_ID, first);
    for (const char *flaw; batches[journal->next].data;) {
        if (journal_apply(journal, batches[journal->next], &flaw) != JOURNAL_APPLIED)
            ck_abort_msg("a batch was refused");
    }
    while (!journal_sweep(journal, 7))
        continue;
}

static void set_up(void)
{
    memset(queued, 0, sizeof queued);
    parcel = 1;
    join(&active, 1);
    join(&standby, 1);
    queue(0, 0, 0);
    store_parcel();
}

static void tear_down(void)
{
    journal_clear(&active.journal);
    journal_clear(&standby.journal);
    for (size_t i = 0; i < MAX_BATCHES; i++)
        batch_free_bytes(&batches[i]);
}

/* Low keys change often and high ones seldom, so compaction has entries to renew. */
static void queue_random(unsigned *seed)
{
    for (int count = 1 + rand_r(seed) % 5; count > 0; count--) {
        int key = rand_r(seed) % (rand_r(seed) % 30 ? 20 : KEYS);
        long size = rand_r(seed) % 4 ? rand_r(seed) % 3 * (rand_r(seed) % 4000) : -1;
        queue((uint16_t)key, size, rand_r(seed) % 3);
    }
}

/* One parcel is in flight, and may get through; another is queued behind it. */
static void lose_term(unsigned *seed)
{
    struct draft draft = draft_parcel();
    plain_map in_flight;
    memcpy(in_flight, queued, sizeof queued);
    queue_random(seed);
    while (!copy_undo(&active.journal.copy, 3))
        continue;
    assert_holds(&active, stored);
    ck_assert_uint_eq(active.journal.copy.queued_bytes, 0);
    if (rand_r(seed) % 2) {
        publish(&draft);
        memcpy(stored, in_flight, sizeof stored);
    }
    batch_free_bytes(&draft.bytes);
    catch_up(&active);
    memcpy(queued, stored, sizeof queued);
}

START_TEST(every_member_agrees_with_a_plain_map)
{
    unsigned seed = (unsigned)_i;
    for (int step = 1; step <= 6000; step++) {
        queue_random(&seed);
        if (rand_r(&seed) % 50 == 0)
            lose_term(&seed);
        else
            store_parcel();
        /* The standby sleeps through the middle, so that compaction passes it. */
        if (step % 100 == 0 && (step <= 1000 || step >= 4000)) {
            catch_up(&standby);
            assert_holds(&standby, stored);
            assert_holds(&active, stored);
            ck_assert_uint_eq(standby.journal.bytes, active.journal.bytes);
        }
        if (step == 3999)
            ck_assert_uint_gt(active.journal.first, standby.journal.next);
    }
}
END_TEST

START_TEST(a_change_queued_behind_a_batch_outlives_its_storing)
{
    queue(1, 10, 'a');
    struct draft draft = draft_parcel();
    queue(1, 10, 'b');
    publish(&draft);
    journal_settle(&active.journal, &draft);
    assert_holds(&active, queued);
    ck_assert(copy_undo(&active.journal.copy, 1));
    ck_assert_uint_eq(active.view[1], summary((struct zkha_bytes){"aaaaaaaaaa", 10}));
}
END_TEST

START_TEST(a_parcel_keeps_only_the_last_change_to_a_key)
{
    for (int i = 0; i < 1000; i++)
        queue(1, 100, i);
    store_parcel();
    ck_assert_uint_lt(batches[2].size, 200);
    catch_up(&standby);
    assert_holds(&standby, stored);
}
END_TEST

START_TEST(a_commit_may_point_into_the_values_that_it_replaces)
{
    uint16_t keys[] = {1, 2};
    struct zkha_bytes one = {&keys[0], 2}, two = {&keys[1], 2};
    queue(1, 10, 'a');
    queue(2, 20, 'b');
    struct copy *copy = &active.journal.copy;
    struct zkha_change swap[] = {{one, copy_get(copy, two)}, {two, copy_get(copy, one)}};
    copy_queue(copy, swap, 2, parcel);
    ck_assert_uint_eq(active.view[1], queued[2]);
    ck_assert_uint_eq(active.view[2], queued[1]);
}
END_TEST

static const struct {
    int cold_keys;
    long cold_size, hot_size;
    int writes;
} churns[] = {
    {300, 10000, 10, 8000},
    {300, 10000, 200 * 1000, 300},
    {8, HUGE_VALUE, HUGE_VALUE, 150},
};

START_TEST(the_journal_stays_bounded_and_renewals_are_not_told)
{
    for (int key = 2; key < 2 + churns[_i].cold_keys; key++) {
        queue((uint16_t)key, churns[_i].cold_size, key);
        store_parcel();
    }
    catch_up(&standby);
    standby.told = 0;
    uint64_t cold_end = active.journal.next;
    for (int i = 0; i < churns[_i].writes; i++) {
        queue(1, churns[_i].hot_size, i);
        store_parcel();
        if (i % 10 == 9)
            catch_up(&standby);
        if (active.journal.bytes > 4 * active.journal.copy.stored_bytes + JOURNAL_SLACK_BYTES)
            ck_abort_msg("the journal outgrew its bound after %d writes", i);
    }
    ck_assert_uint_ge(active.journal.first, cold_end);
    ck_assert_uint_eq(standby.told, churns[_i].writes);

    journal_clear(&standby.journal);
    join(&standby, 1);
    catch_up(&standby);
    assert_holds(&standby, stored);
}
END_TEST

START_TEST(a_batch_from_elsewhere_changes_nothing)
{
    catch_up(&standby);
    uint16_t key = 1;
    struct zkha_change change = {{&key, sizeof key}, {"x", 1}};
    const struct {
        struct batch_header header;
        enum journal_verdict verdict;
    } cases[] = {
        {{STORE_ID + 1, 2, 1, 1, standby.journal.checksum}, JOURNAL_DAMAGED},
        {{STORE_ID, 3, 1, 1, standby.journal.checksum}, JOURNAL_DAMAGED},
        {{STORE_ID, 2, 1, 1, standby.journal.checksum + 1}, JOURNAL_DIVERGED},
    };
    for (size_t i = 0; i < HA_COUNT(cases); i++) {
        const char *flaw;
        struct zkha_bytes bytes =
            batch_encode(&(struct batch){cases[i].header, &change, .count = 1});
        ck_assert_int_eq(journal_apply(&standby.journal, bytes, &flaw), cases[i].verdict);
        assert_holds(&standby, stored);
        batch_free_bytes(&bytes);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("journal");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, every_member_agrees_with_a_plain_map, 0, 4);
    tcase_add_test(tests, a_change_queued_behind_a_batch_outlives_its_storing);
    tcase_add_test(tests, a_parcel_keeps_only_the_last_change_to_a_key);
    tcase_add_test(tests, a_commit_may_point_into_the_values_that_it_replaces);
    tcase_add_loop_test(tests, the_journal_stays_bounded_and_renewals_are_not_told, 0,
                        HA_COUNT(churns));
    tcase_add_test(tests, a_batch_from_elsewhere_changes_nothing);
    Suite *suite = suite_create("journal");
    suite_add_tcase(suite, tests);
    return suite;
}
