#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "tests/unit/suite.h"

struct reading {
    const char *text;
    uint64_t value;
};

static const struct reading durations[] = {
    {"250ms", 250},    {"30s", 30000}, {"5m", 300000},     {"2H", 7200000},
    {"7d", 604800000}, {"1.5s", 1500}, {"1h30m", 5400000}, {"10 S", 10000},
    {"0", 0},          {"0.001ms", 1}, {"100MS", 100},     {"1m 5s", 65000},
};

START_TEST(durations_read_in_either_case)
{
    uint64_t ms;
    struct error error;
    ck_assert(parse_duration(durations[_i].text, &ms, &error));
    ck_assert_uint_eq(ms, durations[_i].value);
}

static const char *const bad_durations[] = {
    "", "10", "s", "-1s", "1e3s", "0x10s", "infs", "1,5s", "1..5s", "5mm", "1h30", "99999999999d",
};

START_TEST(a_doubtful_duration_is_refused)
{
    uint64_t ms;
    struct error error;
    ck_assert(!parse_duration(bad_durations[_i], &ms, &error));
    ck_assert_ptr_nonnull(strstr(error.message, bad_durations[_i]));
}

static const struct reading sizes[] = {
    {"512M", 512 << 20},
    {"2G", 2ULL << 30},
    {"2GiB", 2ULL << 30},
    {"2gb", 2ULL << 30},
    {"1.5 k", 1536},
    {"100B", 100},
    {"0", 0},
};

START_TEST(sizes_are_powers_of_two)
{
    uint64_t bytes;
    struct error error;
    ck_assert(parse_size(sizes[_i].text, &bytes, &error));
    ck_assert_uint_eq(bytes, sizes[_i].value);
}

static const char *const bad_sizes[] = {"", "512", "G", "-1G", "2GG", "1BB", "2Gi B", "99999P"};

START_TEST(a_doubtful_size_is_refused)
{
    uint64_t bytes;
    struct error error;
    ck_assert(!parse_size(bad_sizes[_i], &bytes, &error));
}

START_TEST(integers_are_decimal_and_in_range)
{
    int64_t value;
    struct error error;
    ck_assert(parse_integer("010", 0, 10, &value, &error));
    ck_assert_int_eq(value, 10);
    ck_assert(!parse_integer("11", 0, 10, &value, &error));
    ck_assert(!parse_integer("1,000", 0, 10000, &value, &error));
    ck_assert(!parse_integer("", 0, 10, &value, &error));
    ck_assert(!parse_integer("9223372036854775808", 0, INT64_MAX, &value, &error));
}

START_TEST(amounts_are_shown_as_people_write_them)
{
    ck_assert_str_eq(format_duration(0).text, "0ms");
    ck_assert_str_eq(format_duration(250).text, "250ms");
    ck_assert_str_eq(format_duration(1500).text, "1.5s");
    ck_assert_str_eq(format_duration(300400).text, "5m");
    ck_assert_str_eq(format_duration(5400000).text, "1h30m");
    ck_assert_str_eq(format_size(1536 << 20).text, "1.5G");
    ck_assert_str_eq(format_size(512 << 20).text, "512M");
    ck_assert_str_eq(format_time(1700000000007).text, "2023-11-14T22:13:20.007Z");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("units");
    tcase_add_loop_test(tests, durations_read_in_either_case, 0, COUNT_OF(durations));
    tcase_add_loop_test(tests, a_doubtful_duration_is_refused, 0, COUNT_OF(bad_durations));
    tcase_add_loop_test(tests, sizes_are_powers_of_two, 0, COUNT_OF(sizes));
    tcase_add_loop_test(tests, a_doubtful_size_is_refused, 0, COUNT_OF(bad_sizes));
    tcase_add_test(tests, integers_are_decimal_and_in_range);
    tcase_add_test(tests, amounts_are_shown_as_people_write_them);
    Suite *suite = suite_create("units");
    suite_add_tcase(suite, tests);
    return suite;
}
