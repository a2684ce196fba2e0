/* Each unit test program is one Check suite. */
#ifndef TESTS_UNIT_SUITE_H
#define TESTS_UNIT_SUITE_H

#include <check.h>

Suite *test_suite(void);

#endif
