#include "rm/rpc/client.h"

#include <string.h>
#include <unistd.h>

#include "tests/unit/rpc/fixture.h"
#include "tests/unit/suite.h"

static struct fake_rm one, two;
static struct config_rm rms[2];
static struct config config = {.rms = rms, .rm_count = 2};
static struct rpc_client *client;
static struct outcome outcome;
static size_t changes; /* of the active */

static const struct rpc_call_options patient = {0};

/* Stands in for the C library's, as a name server that never answers. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    (void)name, (void)service, (void)req, (void)pai;
    for (;;)
        pause();
}

static void on_active(void *arg, const Rm__ActiveHint *active)
{
    (void)arg;
    ck_assert_ptr_eq(active, rpc_client_active(client));
    changes++;
}

static void open_client(uint32_t watch_hold_ms)
{
    struct rpc_client_options options = {&config, key_holder, watch_hold_ms,
                                         .on_active = on_active};
    client = rpc_client_open(&loop, &options);
}

/* rm1 leads in epoch 1, and the client has a watch parked on both. */
static void start_pair(uint32_t watch_hold_ms)
{
    rm_start(&one, &cluster_key);
    rm_start(&two, &cluster_key);
    rm_announce(&one, true, 1);
    open_client(watch_hold_ms);
    RUN_UNTIL(one.watch && two.watch);
}

static void echo(uint64_t value, struct rpc_call_options options)
{
    Rm__Accepted request = RM__ACCEPTED__INIT;
    request.id = value;
    rpc_client_call(client, &echo_method, &request, options, record, &outcome);
}

static void submit(void)
{
    Rm__SubmitRequest request = RM__SUBMIT_REQUEST__INIT;
    rpc_client_call(client, &rpc_submit, &request, patient, record, &outcome);
}

static void announce_and_wait(struct fake_rm *rm, bool active, uint64_t epoch)
{
    rm_announce(rm, active, epoch);
    RUN_UNTIL(rm->watch);
}

static void set_up(void)
{
    rm_init(&one);
    rm_init(&two);
    rms[0] = (struct config_rm){.id = "rm1", .address = one.port.address};
    rms[1] = (struct config_rm){.id = "rm2", .address = two.port.address};
}

static void tear_down(void)
{
    if (client)
        rpc_client_close(client);
    rm_stop(&one);
    rm_stop(&two);
}

/* ---- Failing over --------------------------------------------------------------------------- */

START_TEST(unanswered_calls_follow_the_lead_in_order)
{
    enum {
        CALLS = 3 * MAX_CALLS_IN_FLIGHT
    };
    start_pair(LONG_MS);
    one.mood = FROZEN;
    for (uint64_t i = 0; i < CALLS; i++)
        echo(i, patient);
    RUN_UNTIL(one.calls == MAX_CALLS_IN_FLIGHT - 1);
    if (_i)
        rm_stop(&one);
    rm_announce(&two, true, 2);
    RUN_UNTIL(outcome.count == CALLS);
    ck_assert_uint_eq(outcome.succeeded, CALLS);
    ck_assert_uint_eq(two.resends, one.calls);
    for (uint64_t i = 0; i < CALLS; i++)
        ck_assert_uint_eq(two.seen[i], i);
}

START_TEST(deposed_active_is_not_heard_or_believed)
{
    start_pair(LONG_MS);
    one.mood = two.mood = HOLDS;
    echo(1, patient);
    RUN_UNTIL(one.held_count == 1);
    announce_and_wait(&two, true, 2);
    rm_release(&one);
    rm_stop(&two);
    announce_and_wait(&one, true, 1);
    RUN_UNTIL(!rpc_client_active(client));
    run_for(20);
    ck_assert_uint_eq(outcome.count, 0);
    ck_assert_uint_eq(one.calls, 1);

    one.mood = ANSWERS;
    rm_announce(&one, true, 3);
    RUN_UNTIL(outcome.count == 1);
    ck_assert_uint_eq(outcome.epoch, 3);
}

START_TEST(new_store_wins_whatever_its_epoch)
{
    start_pair(LONG_MS);
    announce_and_wait(&one, true, 9);
    two.hint.store_id = 2;
    announce_and_wait(&two, true, 1);
    echo(1, patient);
    RUN_UNTIL(outcome.count == 1);
    ck_assert_uint_eq(two.calls, 1);
}

START_TEST(rm_that_answers_as_a_standby_is_left_until_its_next_hint)
{
    start_pair(LONG_MS);
    one.mood = STANDS_BY;
    echo(1, patient);
    RUN_UNTIL(!rpc_client_active(client));
    run_for(50);
    ck_assert_uint_eq(one.calls, 1);
    one.mood = ANSWERS;
    rm_announce(&one, true, 1);
    RUN_UNTIL(outcome.succeeded == 1);
}

START_TEST(silent_connection_is_remade)
{
    start_pair(1);
    one.mood = FROZEN;
    echo(1, patient);
    RUN_UNTIL(one.held_count == 1);
    one.mood = ANSWERS;
    RUN_UNTIL(outcome.succeeded == 1);
    ck_assert_uint_eq(one.resends, 1);
}

START_TEST(repeated_hint_is_no_change)
{
    start_pair(LONG_MS);
    one.mood = HOLDS;
    echo(1, patient);
    announce_and_wait(&one, true, 1);
    announce_and_wait(&two, false, 1);
    ck_assert_uint_eq(changes, 1);
    ck_assert_uint_eq(one.calls, 1);
}

START_TEST(frozen_or_unresolvable_rm_delays_nobody)
{
    if (_i)
        rms[0].address.host = "rm1.invalid";
    listen(one.port.fd, 8);
    rm_start(&two, &cluster_key);
    rm_announce(&two, true, 1);
    open_client(LONG_MS);
    echo(1, (struct rpc_call_options){.patience_ms = MAX_HANDSHAKE_MS - 100});
    RUN_UNTIL(outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_OK);
}

