#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/log.h"
#include "tests/unit/suite.h"

static FILE *capture_log(void)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

START_TEST(a_message_cannot_forge_a_line)
{
    FILE *log = capture_log();
    char line[200];
    log_start();
    log_warning("job %s", "x\n2027-01-01T00:00:00.000Z INFO  forged");
    log_stop();
    ck_assert_ptr_nonnull(fgets(line, sizeof line, log));
    ck_assert_str_eq(strchr(line, 'Z'), "Z WARN  job x\\n2027-01-01T00:00:00.000Z INFO  forged\n");
    fclose(log);
}

/* Were the caller to block, the test would time out. */
START_TEST(an_unread_log_drops_lines_and_counts_them)
{
    enum {
        FLOOD = 5000
    };
    FILE *log = capture_log();
    log_start();
    for (int i = 0; i < FLOOD; i++)
        log_info("%0500d", i);

    char line[1000];
    size_t seen = 0;
    int dropped = 0;
    for (; !dropped && fgets(line, sizeof line, log); seen++) {
        const char *note = strchr(line, '(');
        dropped = note && strstr(note, "earlier lines were dropped");
        log_info("%0500d", 0);
    }
    ck_assert(dropped);
    ck_assert_uint_lt(seen, FLOOD);
    fclose(log);
    log_stop();
}

START_TEST(a_full_disk_does_not_stop_the_program)
{
    dup2(open("/dev/full", O_WRONLY), STDERR_FILENO);
    log_start();
    log_info("lost");
    log_stop();

    FILE *log = capture_log();
    char line[200];
    log_start();
    log_info("back");
    log_stop();
    ck_assert_ptr_nonnull(fgets(line, sizeof line, log));
    ck_assert_ptr_nonnull(strstr(line, "back (1 earlier lines were dropped)"));
    fclose(log);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("log");
    tcase_add_test(tests, a_message_cannot_forge_a_line);
    tcase_add_test(tests, an_unread_log_drops_lines_and_counts_them);
    tcase_add_test(tests, a_full_disk_does_not_stop_the_program);
    Suite *suite = suite_create("log");
    suite_add_tcase(suite, tests);
    return suite;
}
