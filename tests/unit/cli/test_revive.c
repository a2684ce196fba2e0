/* What a restore makes of records that no RM would write. */
#include "rm/cli/admin/revive.h"
#include "tests/unit/suite.h"

static const uint64_t impossible_ids[] = {INT64_MAX, UINT64_MAX - 1000000, UINT64_MAX};

/* Of a backup that holds the record `copies` times, when ids up to 5,000,000 were given out. */
static struct revival revive_copies(struct record_key key, const void *record, size_t copies)
{
    struct edit edit = {0};
    edit_put(&edit, key, record);
    const struct zkha_change *change = edit.changes;
    Rm__Backup__Entry entry = RM__BACKUP__ENTRY__INIT, *entries[] = {&entry, &entry, &entry};
    entry.key = (ProtobufCBinaryData){change->key.size, (uint8_t *)change->key.data};
    entry.value = (ProtobufCBinaryData){change->value.size, (uint8_t *)change->value.data};
    Rm__Backup backup = RM__BACKUP__INIT;
    backup.entries = entries;
    backup.n_entries = copies;

    struct revival revival = revive(&backup, 5000000, 1);
    ck_assert_uint_eq(revival.next_job_id, 7000001);
    edit_free(&revival.records);
    edit_free(&edit);
    return revival;
}

static struct revival revive_job(uint64_t id, size_t copies)
{
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    spec.tasks = spec.vcores = 1;
    Rm__Job job = RM__JOB__INIT;
    job.spec = &spec;
    return revive_copies((struct record_key){RECORD_JOB, .id = id}, &job, copies);
}

START_TEST(an_impossible_id_cannot_make_ids_start_again)
{
    Rm__Counters counters = RM__COUNTERS__INIT;
    counters.last_job_id = impossible_ids[_i];
    struct record_key key = {.kind = RECORD_COUNTERS};
    ck_assert_uint_eq(revive_copies(key, &counters, 1).records_dropped, 1);
    ck_assert_uint_eq(revive_job(impossible_ids[_i], 1).records_dropped, 1);
}

START_TEST(a_repeated_record_counts_once)
{
    struct revival revival = revive_job(1, 3);
    ck_assert_uint_eq(revival.jobs, 1);
    ck_assert_uint_eq(revival.jobs_failed, 1);
    ck_assert_uint_eq(revival.records_dropped, 2);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("revive");
    TCase *tests = tcase_create("records");
    tcase_add_loop_test(tests, an_impossible_id_cannot_make_ids_start_again, 0,
                        sizeof impossible_ids / sizeof *impossible_ids);
    tcase_add_test(tests, a_repeated_record_counts_once);
    suite_add_tcase(suite, tests);
    return suite;
}
