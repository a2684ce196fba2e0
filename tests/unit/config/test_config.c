#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/config/config.h"
#include "rm/config/ini_file.h"
#include "tests/unit/suite.h"

#define LEAST "[cluster]\nid = demo\n[zookeeper]\nservers = zk1:2181\n" /* four lines */

static struct error error;

/* A file that goes with the process. Its directory is /proc/self/fd. */
static const char *file_of(const char *bytes, size_t size)
{
    static char path[32];
    int fd = memfd_create("minirm.conf", 0);
    ck_assert_int_eq(write(fd, bytes, size), size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

static struct config *load(const char *text)
{
    struct config *config = config_load(file_of(text, strlen(text)), &error);
    ck_assert_msg(config, "%s", error.message);
    return config;
}

static void assert_refused(const char *bytes, size_t size, const char *message)
{
    ck_assert_ptr_null(config_load(file_of(bytes, size), &error));
    ck_assert_msg(strstr(error.message, message), "it said: %s", error.message);
}

START_TEST(a_file_without_rms_loads_with_the_defaults)
{
    struct config *config = load(LEAST);
    ck_assert_str_eq(config->cluster.key_file, "/proc/self/fd/cluster.key");
    ck_assert_uint_eq(config->zookeeper.session_timeout_ms, 10000);
    ck_assert_ptr_null(config->zookeeper.acl);
    ck_assert(config->ha.automatic_failover);
    ck_assert_uint_eq(config->yarn.allow, YARN_ALLOW_READ);
    ck_assert_uint_eq(config->node.vcores, 0);
    ck_assert_uint_eq(config_find_queue(config, "default")->weight, 1);
    ck_assert(!config_require_rms(config, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "[rm.ID]"));
    config_free(config);
}

/* All say the same. */
static const char *const spellings[] = {
    "[cluster]\nid = demo\nkey-file = k\n[zookeeper]\nservers = a:1,[::1]:2181\n"
    "[rm.rm1]\naddress = [::1]:8130\n[yarn]\nallow = read,admin\n[queue.default]\nweight = 3\n",

    "\xef\xbb\xbf[cluster]\r\nid = demo\r\nkey-file = k\r\n\r\n[zookeeper]\r\n"
    "servers = a:1,[::1]:2181\r\n[rm.rm1]\r\naddress = [::1]:8130\r\n[yarn]\r\n"
    "allow = read,admin\r\n[queue.default]\r\nweight = 3",

    "[cluster]\rid = demo\rkey-file = k\r[zookeeper]\rservers = a:1,[::1]:2181\r"
    "[rm.rm1]\raddress = [::1]:8130\r[yarn]\rallow = read,admin\r[queue.default]\rweight = 3\r",

    "\n  [ Cluster ]\n  ID=demo  \n\tKey-File:\tk\n \n[ZOOKEEPER]\n  Servers = A:1, [::1] ,\n"
    "[RM.RM1]\n    address = [::1]:8130\n[yarn]\nallow = Read , ADMIN\n[Queue.Default]\nweight=3\n",

    "# caf\xe9\xc2\xa0!\n[cluster] ; us\nid = \"demo\" ; name\nkey-file = 'k'\n[zookeeper]\n"
    "servers = a:1,[::1]:2181 # two\nacl = ; none\n[rm.rm1]\n[yarn]\nallow = read,admin\t; so\n"
    "[rm.rm1]\naddress = [::1]:8130\n[queue.default]\nweight = 3\n",
};

START_TEST(a_file_means_the_same_however_it_was_saved)
{
    struct config *config = load(spellings[_i]);
    ck_assert_str_eq(config->cluster.id, "demo");
    ck_assert_str_eq(config->cluster.key_file, "/proc/self/fd/k");
    ck_assert_str_eq(config->zookeeper.servers, "a:1,[::1]:2181");
    ck_assert_ptr_null(config->zookeeper.acl);
    ck_assert_uint_eq(config->rm_count, 1);
    const struct address *address = &config_find_rm(config, "rm1", &error)->address;
    ck_assert_str_eq(address->text, "[::1]:8130");
    ck_assert_str_eq(address->host, "::1");
    ck_assert_uint_eq(address->port, 8130);
    ck_assert_uint_eq(config->yarn.allow, YARN_ALLOW_READ | YARN_ALLOW_ADMIN);
    ck_assert_uint_eq(config->queue_count, 1);
    ck_assert_str_eq(config->queues[0].name, "default");
    ck_assert_uint_eq(config->queues[0].weight, 3);
    config_free(config);
}

static const char *const commands[] = {
    "true ; false", "a;b", "grep -q '#1 ; ok' /x", "test $# = 0 # sh's own", "\"/a b/c\" -x \"y\"",
};

START_TEST(a_command_is_kept_whole)
{
    char *text = xasprintf(LEAST "[ha]\nhealth-command = %s\n", commands[_i]);
    struct config *config = load(text);
    ck_assert_str_eq(config->ha.health_command, commands[_i]);
    config_free(config);
    free(text);
}

START_TEST(long_lines_long_names_and_empty_sections_are_kept)
{
    char *text = xasprintf(LEAST "; %09000d\n[ha]\nhealth-command = %0100000d\n"
                                 "[queue.%0100d]\n[queue.%0100d]\nweight = 2\n",
                           0, 0, 1, 2);
    struct config *config = load(text);
    ck_assert_uint_eq(strlen(config->ha.health_command), 100000);
    ck_assert_uint_eq(config->queue_count, 3);
    ck_assert_uint_eq(config->queues[1].weight, 1);
    ck_assert_uint_eq(config->queues[2].weight, 2);
    config_free(config);
    free(text);
}

static const char *const mistakes[][2] = {
    {"", "cluster.id is not set"},
    {"[cluster]\nid = demo\n[zookeeper]\nservers = ; later\n", ":4: zookeeper.servers is not set"},
    {LEAST "[rm.rm1]\n", ":5: rm.rm1.address is not set"},
    {"id = demo\n", ":1: 'id' stands before any [section]"},
    {LEAST "sesion-timeout = 1s\n", ":5: unknown key 'sesion-timeout' in [zookeeper]; did you mean "
                                    "'session-timeout'?"},
    {LEAST "run-as = me\n", "it belongs in [node]"},
    {LEAST "colour = red\n", "the keys there are servers, session-timeout, acl"},
    {LEAST "[nodes]\n", ":5: unknown section [nodes]; did you mean [node]?"},
    {LEAST "[rm]\n", "did you mean [rm.ID]?"},
    {LEAST "[rm rm1]\n", "did you mean [rm.ID]?"},
    {LEAST "[rm.../x]\n", "not a valid name"},
    {LEAST "[node\n", ":5: '[node' is none of"},
    {LEAST "[node] vcores = 2\n", ":5: text follows the heading"},
    {LEAST "just words\n", ":5: 'just words' is none of"},
    {LEAST "[Cluster]\nID = other\n", ":6: Cluster.id is set on line 2 too"},
    {LEAST "session-timeout = 10\n", ":5: zookeeper.session-timeout: '10' is not a duration"},
    {LEAST "session-timeout = 2d\n", "outside the range of 100ms to 1h"},
    {LEAST "acl = world:anyone:r, ip:10.0.0.1\n", ":5: zookeeper.acl: entry 2 "},
    {LEAST "[node]\nvcores = 0\n", "from 1 to"},
    {LEAST "[node]\nmemory = 4096\n", "not a size"},
    {LEAST "[node]\nwork-dir = ~/w\n", "'~' is not expanded"},
    {LEAST "[node]\nwork-dir =\xc2\xa0/w\n", ":6: the line holds a no-break space"},
    {LEAST "[node]\nrun-as = \"me\n", "quotes must go around the whole value"},
    {LEAST "[yarn]\nallow = read, write\n", "'write' is none of read, submit, admin"},
    {LEAST "[ha]\nautomatic-failover = maybe\n", "neither true nor false"},
    {LEAST "[ha]\nhealth-command = check    ; looks at the disk\n", "would run what follows ';'"},
    {LEAST "[ha]\nhealth-command = \"check --disk\"\n", "remove them"},
    {LEAST "[rm.a]\naddress = host\n", "not HOST:PORT"},
    {LEAST "[rm.a]\naddress = ::1:8130\n", "[IPV6]:PORT"},
    {LEAST "[rm.a]\naddress = http://host:1\n", "not HOST:PORT"},
    {LEAST "[rm.a]\naddress = host:70000\n", "from 1 to 65535"},
    {LEAST "[rm.a]\naddress = 0.0.0.0:1\n", ":6: rm.a.address is 0.0.0.0:1, which others"},
    {LEAST "[rm.a]\naddress = h:1\n[rm.b]\naddress = H:1\n", ":8: a and b both have the address"},
    {"[cluster]\nid = demo\n[zookeeper]\nservers = a:1 b:1\n", "not HOST:PORT"},
    {"[cluster]\nid = demo\n[zookeeper]\nservers = a:1/chroot\n", "not HOST:PORT"},
    {LEAST "[rm.a]\n[rm.b]\n[rm.c]\n[rm.d]\n[rm.e]\n[rm.f]\n[rm.g]\n[rm.h]\n[rm.i]\n[rm.j]\n",
     "the limit is 9"},
};

START_TEST(a_mistake_gets_its_line_and_cause)
{
    assert_refused(mistakes[_i][0], strlen(mistakes[_i][0]), mistakes[_i][1]);
}

START_TEST(utf16_is_named)
{
    static const char text[] = "\xff\xfe[\0h\0a\0]\0";
    assert_refused(text, sizeof text - 1, "UTF-16");
}

START_TEST(input_past_a_limit_is_refused)
{
    char *text = xasprintf("%0*d", 10 * MAX_CONFIG_BYTES, 0);
    assert_refused(text, strlen(text), "larger than the limit");
    assert_refused(text, MAX_CONFIG_LINE_BYTES + 1, ":1: the line is");
    free(text);
}

START_TEST(setting_a_value_leaves_the_other_lines_alone)
{
    static const char before[] = "; mine\n[Node]\n  vcores=2 ; few\n  run-as=me\n\n[jobs]\n";
    struct ini_file file = ini_file_new(file_of(before, strlen(before)));
    ck_assert(ini_file_read(&file, &error));
    ini_file_set(&file, "node", "run-as", "you");
    ini_file_set(&file, "node", "memory", "1G");
    ini_file_set(&file, "queue.b", "weight", "2");
    char *after = ini_file_text(&file);
    ck_assert_str_eq(after, "; mine\n[Node]\n  vcores=2 ; few\nrun-as = you\nmemory = 1G\n\n"
                            "[jobs]\n\n[queue.b]\nweight = 2\n");
    free(after);
    ini_file_free(&file);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("config");
    tcase_add_test(tests, a_file_without_rms_loads_with_the_defaults);
    tcase_add_loop_test(tests, a_file_means_the_same_however_it_was_saved, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_command_is_kept_whole, 0, COUNT_OF(commands));
    tcase_add_test(tests, long_lines_long_names_and_empty_sections_are_kept);
    tcase_add_loop_test(tests, a_mistake_gets_its_line_and_cause, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, utf16_is_named);
    tcase_add_test(tests, input_past_a_limit_is_refused);
    tcase_add_test(tests, setting_a_value_leaves_the_other_lines_alone);
    Suite *suite = suite_create("config");
    suite_add_tcase(suite, tests);
    return suite;
}
