/* The job file's line parser. */
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/cli/jobs/line.h"
#include "tests/unit/suite.h"

#define RUN "\"command\": [\"/bin/true\"]"

static char *const environment[] = {"HOME=/home/a", "MINIRM_TOKEN=secret", "MINIRM_TOKENS=2",
                                    "malformed", NULL};
static struct origin origin;
static struct draft defaults, job;
static struct error error;

static void set_up(void)
{
    origin = (struct origin){"/here", environment};
    defaults = draft_new(&origin);
    job = draft_new(&origin);
}

static void tear_down(void)
{
    draft_free(&job);
}

static const Rm__JobSpec *accepted(const char *line)
{
    draft_free(&job);
    enum line_kind kind = line_parse(line, strlen(line), &defaults, &job, &error);
    ck_assert_msg(kind == LINE_JOB, "%s: %s", line, error.message);
    return &job.spec;
}

static void assert_refused(const char *line, size_t length, const char *cause)
{
    struct draft unused;

    ck_assert_int_eq(line_parse(line, length, &defaults, &unused, &error), LINE_BAD);
    ck_assert_msg(strstr(error.message, cause), "wanted '%s' in: %s", cause, error.message);
}

START_TEST(a_bare_command_gets_every_default)
{
    const Rm__JobSpec *spec = accepted("{" RUN "}");

    ck_assert_str_eq(spec->name, "true");
    ck_assert_str_eq(spec->queue, "default");
    ck_assert_str_eq(spec->chdir, "/here");
    ck_assert_uint_eq(spec->tasks, 1);
    ck_assert_uint_eq(spec->vcores, 1);
    ck_assert_uint_eq(spec->n_env, 0);
    ck_assert_ptr_null(job.key);
}

START_TEST(every_field_reaches_the_spec)
{
    const Rm__JobSpec *spec = accepted(
        "{\"command\": [\"sleep\", 1, \"\"], \"name\": \"x\", \"tasks\": 3, \"vcores\": 2,"
        " \"memory\": \"2GiB\", \"queue\": \"q\", \"priority\": -5, \"after\": [9, \"4\", 9],"
        " \"retries\": 7, \"stop-if-cut-off\": true, \"timeout\": \"5m\", \"env\": {\"A\": \"b\"},"
        " \"chdir\": \"/d\", \"output\": \"o.%j\", \"key\": \"k\"}");

    ck_assert_uint_eq(spec->n_command, 3);
    ck_assert_str_eq(spec->command[1], "1");
    ck_assert_str_eq(spec->name, "x");
    ck_assert_uint_eq(spec->tasks, 3);
    ck_assert_uint_eq(spec->vcores, 2);
    ck_assert_uint_eq(spec->memory_bytes, 2ULL << 30);
    ck_assert_str_eq(spec->queue, "q");
    ck_assert_int_eq(spec->priority, -5);
    ck_assert(spec->n_after == 2 && spec->after[0] == 4 && spec->after[1] == 9);
    ck_assert_uint_eq(spec->retries, 7);
    ck_assert(spec->stop_if_cut_off);
    ck_assert_uint_eq(spec->timeout_ms, 300000);
    ck_assert_str_eq(spec->env[0], "A=b");
    ck_assert_str_eq(spec->output, "/d/o.%j");
    ck_assert_str_eq(job.key, "k");
}

static const char *const spellings[] = {
    "{" RUN ", \"tasks\": 4, \"stop-if-cut-off\": true}\r",
    "\xef\xbb\xbf{" RUN ", \"tasks\": 4, \"stop-if-cut-off\": true}",
    " \t{ " RUN " , \"tasks\" : 4, \"stop-if-cut-off\": true } ",
    "{" RUN ", \"TASKS\": 4, \"Stop_If_Cut_Off\": true}",
    "{" RUN ", \" tasks \": \"4\", \"stop-if-cut-off\": \"True\", \"queue\": \" default \"}",
    "{" RUN ", \"tasks\": 4.0, \"stop-if-cut-off\": true, \"queue\": null}",
};

