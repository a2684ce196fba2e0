#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/config/key.h"
#include "tests/unit/suite.h"

#define HEX "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

static char path[] = "/tmp/minirm-key-XXXXXX";
static struct secret key;
static struct error error;

static void make_file(void)
{
    close(mkstemp(path));
}

static void remove_file(void)
{
    unlink(path);
}

static bool load_text(const char *text)
{
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
    return key_load(path, &key, &error);
}

START_TEST(new_keys_differ_load_and_are_never_overwritten)
{
    struct secret keys[2];
    for (size_t i = 0; i < 2; i++) {
        ck_assert(!key_create(path, &error));
        remove_file();
        ck_assert(key_create(path, &error) && key_load(path, &keys[i], &error));
    }
    ck_assert_mem_ne(keys[0].bytes, keys[1].bytes, SECRET_BYTES);
}

static const char *const as_saved[] = {
    HEX,
    HEX "\r\n\r\n",
    "\xEF\xBB\xBF  " HEX "\n",
    "000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F\n",
};

START_TEST(key_loads_however_it_was_saved)
{
    ck_assert(load_text(as_saved[_i]));
    for (size_t i = 0; i < SECRET_BYTES; i++)
        ck_assert_uint_eq(key.bytes[i], i);
}

static const char *const not_keys[] = {"", "secret\n", "0001\n", HEX "00\n", HEX "\n" HEX "\n"};

START_TEST(anything_else_is_not_a_key)
{
    ck_assert(!load_text(not_keys[_i]));
    ck_assert_ptr_nonnull(strstr(error.message, "is not a cluster key"));
}

START_TEST(key_that_others_can_read_is_refused)
{
    chmod(path, _i ? 0640 : 0604);
    ck_assert(!load_text(HEX));
    ck_assert_ptr_nonnull(strstr(error.message, "chmod 600"));
}

/* Tokens outlive an upgrade only while this holds. The value is from Python's hmac module. */
START_TEST(token_is_an_hmac_of_its_id_and_reads_back)
{
    ck_assert(load_text(HEX));
    struct credential made = key_credential(&key, "0123456789abcdef"), loaded;
    char *token = credential_to_token(&made);
    ck_assert_str_eq(token, "0123456789abcdef."
                            "6f977ab812c876ae6ff6c07a43b3bf594c5914af192dfab66db3e5b542cf479b");
    setenv("MINIRM_TOKEN", token, 1);
    ck_assert(credential_load(NULL, &loaded, &error));
    ck_assert_mem_eq(&loaded, &made, sizeof made);
    free(token);
}

static const char *const not_tokens[] = {"", "0123456789abcdef", "." HEX, "0123." HEX, HEX};

START_TEST(bad_token_never_falls_back_on_the_key)
{
    ck_assert(load_text(HEX));
    struct config config = {.cluster.key_file = path};
    struct credential credential;
    setenv("MINIRM_TOKEN", not_tokens[_i], 1);
    ck_assert(!credential_load(&config, &credential, &error));
    unsetenv("MINIRM_TOKEN");
    ck_assert(credential_load(&config, &credential, &error));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("key");
    TCase *tests = tcase_create("key");
    tcase_add_checked_fixture(tests, make_file, remove_file);
    tcase_add_test(tests, new_keys_differ_load_and_are_never_overwritten);
    tcase_add_loop_test(tests, key_loads_however_it_was_saved, 0, COUNT_OF(as_saved));
    tcase_add_loop_test(tests, anything_else_is_not_a_key, 0, COUNT_OF(not_keys));
    tcase_add_loop_test(tests, key_that_others_can_read_is_refused, 0, 2);
    tcase_add_test(tests, token_is_an_hmac_of_its_id_and_reads_back);
    tcase_add_loop_test(tests, bad_token_never_falls_back_on_the_key, 0, COUNT_OF(not_tokens));
    suite_add_tcase(suite, tests);
    return suite;
}
