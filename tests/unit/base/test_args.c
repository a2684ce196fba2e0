#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/args.h"
#include "tests/unit/suite.h"

/* Prints what it was given. */
static int echo(const struct args *args)
{
    const char *value;
    for (size_t i = 0; (value = args_nth_value(args, "env", i)); i++)
        printf("env=%s ", value);
    if (args_has(args, "config"))
        printf("config=%s ", args_value(args, "config"));
    if (args_has(args, "follow"))
        printf("follow ");
    for (char *const *operand = args_operands(args); *operand; operand++)
        printf("<%s>", *operand);
    return EXIT_DONE;
}

static const struct arg_option options[] = {
    {"env", "K=V", "set a variable", 'e'},
    {"follow", NULL, "keep going", 'f'},
    {0},
};
static const struct command logs = {"logs", "ID", "Show output", .options = {options}, .run = echo};
static const struct command run = {"run",
                                   "COMMAND",
                                   "Run it",
                                   .options = {options},
                                   .operands_end_options = true,
                                   .usage_status = 125,
                                   .run = echo};
static const struct command status = {"status", NULL, "Say who leads", .run = echo};
static const struct command *const ha_commands[] = {&status, NULL};
static const struct command ha = {"ha", NULL, "Failover", .subcommands = ha_commands};
static const struct command *const commands[] = {&logs, &run, &ha, NULL};
static const struct command program = {"tool", NULL, "A tool", .subcommands = commands};

static const struct {
    const char *line;
    int status;
    const char *printed;
} lines[] = {
    {"tool logs 7 -f 8", 0, "follow <7><8>"},
    {"tool logs -fe A=1 --env=B=2 --env C", 0, "env=A=1 env=B=2 env=C follow "},
    {"tool --config a --env logs logs --config b", 0, "env=logs config=b "},
    {"tool ha --config status status", 0, "config=status "},
    {"tool run -f ls -e --help", 0, "follow <ls><-e><--help>"},
    {"tool logs -- -f", 0, "<-f>"},
    {"tool logs -", 0, "<->"},
    {"tool --version", 0, "tool " MINIRM_VERSION},
    {"tool help ha status", 0, "Usage: tool ha status [OPTIONS]\n\nSay who leads"},
    {"tool logs -h", 0, "-e, --env K=V"},
    {"tool ha", 2, "status  Say who leads"},
    {"tool ha stauts", 2,
     "unknown command 'stauts'; did you mean 'status'? (see 'tool ha --help')"},
    {"tool logs --folow", 2, "unknown option '--folow'; did you mean '--follow'?"},
    {"tool logs --fol", 2, "did you mean '--follow'?"},
    {"tool logs -x", 2, "unknown option '-x'"},
    {"tool logs --env", 2, "--env needs a value"},
    {"tool logs -e", 2, "--env needs a value"},
    {"tool logs --follow=yes", 2, "--follow takes no value"},
    {"tool ha status now", 2, "unexpected argument 'now'"},
    {"tool run --nope ls", 125, "unknown option '--nope'"},
    {"tool \x1b[2J", 2, "unknown command '\\x1b[2J'"},
};

START_TEST(a_command_line_is_understood_or_explained)
{
    char *line = xstrdup(lines[_i].line);
    char *argv[16] = {0};
    int argc = 0;
    for (char *rest = line; rest;)
        argv[argc++] = strsep(&rest, " ");

    FILE *output = tmpfile();
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    ck_assert_int_eq(args_main(&program, argc, argv), lines[_i].status);
    fflush(stdout);

    char printed[4096] = "";
    ck_assert_int_gt(pread(fileno(output), printed, sizeof printed - 1, 0), 0);
    ck_assert_msg(strstr(printed, lines[_i].printed), "it printed: %s", printed);
    fclose(output);
    free(line);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("args");
    tcase_add_loop_test(tests, a_command_line_is_understood_or_explained, 0, COUNT_OF(lines));
    Suite *suite = suite_create("args");
    suite_add_tcase(suite, tests);
    return suite;
}
