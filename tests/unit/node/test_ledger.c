#include <unistd.h>

#include "rm/node/ledger.h"
#include "tests/unit/node/cases.h"

static struct error error;

static struct ledger opened(void)
{
    struct ledger ledger;
    ck_assert_msg(ledger_open(&ledger, "ledger", &error), "%s", error.message);
    return ledger;
}

START_TEST(a_lower_epoch_is_refused_after_a_restart_unless_the_store_is_new)
{
    struct ledger ledger = opened();
    ck_assert(ledger_obey(&ledger, 1, 5, &error));
    ledger_close(&ledger);
    ledger = opened();
    ck_assert(!ledger_obey(&ledger, 1, 4, &error));
    ck_assert(ledger_obey(&ledger, 1, 5, &error));
    ck_assert(ledger_obey(&ledger, 2, 1, &error));
    ledger_close(&ledger);
}

START_TEST(the_incarnation_lasts_as_long_as_the_records)
{
    struct ledger first = opened();
    ledger_close(&first);
    struct ledger second = opened();
    ledger_close(&second);
    unlink("ledger");
    struct ledger third = opened();
    ledger_close(&third);
    ck_assert_uint_eq(second.incarnation, first.incarnation);
    ck_assert_uint_ne(third.incarnation, first.incarnation);
}

START_TEST(another_file_of_that_name_is_refused_and_left_alone)
{
    write_file("ledger", "my accounts");
    struct ledger ledger;
    ck_assert(!ledger_open(&ledger, "ledger", &error));
    ck_assert_ptr_nonnull(strstr(error.message, "damaged"));
    ck_assert_str_eq(file_text("ledger"), "my accounts");
}

void add_ledger_tests(TCase *tests)
{
    tcase_add_test(tests, a_lower_epoch_is_refused_after_a_restart_unless_the_store_is_new);
    tcase_add_test(tests, the_incarnation_lasts_as_long_as_the_records);
    tcase_add_test(tests, another_file_of_that_name_is_refused_and_left_alone);
}
