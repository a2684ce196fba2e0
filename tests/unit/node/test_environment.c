#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/node/supervisor/environment.h"
#include "tests/unit/node/cases.h"

static const struct task_key key = {.job = UINT64_MAX, .index = 7};
static const struct host host = {
    .node = "n1",
    .user = {.name = "ada", .home = "/home/ada", .shell = "/bin/sh"},
};

static char **build(char **variables, size_t count)
{
    Rm__JobSpec spec = RM__JOB_SPEC__INIT;
    spec.chdir = "/work";
    spec.env = variables;
    spec.n_env = count;
    return environment_build(&host, &spec, &key, 2);
}

START_TEST(the_job_overrides_the_base_and_minirm_overrides_the_job)
{
    char *variables[] = {"A=1", "HOME=/elsewhere", "A=2=3", "AB=", "MINIRM_NODE=x", "PWD=/old"};
    char **environment = build(variables, COUNT_OF(variables));
    ck_assert_str_eq(environment_get(environment, "A"), "2=3");
    ck_assert_str_eq(environment_get(environment, "AB"), "");
    ck_assert_str_eq(environment_get(environment, "HOME"), "/elsewhere");
    ck_assert_str_eq(environment_get(environment, "USER"), "ada");
    ck_assert_str_eq(environment_get(environment, "MINIRM_NODE"), "n1");
    ck_assert_str_eq(environment_get(environment, "MINIRM_ATTEMPT"), "2");
    ck_assert_str_eq(environment_get(environment, "PWD"), "/work");
    environment_free(environment);
}

START_TEST(no_secret_comes_from_the_agent_or_the_job)
{
    clearenv();
    setenv("CLOUD_SECRET", "1", true);
    setenv("MINIRM_TOKEN", "1", true);
    char **environment = build((char *[]){"MINIRM_TOKEN=2"}, 1);
    ck_assert_ptr_null(environment_get(environment, "CLOUD_SECRET"));
    ck_assert_ptr_null(environment_get(environment, "MINIRM_TOKEN"));
    ck_assert_ptr_nonnull(environment_get(environment, "PATH"));
    environment_free(environment);
}

static const char *const patterns[][2] = {
    {"/o/%j.%t.log", "/o/18446744073709551615.7.log"},
    {"%j%j", "1844674407370955161518446744073709551615"},
    {"/100%%/%%j/%%%t", "/100%/%j/%7"},
    {"/%s%n/%", "/%s%n/%"},
};

START_TEST(an_output_pattern_is_expanded_once)
{
    char *path = expand_output_pattern(patterns[_i][0], &key);
    ck_assert_str_eq(path, patterns[_i][1]);
    free(path);
}

void add_environment_tests(TCase *tests)
{
    tcase_add_test(tests, the_job_overrides_the_base_and_minirm_overrides_the_job);
    tcase_add_test(tests, no_secret_comes_from_the_agent_or_the_job);
    tcase_add_loop_test(tests, an_output_pattern_is_expanded_once, 0, COUNT_OF(patterns));
}
