#include "tests/unit/suite.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/files.h"
#include "tests/unit/node/cases.h"

static char *directory;

void write_file(const char *path, const char *text)
{
    char *copy = xstrdup(path);
    int fd = open_making_parents(copy, O_WRONLY | O_TRUNC, 0600);
    ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    free(copy);
}

const char *file_text(const char *path)
{
    static char text[4096];
    ck_assert_msg(read_text(path, text, sizeof text), "cannot read %s", path);
    return text;
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void enter_directory(void)
{
    directory = xstrdup("/tmp/minirm-node-test-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    ck_assert_int_eq(chdir(directory), 0);
}

static void remove_directory(void)
{
    remove_tree(directory);
    free(directory);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("node");
    tcase_add_checked_fixture(tests, enter_directory, remove_directory);
    add_cgroup_tests(tests);
    add_environment_tests(tests);
    add_fate_tests(tests);
    add_files_tests(tests);
    add_ledger_tests(tests);
    add_tasks_tests(tests);
    Suite *suite = suite_create("node");
    suite_add_tcase(suite, tests);
    return suite;
}
