/* The real host and the member's life cycle, against a port of our own on which nothing listens. */
#include "ha/host.h"
#include "ha/support.h"
#include "tests/unit/ha/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

static uv_loop_t loop;
static uv_tcp_t port;
static char servers[32];
static struct ha_host *host;
static struct ha_timer *timer;
static char trace[64];

static void note(char what)
{
    trace[strlen(trace)] = what;
}

static void set_up(void)
{
    struct sockaddr_in address;
    int size = sizeof address;
    uv_loop_init(&loop);
    uv_tcp_init(&loop, &port);
    uv_ip4_addr("127.0.0.1", 0, &address);
    ck_assert_int_eq(uv_tcp_bind(&port, (struct sockaddr *)&address, 0), 0);
    uv_tcp_getsockname(&port, (struct sockaddr *)&address, &size);
    snprintf(servers, sizeof servers, "127.0.0.1:%d", ntohs(address.sin_port));
    memset(trace, 0, sizeof trace);
}

/* Runs the loop until nothing is left on it. */
static void run_out(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&port, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static void on_idle(uv_idle_t *idle)
{
    note('i');
    uv_close((uv_handle_t *)idle, NULL);
}

static void on_polled(uv_check_t *check)
{
    note('p');
    if (!timer)
        uv_close((uv_handle_t *)check, NULL);
}

static void fire_twice(void *arg)
{
    (void)arg;
    bool again = !strchr(trace, 't');
    note('t');
    if (again) {
        host->ops->timer_set(timer, 0);
        return;
    }
    host->ops->timer_free(timer);
    timer = NULL;
    host->ops->free(host, NULL, NULL);
}

START_TEST(a_timer_with_no_delay_fires_after_idle_and_lets_the_loop_poll)
{
    uv_idle_t idle;
    uv_check_t check;
    set_up();
    host = ha_host_uv(&loop);
    timer = host->ops->timer_new(host, fire_twice, NULL);
    host->ops->timer_set(timer, 0);
    uv_idle_init(&loop, &idle);
    uv_idle_start(&idle, on_idle);
    uv_check_init(&loop, &check);
    uv_check_start(&check, on_polled);
    run_out();
    ck_assert_str_eq(trace, "itptp");
}
END_TEST

static void on_event(void *arg, const struct zk_event *event)
{
    (void)arg;
    ck_abort_msg("event %d from a session that cannot connect", event->kind);
}

static void on_reply(void *session, uint64_t is_last, const struct zk_reply *reply)
{
    ck_assert(reply->code == ZK_UNKNOWN || reply->code == ZK_REJECTED);
    note(reply->code == ZK_UNKNOWN ? '?' : 'x');
    if (is_last) {
        host->ops->close(session);
        host->ops->free(host, NULL, NULL);
    }
}

static void send_set(struct zk_session *session, const char *path, size_t size, bool is_last)
{
    void *data = ha_alloc(size, 1);
    struct zk_op op = {.kind = ZK_OP_SET, .path = path, .data = {data, size}};
    struct zk_request request = {.kind = ZK_MULTI, .ops = &op, .op_count = 1};
    host->ops->send(session, &request, on_reply, session, is_last);
    free(data);
}

START_TEST(requests_that_cannot_leave_are_answered_later_in_order_until_the_close)
{
    static const char *const bad_paths[] = {"a", "/a/", "/a//b", "/a/../b", "/a\n"};
    set_up();
    host = ha_host_uv(&loop);
    struct zk_session *session = host->ops->open(
        host, &(struct zk_session_options){.servers = servers, .on_event = on_event});
    send_set(session, "/a/.b", 1000000, false);
    for (size_t i = 0; i < HA_COUNT(bad_paths); i++)
        send_set(session, bad_paths[i], 1, false);
    send_set(session, "/a", 1 << 20, false);
    send_set(session, "/a", 1, true);
    send_set(session, "/a", 1, false);
    ck_assert_str_eq(trace, "");
    run_out();
    ck_assert_str_eq(trace, "?xxxxxx?");
}
END_TEST

static void on_closed(void *arg)
{
    (void)arg;
    note('c');
}

static void close_on_problem(void *ha, const struct zkha_state *state)
{
    ck_assert_ptr_nonnull(strstr(state->problem, "cannot reach ZooKeeper"));
    note('s');
    zkha_close(*(struct zkha **)ha, on_closed);
}

static struct zkha_options options_for(struct zkha **ha)
{
    return (struct zkha_options){.cluster = {servers, "test", .secret = {"secret", 6}},
                                 .member_id = "a",
                                 .on_state = close_on_problem,
                                 .arg = (void *)ha};
}

START_TEST(a_member_can_be_closed_from_its_own_callback_or_before_the_loop_runs)
{
    struct zkha *late, *early;
    set_up();
    struct zkha_options options = options_for(&late);
    late = zkha_open(&loop, &options, NULL);
    early = zkha_open(&loop, &options, NULL);
    ck_assert_int_eq(zkha_take_over(early, 0), ZKHA_UNFIT);
    zkha_close(early, NULL);
    run_out();
    ck_assert_str_eq(trace, "sc");
}
END_TEST

START_TEST(bad_options_leave_nothing_on_the_loop)
{
    struct zkha_error error;
    set_up();
    struct zkha_options options = options_for(NULL);
    ck_assert_ptr_null(zkha_open(NULL, &options, &error));
    ck_assert_ptr_null(zkha_open(&loop, NULL, NULL));
    options.member_id = "a b";
    ck_assert_ptr_null(zkha_open(&loop, &options, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "member id"));
    run_out();
}
END_TEST

void add_host_tests(TCase *tests)
{
    tcase_add_test(tests, a_timer_with_no_delay_fires_after_idle_and_lets_the_loop_poll);
    tcase_add_test(tests, requests_that_cannot_leave_are_answered_later_in_order_until_the_close);
    tcase_add_test(tests, a_member_can_be_closed_from_its_own_callback_or_before_the_loop_runs);
    tcase_add_test(tests, bad_options_leave_nothing_on_the_loop);
}