/* The old active dies, or steps down. */
START_TEST(restarted_successor_is_found_without_a_backoff)
{
    rm_start(&one, &cluster_key);
    rm_announce(&one, true, 1);
    open_client(LONG_MS);
    RUN_UNTIL(one.watch);
    run_for(1300); /* rm2's backoff grows to its longest */
    rm_start(&two, &cluster_key);
    rm_announce(&two, true, 2);
    if (_i)
        rm_stop(&one);
    else
        rm_announce(&one, false, 1);
    for (int turn = 0; turn < 40; turn++)
        uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_uint_gt(two.watches, 0);
}

START_TEST(once_call_fails_with_its_lead)
{
    start_pair(LONG_MS);
    one.mood = FROZEN;
    echo(1, (struct rpc_call_options){.once = true});
    announce_and_wait(&two, true, 2);
    ck_assert_int_eq(outcome.code, RPC_STANDBY);
    ck_assert_uint_eq(two.calls, 0);

    announce_and_wait(&two, false, 2);
    echo(1, (struct rpc_call_options){.once = true});
    RUN_UNTIL(outcome.count == 2);
    ck_assert_int_eq(outcome.code, RPC_NO_ACTIVE);
}

START_TEST(busy_rm_is_asked_again)
{
    start_pair(LONG_MS);
    one.mood = IS_BUSY;
    echo(1, patient);
    RUN_UNTIL(one.calls == 3);
    one.mood = ANSWERS;
    RUN_UNTIL(outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_OK);
}

START_TEST(floor_is_what_was_known_at_the_first_send)
{
    one.hint.last_job_id = 10;
    start_pair(LONG_MS);
    submit();
    RUN_UNTIL(outcome.count == 1);
    ck_assert_uint_eq(one.floor.last_job_id, 10);

    one.mood = FROZEN;
    submit();
    two.hint.last_job_id = 99;
    rm_announce(&two, true, 2);
    RUN_UNTIL(outcome.count == 2);
    ck_assert_uint_eq(two.floor.last_job_id, 11);
    ck_assert_uint_eq(two.floor.store_id, 1);
}

/* ---- Giving up ------------------------------------------------------------------------------ */

START_TEST(lost_patience_names_each_rms_trouble)
{
    rm_start(&two, &cluster_key);
    two.hint.problem = "no store";
    open_client(LONG_MS);
    RUN_UNTIL(two.watch);
    echo(1, (struct rpc_call_options){.patience_ms = 10});
    RUN_UNTIL(outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_NO_ACTIVE);
    assert_contains(outcome.message, "connection refused; rm2: no store");
    ck_assert(!outcome.sent);
}

START_TEST(wrong_key_ends_even_endless_patience)
{
    rm_start(&one, &other_key);
    if (_i)
        listen(two.port.fd, 8);
    open_client(LONG_MS);
    for (size_t calls = 1; calls <= 2; calls++) {
        echo(1, patient);
        RUN_UNTIL(outcome.count == calls);
        ck_assert_int_eq(outcome.code, RPC_WRONG_KEY);
    }
}

START_TEST(one_rm_with_another_key_stops_nothing)
{
    rm_start(&one, &other_key);
    rm_start(&two, &cluster_key);
    open_client(LONG_MS);
    RUN_UNTIL(two.watch);
    echo(1, patient);
    run_for(50);
    rm_announce(&two, true, 1);
    RUN_UNTIL(outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_OK);
}

static void close_client(void *arg, const struct rpc_result *result)
{
    (void)arg, (void)result;
    rpc_client_close(client);
    client = NULL;
}

/* In a reply, in a loss of the lead, and at a deadline. */
START_TEST(closing_in_a_callback_cancels_the_rest)
{
    start_pair(LONG_MS);
    one.mood = _i == 0 ? ANSWERS : HOLDS;
    struct rpc_call_options options = {.once = _i == 1, .patience_ms = _i == 2};
    Rm__Accepted request = RM__ACCEPTED__INIT;
    rpc_client_call(client, &echo_method, &request, options, close_client, NULL);
    echo(1, options);
    if (_i == 1)
        rm_stop(&one);
    RUN_UNTIL(!client);
    ck_assert_uint_eq(outcome.count, 1);
    ck_assert_int_eq(outcome.code, RPC_CANCELLED);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("client");
    TCase *tests = case_with_loop(suite);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, unanswered_calls_follow_the_lead_in_order, 0, 2);
    tcase_add_test(tests, deposed_active_is_not_heard_or_believed);
    tcase_add_test(tests, new_store_wins_whatever_its_epoch);
    tcase_add_test(tests, rm_that_answers_as_a_standby_is_left_until_its_next_hint);
    tcase_add_test(tests, silent_connection_is_remade);
    tcase_add_test(tests, repeated_hint_is_no_change);
    tcase_add_loop_test(tests, frozen_or_unresolvable_rm_delays_nobody, 0, 2);
    tcase_add_loop_test(tests, restarted_successor_is_found_without_a_backoff, 0, 2);
    tcase_add_test(tests, once_call_fails_with_its_lead);
    tcase_add_test(tests, busy_rm_is_asked_again);
    tcase_add_test(tests, floor_is_what_was_known_at_the_first_send);
    tcase_add_test(tests, lost_patience_names_each_rms_trouble);
    tcase_add_loop_test(tests, wrong_key_ends_even_endless_patience, 0, 2);
    tcase_add_test(tests, one_rm_with_another_key_stops_nothing);
    tcase_add_loop_test(tests, closing_in_a_callback_cancels_the_rest, 0, 3);
    return suite;
}
