#ifndef TESTS_UNIT_HA_CASES_H
#define TESTS_UNIT_HA_CASES_H

#include <check.h>

void add_access_tests(TCase *tests);
void add_host_tests(TCase *tests);
void add_joining_tests(TCase *tests);
void add_takeover_tests(TCase *tests);
void add_term_tests(TCase *tests);

#endif
