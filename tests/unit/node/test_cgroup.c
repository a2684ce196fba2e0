/* Plain files stand in for the kernel's, so this shows what is written, not that it is enforced. */
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "rm/node/cgroup.h"
#include "tests/unit/node/cases.h"

#define TASK "unit/task.0000000000000007.3.2.1"

static const struct task_key key = {.store_id = 7, .job = 3, .index = 2, .launch = 1};

START_TEST(only_the_delegated_parent_of_the_agents_cgroup_is_claimed)
{
    write_file("unit/cgroup.subtree_control", "");
    ck_assert_ptr_null(cgroup_claim(".", "0::/unit/agent\n"));
    if (setxattr("unit", "user.delegate", "1", 1, 0) != 0)
        return; /* this file system has no attributes */
    ck_assert_ptr_null(cgroup_claim(".", "0::/unit\n"));
    ck_assert_ptr_null(cgroup_claim(".", "4:memory:/unit/agent\n0::/unit/agent\n"));
    ck_assert_str_eq(file_text("unit/cgroup.subtree_control"), "");

    char *claimed = cgroup_claim(".", "0::/unit/agent\n");
    ck_assert_str_eq(claimed, "./unit");
    ck_assert_str_eq(file_text("unit/cgroup.subtree_control"), "+memory");
    free(claimed);
}

START_TEST(a_tasks_cgroup_is_limited_before_it_is_joined)
{
    write_file(TASK "/memory.max", "");
    write_file(TASK "/memory.oom.group", "");
    write_file(TASK "/cgroup.procs", "");
    int fd = cgroup_create("unit", &key, 1048576);
    ck_assert_str_eq(file_text(TASK "/memory.max"), "1048576");
    ck_assert_str_eq(file_text(TASK "/memory.oom.group"), "1");
    ck_assert(cgroup_join(fd));
    ck_assert_str_eq(file_text(TASK "/cgroup.procs"), "0");
    close(fd);
}

START_TEST(a_cgroup_that_takes_no_limit_is_not_used)
{
    write_file("unit/cgroup.procs", "");
    ck_assert_int_eq(cgroup_create("unit", &key, 1048576), -1);
    ck_assert(!exists(TASK));
}

START_TEST(only_a_kill_at_the_tasks_own_limit_counts_against_it)
{
    write_file(TASK "/memory.events", "low 0\nhigh 0\nmax 0\noom 0\noom_kill 1\n");
    ck_assert(!cgroup_ran_out_of_memory("unit", &key));
    write_file(TASK "/memory.events", "low 0\nhigh 0\nmax 9\noom 1\noom_kill 2\n");
    ck_assert(cgroup_ran_out_of_memory("unit", &key));
}

void add_cgroup_tests(TCase *tests)
{
    tcase_add_test(tests, only_the_delegated_parent_of_the_agents_cgroup_is_claimed);
    tcase_add_test(tests, a_tasks_cgroup_is_limited_before_it_is_joined);
    tcase_add_test(tests, a_cgroup_that_takes_no_limit_is_not_used);
    tcase_add_test(tests, only_a_kill_at_the_tasks_own_limit_counts_against_it);
}
