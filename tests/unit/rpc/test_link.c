#include <fcntl.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/rpc/fixture.h"
#include "tests/unit/suite.h"

static struct fake_rm rm;
static struct rpc_link *tested;
static enum rpc_code changes[64];
static size_t change_count;

static void on_change(void *arg, enum rpc_code code, const char *message)
{
    (void)arg, (void)message;
    if (change_count < COUNT_OF(changes))
        changes[change_count++] = code;
}

static void open_link(const struct credential *credential)
{
    tested = rpc_link_open(&loop, &rm.port.address, credential, on_change, NULL);
}

static void connect_to_rm(void)
{
    rm_start(&rm, &cluster_key);
    open_link(&key_holder);
    ck_assert_int_eq(link_round_trip(tested).code, RPC_OK);
}

static void set_up(void)
{
    rm_init(&rm);
}

static void tear_down(void)
{
    if (tested)
        rpc_link_close(tested);
    rm_stop(&rm);
}

/* ---- Calls ---------------------------------------------------------------------------------- */

START_TEST(reply_carries_the_servers_epoch)
{
    connect_to_rm();
    rpc_server_set_epoch(rm.server, 7);
    struct outcome outcome = link_round_trip(tested);
    ck_assert_uint_eq(outcome.value, 42);
    ck_assert_uint_eq(outcome.epoch, 7);
    ck_assert_str_eq(rm.token_id, "");
}

START_TEST(error_carries_its_code_and_message)
{
    connect_to_rm();
    rm.mood = IS_BUSY;
    struct outcome outcome = link_round_trip(tested);
    ck_assert_int_eq(outcome.code, RPC_BUSY);
    ck_assert_str_eq(outcome.message, "not now");
}

START_TEST(replies_may_come_out_of_order)
{
    connect_to_rm();
    struct outcome first = {0};
    rm.mood = HOLDS;
    link_echo(tested, 1, &first);
    RUN_UNTIL(rm.held_count == 1);
    rm.mood = ANSWERS;
    ck_assert_uint_eq(link_round_trip(tested).value, 42);
    rm_release(&rm);
    RUN_UNTIL(first.count == 1);
    ck_assert_uint_eq(first.value, 1);
}

START_TEST(large_replies_arrive_whole)
{
    connect_to_rm();
    struct outcome outcomes[40] = {0};
    Rm__OutputRequest request = RM__OUTPUT_REQUEST__INIT;
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        request.stdout_offset = MAX_OUTPUT_PIECE_BYTES + i;
        rpc_link_call(tested, &rpc_output, &request, LONG_MS, record, &outcomes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        RUN_UNTIL(outcomes[i].count == 1);
        ck_assert_uint_eq(outcomes[i].value, MAX_OUTPUT_PIECE_BYTES + i);
    }
}

START_TEST(request_past_the_frame_limit_fails_alone_and_unsent)
{
    connect_to_rm();
    struct outcome outcome = {0};
    Rm__Accepted request = RM__ACCEPTED__INIT;
    request.notice = memset(xcalloc(MAX_FRAME_BYTES + 1, 1), 'x', MAX_FRAME_BYTES);
    rpc_link_call(tested, &echo_method, &request, LONG_MS, record, &outcome);
    RUN_UNTIL(outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_INVALID);
    ck_assert(!outcome.sent);

    request.notice[MAX_FRAME_BYTES - 1000] = '\0';
    rpc_link_call(tested, &echo_method, &request, LONG_MS, record, &outcome);
    RUN_UNTIL(outcome.count == 2);
    ck_assert_int_eq(outcome.code, RPC_OK);
    ck_assert_uint_eq(change_count, 1);
    free(request.notice);
}

static void close_link(void *outcome, const struct rpc_result *result)
{
    record(outcome, result);
    rpc_link_close(tested);
}

START_TEST(closing_in_a_callback_cancels_the_rest)
{
    connect_to_rm();
    struct outcome first = {0}, rest = {0};
    Rm__Accepted request = RM__ACCEPTED__INIT;
    rpc_link_call(tested, &echo_method, &request, LONG_MS, close_link, &first);
    link_echo(tested, 1, &rest);
    if (_i)
        rm_stop(&rm);
    RUN_UNTIL(first.count == 1);
    tested = NULL;
    ck_assert_int_eq(first.code, _i ? RPC_BROKEN : RPC_OK);
    ck_assert_int_eq(rest.code, RPC_CANCELLED);
    ck_assert_uint_eq(rest.count, 1);
}

/* ---- Keys ----------------------------------------------------------------------------------- */

START_TEST(wrong_key_is_named)
{
    rm_start(&rm, &other_key);
    open_link(&key_holder);
    struct outcome outcome = link_round_trip(tested);
    ck_assert_int_eq(outcome.code, RPC_WRONG_KEY);
    assert_contains(outcome.message, "wrong key");
    ck_assert(!outcome.sent);
}

START_TEST(token_is_known_by_its_id)
{
    rm_start(&rm, &cluster_key);
    struct credential token = key_credential(&cluster_key, "0123456789abcdef");
    open_link(&token);
    ck_assert_int_eq(link_round_trip(tested).code, RPC_OK);
    ck_assert_str_eq(rm.token_id, "0123456789abcdef");
}

