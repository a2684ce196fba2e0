#ifndef TESTS_UNIT_NODE_CASES_H
#define TESTS_UNIT_NODE_CASES_H

#include <check.h>
#include <stdbool.h>

/* Each test starts in an empty directory of its own. */
void add_cgroup_tests(TCase *tests);
void add_environment_tests(TCase *tests);
void add_fate_tests(TCase *tests);
void add_files_tests(TCase *tests);
void add_ledger_tests(TCase *tests);
void add_tasks_tests(TCase *tests);

/* Makes its parents too. */
void write_file(const char *path, const char *text);
/* Valid until the next call. */
const char *file_text(const char *path);
bool exists(const char *path);

#endif
