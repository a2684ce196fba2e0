#include <stdlib.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "tests/unit/suite.h"

#define REPLACED "\xef\xbf\xbd"

static const struct {
    const char *text, *printable, *utf8;
} samples[] = {
    {"na\xc3\xafve \xf0\x9f\x9a\x80", "na\xc3\xafve \xf0\x9f\x9a\x80", NULL},
    {"a\nb\r\t\x1b[2J\x7f", "a\\nb\\r\\t\\x1b[2J\\x7f", NULL},
    {"\xc2\x9b", "\\u009b", NULL},     /* a control sequence's one-character start */
    {"\xe2\x80\x8f", "\\u200f", NULL}, /* right-to-left mark */
    {"caf\xe9", "caf\\xe9", "caf" REPLACED},
    {"\xc0\x8a", "\\xc0\\x8a", REPLACED REPLACED},                   /* an overlong newline */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", REPLACED REPLACED REPLACED}, /* a surrogate */
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", REPLACED REPLACED REPLACED REPLACED},
    {"\xe2\x82", "\\xe2\\x82", REPLACED REPLACED}, /* cut short */
};

START_TEST(any_bytes_become_safe_text)
{
    char *printable = text_printable(samples[_i].text);
    char *utf8 = text_utf8(samples[_i].text);
    ck_assert_str_eq(printable, samples[_i].printable);
    ck_assert_str_eq(utf8, samples[_i].utf8 ? samples[_i].utf8 : samples[_i].text);
    free(printable);
    free(utf8);
}

START_TEST(a_name_cannot_escape_a_directory)
{
    struct error error;
    ck_assert(text_check_name("name", "node-1.rack_2", &error));
    const char *const bad[] = {"", "..", ".x", "-x", "a/b", "a b", "a\n", "caf\xc3\xa9"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!text_check_name("name", bad[i], &error), "took '%s'", bad[i]);
}

START_TEST(the_nearest_word_is_near)
{
    const char *const words[] = {"status", "submit", "session-timeout", "id", "key-file"};
    ck_assert_str_eq(text_nearest("stauts", words, COUNT_OF(words)), "status");
    ck_assert_str_eq(text_nearest("KEY_FILE", words, COUNT_OF(words)), "key-file");
    ck_assert_str_eq(text_nearest("timeout", words, COUNT_OF(words)), "session-timeout");
    ck_assert_ptr_null(text_nearest("banana", words, COUNT_OF(words)));
    ck_assert_ptr_null(text_nearest("", words, COUNT_OF(words)));
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("text");
    tcase_add_loop_test(tests, any_bytes_become_safe_text, 0, COUNT_OF(samples));
    tcase_add_test(tests, a_name_cannot_escape_a_directory);
    tcase_add_test(tests, the_nearest_word_is_near);
    Suite *suite = suite_create("text");
    suite_add_tcase(suite, tests);
    return suite;
}