START_TEST(token_cannot_pass_for_another_or_for_the_key)
{
    rm_start(&rm, &cluster_key);
    struct credential token = key_credential(&cluster_key, "0123456789abcdef");
    token.token_id[0] = _i ? 'f' : '\0';
    open_link(&token);
    ck_assert_int_eq(link_round_trip(tested).code, RPC_WRONG_KEY);
    ck_assert_uint_eq(rm.calls, 0);
}

static SSL *new_server_with_certificate(void)
{
    EVP_PKEY *pair = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, pair);
    X509_sign(certificate, pair, EVP_sha256());
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    ck_assert(SSL_CTX_use_cert_and_key(context, certificate, pair, NULL, 1));
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    X509_free(certificate);
    EVP_PKEY_free(pair);
    return ssl;
}

START_TEST(server_with_a_certificate_but_no_key_hears_no_call)
{
    struct outcome outcome = {0};
    open_link(&key_holder);
    link_echo(tested, 1, &outcome);
    listen(rm.port.fd, 1);
    fcntl(rm.port.fd, F_SETFL, O_NONBLOCK);
    int fd;
    RUN_UNTIL((fd = accept4(rm.port.fd, NULL, NULL, SOCK_NONBLOCK)) >= 0);
    SSL *ssl = new_server_with_certificate();
    SSL_set_fd(ssl, fd);
    RUN_UNTIL(SSL_accept(ssl) == 1 || outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_WRONG_KEY);
    ck_assert(!outcome.sent);
    SSL_free(ssl);
}

/* ---- Breaks --------------------------------------------------------------------------------- */

START_TEST(crash_shows_as_a_break_and_then_a_refusal)
{
    connect_to_rm();
    struct outcome outcome = {0};
    rm.mood = HOLDS;
    link_echo(tested, 1, &outcome);
    RUN_UNTIL(rm.held_count == 1);
    rm_stop(&rm);

    /* Counted in turns of the loop, which leave no room for a backoff. */
    for (int turn = 0; turn < 5; turn++)
        uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_uint_ge(change_count, 4);
    ck_assert_int_eq(changes[1], RPC_BROKEN);
    ck_assert_int_eq(changes[2], RPC_REFUSED);
    ck_assert_int_eq(changes[3], RPC_REFUSED);
    ck_assert_int_eq(outcome.code, RPC_BROKEN);
    ck_assert(outcome.sent);
}

START_TEST(link_backs_off_and_finds_a_restarted_rm)
{
    open_link(&key_holder);
    struct outcome outcome = link_round_trip(tested);
    ck_assert_int_eq(outcome.code, RPC_REFUSED);
    ck_assert(!outcome.sent);
    run_for(300);
    ck_assert_uint_le(change_count, 12);
    rm_start(&rm, &cluster_key);
    ck_assert_int_eq(link_round_trip(tested).code, RPC_OK);
}

START_TEST(missed_deadline_drops_the_connection)
{
    connect_to_rm();
    struct outcome outcome = {0};
    Rm__Accepted request = RM__ACCEPTED__INIT;
    rm.mood = HOLDS;
    rpc_link_call(tested, &echo_method, &request, 20, record, &outcome);
    RUN_UNTIL(change_count == 3);
    ck_assert_int_eq(outcome.code, RPC_TIMEOUT);
    ck_assert_int_eq(changes[1], RPC_BROKEN);
    ck_assert_int_eq(changes[2], RPC_OK);
}

START_TEST(listener_that_never_answers_is_given_up)
{
    listen(rm.port.fd, 8);
    open_link(&key_holder);
    struct outcome outcome = link_round_trip(tested);
    ck_assert_int_eq(outcome.code, RPC_BROKEN);
    assert_contains(outcome.message, "does not answer");
}

START_TEST(name_is_resolved)
{
    rm_start(&rm, &cluster_key);
    rm.port.address.host = "localhost";
    open_link(&key_holder);
    ck_assert_int_eq(link_round_trip(tested).code, RPC_OK);
}

START_TEST(no_socket_is_inherited)
{
    connect_to_rm();
    int sockets = 0;
    for (int fd = rm.port.fd + 1; fd < 256; fd++) {
        if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) == 0) {
            ck_assert(fcntl(fd, F_GETFD) & FD_CLOEXEC);
            sockets++;
        }
    }
    ck_assert_int_eq(sockets, 3);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("link");
    TCase *tests = case_with_loop(suite);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, reply_carries_the_servers_epoch);
    tcase_add_test(tests, error_carries_its_code_and_message);
    tcase_add_test(tests, replies_may_come_out_of_order);
    tcase_add_test(tests, large_replies_arrive_whole);
    tcase_add_test(tests, request_past_the_frame_limit_fails_alone_and_unsent);
    tcase_add_loop_test(tests, closing_in_a_callback_cancels_the_rest, 0, 2);
    tcase_add_test(tests, wrong_key_is_named);
    tcase_add_test(tests, token_is_known_by_its_id);
    tcase_add_loop_test(tests, token_cannot_pass_for_another_or_for_the_key, 0, 2);
    tcase_add_test(tests, server_with_a_certificate_but_no_key_hears_no_call);
    tcase_add_test(tests, crash_shows_as_a_break_and_then_a_refusal);
    tcase_add_test(tests, link_backs_off_and_finds_a_restarted_rm);
    tcase_add_test(tests, missed_deadline_drops_the_connection);
    tcase_add_test(tests, listener_that_never_answers_is_given_up);
    tcase_add_test(tests, name_is_resolved);
    tcase_add_test(tests, no_socket_is_inherited);
    return suite;
}
