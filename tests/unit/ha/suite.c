#include "tests/unit/suite.h"

#include "tests/unit/ha/cases.h"

Suite *test_suite(void)
{
    TCase *tests = tcase_create("ha");
    add_access_tests(tests);
    add_host_tests(tests);
    add_joining_tests(tests);
    add_takeover_tests(tests);
    add_term_tests(tests);
    Suite *suite = suite_create("ha");
    suite_add_tcase(suite, tests);
    return suite;
}
