/* Logins, ACLs and server lists. Nothing here connects. */
#include "ha/access.h"
#include "ha/servers.h"
#include "ha/support.h"
#include "tests/unit/ha/cases.h"

#include <stdlib.h>
#include <string.h>

static void count_up(struct ha_host *host, void *bytes, size_t size)
{
    static int next;
    (void)host;
    memset(bytes, next++, size);
}

static struct ha_host host = {&(struct ha_host_ops){.random = count_up}};
static struct zkha_error error;

static struct ha_access *access_of(const char *id, const char *secret, const char *acl)
{
    struct zkha_cluster cluster = {"zk1", id, .secret = {secret, strlen(secret)}, .acl = acl};
    return ha_access_new(&host, &cluster, &error);
}

START_TEST(the_login_depends_on_secret_and_cluster_and_shows_neither)
{
    struct ha_access *all[] = {access_of("a", "secret", NULL), access_of("a", "secret", ""),
                               access_of("b", "secret", NULL), access_of("a", "other", NULL)};
    /* A change here would lock an upgraded member out of its own store. */
    ck_assert_str_eq(all[0]->logins[0], "cluster:iuX+96+MdeQbhyTu3yt3V9rmru+LC+hOSPA2c37QLcU=");
    ck_assert_str_eq(all[0]->shared.grants[0].id, "cluster:dohqj1uUChBerJZRe54O5OXIM9c=");
    ck_assert_str_eq(all[0]->logins[0], all[1]->logins[0]);
    ck_assert_str_ne(all[0]->logins[1], all[1]->logins[1]);
    ck_assert_str_ne(all[0]->logins[0], all[2]->logins[0]);
    ck_assert_str_ne(all[0]->logins[0], all[3]->logins[0]);
    for (size_t i = 0; i < HA_COUNT(all); i++) {
        ck_assert_uint_eq(all[i]->shared.count, 1);
        ha_access_free(all[i]);
    }
}
END_TEST

START_TEST(an_open_acl_gives_the_root_the_acl_that_yarn_does)
{
    struct ha_access *access = access_of("a", "secret", " World:anyone:RWCDA, ");
    ck_assert_uint_eq(access->claimed.count, 2);
    ck_assert_str_eq(access->claimed.grants[0].scheme, "world");
    ck_assert_uint_eq(access->claimed.grants[0].permissions, ZK_READ | ZK_WRITE | ZK_ADMIN);
    ck_assert_str_eq(access->claimed.grants[1].scheme, "digest");
    ck_assert_uint_eq(access->claimed.grants[1].permissions, ZK_CREATE | ZK_DELETE);
    ha_access_free(access);
}
END_TEST

START_TEST(a_narrow_acl_still_admits_the_members)
{
    struct ha_access *access = access_of("a", "secret", "digest:monitor:aGFzaA==:r");
    ck_assert_uint_eq(access->shared.count, 2);
    ck_assert_str_eq(access->shared.grants[0].id, "monitor:aGFzaA==");
    ck_assert_uint_eq(access->shared.grants[1].permissions, ZK_ALL);
    ha_access_free(access);
}
END_TEST

static const struct {
    const char *id, *secret, *acl, *complaint;
} bad_clusters[] = {
    {NULL, "s", NULL, "cluster id is missing"},
    {"a/b", "s", NULL, "cluster id must be"},
    {"..", "s", NULL, "cluster id must be"},
    {"a", "", NULL, "needs a secret"},
    {"a", "s", "world", "entry 1 "},
    {"a", "s", "world:anyone", "entry 1 "},
    {"a", "s", "world:everyone:r", "entry 1 "},
    {"a", "s", "world:anyone:r,ip:10.0.0.1:x", "entry 2 "},
    {"a", "s", "ip::r", "entry 1 "},
};

START_TEST(a_bad_cluster_is_refused_with_the_cause)
{
    ck_assert_ptr_null(
        access_of(bad_clusters[_i].id, bad_clusters[_i].secret, bad_clusters[_i].acl));
    ck_assert_ptr_nonnull(strstr(error.message, bad_clusters[_i].complaint));
}
END_TEST

static const char *const bad_servers[] = {
    NULL,      "",    " , ",  "zk1:",      "zk1:0",  "zk1:65536", "zk1:-1",          ":2181",
    "zk1 zk2", "::1", "[::1", "[::1]2181", "zk1/ch", "a,b:x",     "zk1:2181/chroot",
};

START_TEST(a_bad_server_list_is_refused)
{
    ck_assert(!ha_servers_check(bad_servers[_i], &error));
}
END_TEST

static const char *const resolutions[][2] = {
    {"127.0.0.1", "127.0.0.1:2181"},
    {" 127.0.0.1:1, [::1]:2 ,", "127.0.0.1:1,::1:2,::1:2"},
    {"127.0.0.1:1,127.0.0.1:2,127.0.0.1:3", "127.0.0.1:1,127.0.0.1:2,127.0.0.1:3"},
};

START_TEST(servers_resolve_to_an_odd_number_of_addresses)
{
    ck_assert(ha_servers_check(resolutions[_i][0], &error));
    char *addresses = ha_servers_resolve(resolutions[_i][0]);
    ck_assert_str_eq(addresses, resolutions[_i][1]);
    free(addresses);
}
END_TEST

void add_access_tests(TCase *tests)
{
    tcase_add_test(tests, the_login_depends_on_secret_and_cluster_and_shows_neither);
    tcase_add_test(tests, an_open_acl_gives_the_root_the_acl_that_yarn_does);
    tcase_add_test(tests, a_narrow_acl_still_admits_the_members);
    tcase_add_loop_test(tests, a_bad_cluster_is_refused_with_the_cause, 0, HA_COUNT(bad_clusters));
    tcase_add_loop_test(tests, a_bad_server_list_is_refused, 0, HA_COUNT(bad_servers));
    tcase_add_loop_test(tests, servers_resolve_to_an_odd_number_of_addresses, 0,
                        HA_COUNT(resolutions));
}