START_TEST(a_line_as_people_save_it_means_the_same)
{
    const Rm__JobSpec *spec = accepted(spellings[_i]);

    ck_assert_uint_eq(spec->tasks, 4);
    ck_assert(spec->stop_if_cut_off);
    ck_assert_str_eq(spec->queue, "default");
}

static const char *const blanks[] = {"", "\r", " \t ", "\xef\xbb\xbf", "\xef\xbb\xbf\r"};

START_TEST(a_blank_line_is_no_job)
{
    ck_assert_int_eq(line_parse(blanks[_i], strlen(blanks[_i]), &defaults, &job, &error),
                     LINE_EMPTY);
}

static const struct {
    const char *line, *cause;
} faults[] = {
    {"{}", "no command"},
    {"{\"command\": []}", "command: it is empty"},
    {"{\"command\": [\"\"]}", "command is empty"},
    {"{\"command\": \"sleep 1\"}", "array of words"},
    {"{\"command\": [\"sleep\", 1.10]}", "item 2: each item must be a string"},
    {"{\"command\": [\"a\\u0000b\"]}", "\\u0000"},
    {"{\"command\": [\"caf\xe9\"]}", "not UTF-8"},
    {"{\"cmd\": [\"true\"]}", "did you mean 'command'"},
    {"{" RUN ", \"retrys\": 1}", "did you mean 'retries'"},
    {"{" RUN ", \"zzzzzz\": null}", "unknown field 'zzzzzz'"},
    {"{" RUN ", \"name\": \"a\", \"name\": \"b\"}", "duplicate"},
    {"{" RUN ", \"name\": \"a\", \"Name\": \"b\"}", "name: it is given twice"},
    {"{" RUN ", \"name\": [\"a\"]}", "name: it cannot be an array"},
    {"{" RUN ", \"tasks\": 0}", "tasks: "},
    {"{" RUN ", \"tasks\": 1.5}", "tasks: "},
    {"{" RUN ", \"tasks\": 4294967297}", "tasks: "},
    {"{" RUN ", \"timeout\": 30}", "timeout: "},
    {"{" RUN ", \"after\": \"\"}", "not a job id"},
    {"{" RUN ", \"key\": \"\"}", "key: "},
    {"{" RUN ", \"chdir\": \"\"}", "chdir: it is empty"},
    {"{" RUN ", \"chdir\": \"/a\", \"scratch\": true}", "keep one"},
    {"{" RUN ", \"scratch\": true, \"chdir\": \"/a\"}", "keep one"},
    {"{" RUN ", \"output\": \"%x\"}", "unknown % code"},
    {"{" RUN ", \"env\": \"UNSET\"}", "'UNSET' is not set"},
    {"{" RUN ", \"env\": [\"MINIRM_TOKEN\"]}", "secret"},
    {"{" RUN ", \"env\": {\"MINIRM_TOKEN\": \"x\"}}", "secret"},
    {"{" RUN ", \"env\": {\"A=B\": \"c\"}}", "cannot be a variable's name"},
    {"{" RUN "} {" RUN "}", "each job on one line"},
    {"{" RUN ",", "each job on one line"},
    {"{" RUN "}\r{" RUN "}\r", "bare CR"},
    {"# the first run", "no comments"},
    {"[{" RUN "}]", "a job is a JSON object"},
    {"\xff\xfe{", "UTF-16"},
};

START_TEST(a_bad_line_is_refused_with_its_cause)
{
    assert_refused(faults[_i].line, strlen(faults[_i].line), faults[_i].cause);
}

START_TEST(a_zero_byte_does_not_hide_the_rest_of_a_line)
{
    static const char line[] = "{" RUN "}\0junk";

    assert_refused(line, sizeof line - 1, "not text");
}

