/* The map's claim of a term, in orders of events that real timing seldom gives. Its member,
 * follower and writer are made up here, so the linker leaves the library's out. */
#include "statestore/follower.h"
#include "statestore/writer.h"
#include "tests/unit/suite.h"

static const struct ha_guarded_ops *guarded;
static follower_report_fn *follower_reports;
static void (*writer_claims_root)(void *arg);
static bool is_ready, is_claimed;

/* clang-format off */
#pragma GCC diagnostic ignored "-Wunused-parameter"
static struct ha_timer *timer_new(struct ha_host *host, void (*fire)(void *), void *arg)
{ return NULL; }
static void timer_free(struct ha_timer *timer) {}
static const struct ha_host_ops host_ops = {.timer_new = timer_new, .timer_free = timer_free};
static struct ha_host idle_host = {&host_ops};

struct ha_host *ha_member_host(const struct zkha *ha) { return &idle_host; }
const char *ha_member_cluster_id(const struct zkha *ha) { return "test"; }
void ha_member_guard(struct zkha *ha, const char *epoch_path, const struct ha_guarded_ops *ops,
                     void *self) { guarded = ops; }
void ha_member_set_ready(struct zkha *ha, bool ready, const char *problem) { is_ready = ready; }
void ha_member_claimed(struct zkha *ha) { is_claimed = true; }
void ha_member_fail(struct zkha *ha, const char *reason) { ck_abort_msg("%s", reason); }
const struct zkha_state *zkha_state(const struct zkha *ha) { return NULL; }

struct follower *follower_new(struct ha_host *host, const struct layout *layout,
                              struct journal *journal, follower_report_fn *report, void *arg)
{ follower_reports = report; return NULL; }
void follower_free(struct follower *follower) {}
void follower_on_session(struct follower *follower, struct zk_session *session,
                         const struct zk_event *event) {}
void follower_run(struct follower *follower) {}
void follower_pause(struct follower *follower) {}

struct writer *writer_new(struct zkha *ha, const struct layout *layout, struct journal *journal,
                          void (*claimed)(void *arg), void *arg)
{ writer_claims_root = claimed; return NULL; }
void writer_free(struct writer *writer) {}
void writer_on_session(struct writer *writer, struct zk_session *session,
                       const struct zk_event *event) {}
void writer_begin(struct writer *writer, const struct ha_term *term) {}
void writer_end(struct writer *writer) {}
enum zkha_status writer_commit(struct writer *writer, const struct zkha_change *changes,
                               size_t count, zkha_commit_fn *done, void *arg) { return ZKHA_OK; }
uint64_t writer_waiting_ms(const struct writer *writer) { return 0; }
uint64_t writer_fenced_writes(const struct writer *writer) { return 0; }
void writer_observe(struct writer *writer, zkha_write_fn *on_write, void *arg) {}
/* clang-format on */

START_TEST(a_member_that_fell_behind_as_it_won_is_ready_once_it_leads)
{
    bool root_first = _i;
    is_claimed = false;
    struct zkha_map *map = zkha_map_open(NULL, NULL, NULL);
    follower_reports(map, ZKHA_OK, NULL);
    follower_reports(map, ZKHA_UNFIT, NULL); /* while its winning multi is under way */
    guarded->claim(map, &(struct ha_term){.epoch = 1});

    if (root_first)
        writer_claims_root(map);
    ck_assert(!is_ready && !is_claimed);
    follower_reports(map, ZKHA_OK, NULL);
    ck_assert(is_claimed == root_first);
    if (!root_first)
        writer_claims_root(map);

    ck_assert(is_ready && is_claimed);
    guarded->free(map);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("claim");
    tcase_add_loop_test(tests, a_member_that_fell_behind_as_it_won_is_ready_once_it_leads, 0, 2);
    Suite *suite = suite_create("map");
    suite_add_tcase(suite, tests);
    return suite;
}