START_TEST(a_job_past_the_size_limit_is_refused)
{
    char *line = xasprintf("{\"command\": [\"echo\", \"%*s\"]}", MAX_JOB_BYTES, "");

    assert_refused(line, strlen(line), "over the limit");
    free(line);
}

START_TEST(a_line_overrides_the_defaults_and_leaves_them_alone)
{
    defaults.spec.retries = 2;
    defaults.spec.name = "sweep";
    defaults.scratch = true;
    defaults.key = "of-the-file";

    const Rm__JobSpec *spec = accepted("{" RUN ", \"retries\": 0, \"chdir\": \"sub\"}");
    ck_assert_uint_eq(spec->retries, 0);
    ck_assert_str_eq(spec->name, "sweep");
    ck_assert_str_eq(spec->chdir, "/here/sub");
    ck_assert_ptr_null(job.key);

    spec = accepted("{" RUN "}");
    ck_assert_uint_eq(spec->retries, 2);
    ck_assert_str_eq(spec->chdir, "");
}

START_TEST(variables_come_copied_then_default_then_own_and_never_the_token)
{
    const char *expected[] = {"HOME=/home/a", "MINIRM_TOKENS=2", "A=default", "A=own",
                              "HOME=/home/a"};

    defaults.spec.env = (char *[]){"A=default"};
    defaults.spec.n_env = 1;
    const Rm__JobSpec *spec =
        accepted("{" RUN ", \"env\": [\"A=own\", \"HOME\"], \"copy-env\": true}");
    ck_assert_uint_eq(spec->n_env, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert_str_eq(spec->env[i], expected[i]);
}

START_TEST(a_percent_sign_in_the_directory_is_no_output_code)
{
    origin.directory = "/100%j";
    ck_assert_str_eq(accepted("{" RUN ", \"output\": \"%j\"}")->output, "/100%%j/%j");
}

START_TEST(output_of_a_scratch_job_starts_at_the_submitters_directory)
{
    ck_assert_str_eq(accepted("{" RUN ", \"scratch\": true, \"output\": \"o\"}")->output,
                     "/here/o");
}

START_TEST(a_removed_directory_matters_only_to_relative_paths)
{
    origin.directory = NULL;
    ck_assert_str_eq(accepted("{" RUN ", \"chdir\": \"/a\", \"output\": \"o\"}")->output, "/a/o");
    assert_refused("{" RUN "}", strlen("{" RUN "}"), "no longer exists");
}

START_TEST(a_long_command_names_its_job_in_whole_characters)
{
    char *line = xasprintf("{\"command\": [\"%0*d\\u00e9\"]}", MAX_JOB_NAME_BYTES - 1, 0);

    ck_assert_uint_eq(strlen(accepted(line)->name), MAX_JOB_NAME_BYTES - 1);
    free(line);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("job lines");
    TCase *tests = tcase_create("parse");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_bare_command_gets_every_default);
    tcase_add_test(tests, every_field_reaches_the_spec);
    tcase_add_loop_test(tests, a_line_as_people_save_it_means_the_same, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_blank_line_is_no_job, 0, COUNT_OF(blanks));
    tcase_add_loop_test(tests, a_bad_line_is_refused_with_its_cause, 0, COUNT_OF(faults));
    tcase_add_test(tests, a_zero_byte_does_not_hide_the_rest_of_a_line);
    tcase_add_test(tests, a_job_past_the_size_limit_is_refused);
    tcase_add_test(tests, a_line_overrides_the_defaults_and_leaves_them_alone);
    tcase_add_test(tests, variables_come_copied_then_default_then_own_and_never_the_token);
    tcase_add_test(tests, a_percent_sign_in_the_directory_is_no_output_code);
    tcase_add_test(tests, output_of_a_scratch_job_starts_at_the_submitters_directory);
    tcase_add_test(tests, a_removed_directory_matters_only_to_relative_paths);
    tcase_add_test(tests, a_long_command_names_its_job_in_whole_characters);
    suite_add_tcase(suite, tests);
    return suite;
}
