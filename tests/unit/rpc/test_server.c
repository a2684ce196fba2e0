#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rm/rpc/tls.h"
#include "tests/unit/rpc/fixture.h"
#include "tests/unit/suite.h"

static struct fake_rm rm;
static struct rpc_link *links[MAX_TOKEN_CONNECTIONS + 8];
static size_t link_count;
static struct buffer outgoing, incoming;

static struct rpc_link *open_link(const char *token_id)
{
    struct credential credential = key_credential(&cluster_key, token_id);
    return links[link_count++] = rpc_link_open(&loop, &rm.port.address, &credential, NULL, NULL);
}

/* The server takes its limits from the number that it sees when it opens. */
static void start_with_files(rlim_t files)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files, files});
    rm_start(&rm, &cluster_key);
}

/* Sends what it can of `outgoing`, until the server stops reading or it is all gone. */
static void send_outgoing(int fd)
{
    for (int idle_turns = 0; outgoing.size > 0 && idle_turns < 20; idle_turns++) {
        ssize_t count = send(fd, buffer_bytes(&outgoing).data, outgoing.size, MSG_DONTWAIT);
        if (count > 0) {
            buffer_consume(&outgoing, (size_t)count);
            idle_turns = 0;
        }
        uv_run(&loop, UV_RUN_ONCE);
    }
    buffer_clear(&outgoing);
}

static int connect_and_send(void)
{
    int fd = port_connect(&rm.port);
    send_outgoing(fd);
    return fd;
}

static void assert_closed_as_fatal(int fd, const char *why)
{
    read_to_end(fd, &incoming);
    struct slice frame, body;
    ck_assert_int_eq(frame_find(buffer_bytes(&incoming), MAX_REPLY_BYTES, &frame), FRAME_WHOLE);
    Ipc__ResponseHeader *header = frame_parse_response(frame, &body);
    ck_assert_int_eq(header->status, IPC__RESPONSE_HEADER__STATUS__FATAL);
    assert_contains(header->message, why);
    message_free(header);
    buffer_clear(&incoming);
}

static void add_call(const struct rpc_method *method, const void *request)
{
    struct buffer body = {0};
    message_pack(&body, request);
    frame_write_call(&outgoing, 1, false, method, buffer_bytes(&body));
    buffer_clear(&body);
}

static void add_echo(void)
{
    add_call(&echo_method, &(Rm__Accepted)RM__ACCEPTED__INIT);
}

#define ADD_BYTES(text) buffer_append(&outgoing, text, sizeof(text) - 1)

static void set_up(void)
{
    rm_init(&rm);
}

static void tear_down(void)
{
    for (size_t i = 0; i < link_count; i++)
        rpc_link_close(links[i]);
    rm_stop(&rm);
    buffer_clear(&incoming);
}

/* ---- The protocol --------------------------------------------------------------------------- */

START_TEST(plain_port_declines_sasl_ignores_pings_and_takes_the_user)
{
    static const char sasl_success[] = "\0\0\0\x11\x0d\x08\xdf\xff\xff\xff\x0f\x10\x00\x18\x09"
                                       "\xc0\x3e\x00\x02\x10\x00";
    rm_start(&rm, NULL);
    ADD_BYTES("hrpc\x09\0\xdf");
    ADD_BYTES("\0\0\0\x08\x04\x18\x41\x22\x00\x02\x10\x01");            /* negotiate */
    ADD_BYTES("\0\0\0\x0d\x04\x18\x05\x22\x00\x07\x12\x05\x0a\x03kim"); /* context */
    ADD_BYTES("\0\0\0\x05\x04\x18\x07\x22\x00");                        /* ping */
    rm.mood = HOLDS;
    add_echo();
    int fd = connect_and_send();
    RUN_UNTIL(rm.calls == 1);
    ck_assert_str_eq(rm.user, "kim");
    ck_assert_str_eq(rm.token_id, "plain");

    rm_stop(&rm);
    read_to_end(fd, &incoming);
    ck_assert_uint_eq(incoming.size, sizeof sasl_success - 1);
    ck_assert_mem_eq(incoming.memory, sasl_success, incoming.size);
}

START_TEST(breach_of_the_protocol_is_fatal_and_named)
{
    rm_start(&rm, NULL);
    ADD_BYTES("GET / HTTP/1.0\r\n\r\n");
    assert_closed_as_fatal(connect_and_send(), "only Hadoop IPC");
    ADD_BYTES("hrpc\x0a\0\0");
    assert_closed_as_fatal(connect_and_send(), "version 9");
    ADD_BYTES("hrpc\x09\0\0");
    add_echo();
    assert_closed_as_fatal(connect_and_send(), "before any call");
    frame_write_opening(&outgoing);
    ADD_BYTES("\0\0\0\x05\x04\x18\x09\x22\x00");
    assert_closed_as_fatal(connect_and_send(), "call id is unknown");
    ADD_BYTES("hrpc\x09\0\0\0\x40\0\x01");
    assert_closed_as_fatal(connect_and_send(), "past the limit of 4194304");
    ck_assert_uint_eq(rm.calls, 0);
}

START_TEST(plain_call_to_the_tls_port_reaches_no_handler)
{
    rm_start(&rm, &cluster_key);
    frame_write_opening(&outgoing);
    add_echo();
    read_to_end(connect_and_send(), &incoming);
    ck_assert_uint_eq(rm.calls, 0);
}

START_TEST(unknown_method_fails_and_the_connection_lives)
{
    rm_start(&rm, &cluster_key);
    struct rpc_link *link = open_link("");
    struct outcome outcome = {0};
    rpc_link_call(link, &rpc_nodes, &(Rm__Empty)RM__EMPTY__INIT, LONG_MS, record, &outcome);
    ck_assert_int_eq(link_round_trip(link).code, RPC_OK);
    ck_assert_int_eq(outcome.code, RPC_INVALID);
    assert_contains(outcome.message, "does not serve nodes");
}

static bool deny(void *arg, struct rpc_call *call, const struct rpc_route *route)
{
    (void)arg;
    rpc_fail(call, RPC_DENIED, "no %s", route->method->name);
    return false;
}

START_TEST(call_that_is_not_admitted_reaches_no_handler)
{
    rm_start(&rm, &cluster_key);
    rm.options.admit = deny;
    struct outcome outcome = link_round_trip(open_link(""));
    ck_assert_str_eq(outcome.message, "no echo");
    ck_assert_uint_eq(rm.calls, 0);
}

START_TEST(call_outlives_its_connection)
{
    rm_start(&rm, &cluster_key);
    struct outcome outcome = {0};
    rm.mood = HOLDS;
    link_echo(open_link(""), 1, &outcome);
    RUN_UNTIL(rm.held_count == 1);
    ck_assert(!rpc_call_is_abandoned(rm.held[0]));
    rpc_link_close(links[--link_count]);
    RUN_UNTIL(rm.disconnects == 1);
    ck_assert(rpc_call_is_abandoned(rm.held[0]));
    ck_assert_ptr_null(rpc_call_owner(rm.held[0]));
}

START_TEST(closing_sends_the_replies_that_were_made)
{
    rm_start(&rm, &cluster_key);
    struct outcome outcome = {0};
    rm.mood = HOLDS;
    link_echo(open_link(""), 1, &outcome);
    RUN_UNTIL(rm.held_count == 1);
    rm_release(&rm);
    rm_stop(&rm);
    RUN_UNTIL(outcome.count == 1);
    ck_assert_int_eq(outcome.code, RPC_OK);
}

START_TEST(port_in_use_is_named)
{
    rm_start(&rm, &cluster_key);
    struct error error;
    ck_assert_ptr_null(rpc_server_open(&loop, &rm.options, &error));
    assert_contains(error.message, "address in use");
    assert_contains(error.message, rm.port.text);
}

/* ---- Limits --------------------------------------------------------------------------------- */

START_TEST(calls_past_the_limit_wait_unread)
{
    rm_start(&rm, &cluster_key);
    struct rpc_link *link = open_link("");
    struct outcome outcome = {0};
    rm.mood = HOLDS;
    for (size_t i = 0; i < 10 * MAX_CALLS_IN_FLIGHT; i++)
        link_echo(link, i, &outcome);
    RUN_UNTIL(rm.calls >= MAX_CALLS_IN_FLIGHT);
    run_for(50);
    ck_assert_uint_eq(rm.calls, MAX_CALLS_IN_FLIGHT);
    rm.mood = ANSWERS;
    rm_release(&rm);
    RUN_UNTIL(outcome.succeeded == 10 * MAX_CALLS_IN_FLIGHT);
}

START_TEST(reply_past_the_limit_is_refused_and_the_connection_lives)
{
    rm_start(&rm, &cluster_key);
    struct rpc_link *link = open_link("");
    struct outcome outcome = {0};
    Rm__OutputRequest request = RM__OUTPUT_REQUEST__INIT;
    request.stdout_offset = MAX_REPLY_BYTES;
    rpc_link_call(link, &rpc_output, &request, LONG_MS, record, &outcome);
    ck_assert_int_eq(link_round_trip(link).code, RPC_OK);
    ck_assert_int_eq(outcome.code, RPC_INVALID);
    assert_contains(outcome.message, "limit of 67108864 bytes");
}

START_TEST(caller_that_does_not_read_is_not_served)
{
    rm_start(&rm, NULL);
    Rm__OutputRequest request = RM__OUTPUT_REQUEST__INIT;
    request.stdout_offset = MAX_UNSENT_BYTES / 4;
    frame_write_opening(&outgoing);
    for (size_t i = 0; i < 400; i++)
        add_call(&rpc_output, &request);
    int fd = connect_and_send();
    RUN_UNTIL(rm.calls >= 4);
    run_for(200);
    ck_assert_uint_le(rm.calls, 40); /* the kernel's buffers take some */
    close(fd);
    RUN_UNTIL(rm.disconnects == 1);
}

START_TEST(half_sent_frames_cannot_fill_the_memory)
{
    rm_start(&rm, NULL);
    int fds[40];
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        frame_write_opening(&outgoing);
        ADD_BYTES("\0\x40\0\0");
        memset(buffer_extend(&outgoing, MAX_FRAME_BYTES - 1), 0, MAX_FRAME_BYTES - 1);
        fds[i] = connect_and_send();
    }
    size_t victim = 0;
    RUN_UNTIL(recv(fds[++victim % COUNT_OF(fds)], &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0);
    assert_closed_as_fatal(fds[victim % COUNT_OF(fds)], "of buffers for Hadoop clients");
}

START_TEST(strangers_make_way_oldest_first)
{
    start_with_files(512); /* 64 strangers */
    struct rpc_link *settled = open_link("");
    link_round_trip(settled);
    int fds[200];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = port_connect(&rm.port);
    ck_assert_int_eq(link_round_trip(open_link("")).code, RPC_OK);
    ck_assert_int_eq(link_round_trip(settled).code, RPC_OK);
    ck_assert_uint_eq(rm.disconnects, 0);
    ck_assert_int_eq(recv(fds[100], &(char){0}, 1, MSG_DONTWAIT), 0);
    ck_assert_int_eq(recv(fds[199], &(char){0}, 1, MSG_DONTWAIT), -1);
}

START_TEST(slow_holder_of_the_key_does_not_make_way)
{
    start_with_files(512); /* 64 strangers */
    struct credential credential = key_credential(&cluster_key, "");
    SSL *ssl = tls_new_client(&credential);
    int slow = port_connect(&rm.port);
    SSL_set_fd(ssl, slow);
    fcntl(slow, F_SETFL, O_NONBLOCK);
    SSL_do_handshake(ssl); /* its hello, and no more */
    RUN_UNTIL(recv(slow, (char[4096]){0}, 4096, 0) > 0);

    for (size_t i = 0; i < 100; i++)
        port_connect(&rm.port);
    run_for(300);
    ck_assert_int_eq(recv(slow, &(char){0}, 1, 0), -1);
    SSL_free(ssl);
}

START_TEST(unfinished_handshake_is_closed)
{
    rm_start(&rm, &cluster_key);
    ADD_BYTES("\x16\x03\x01\x01");
    read_to_end(connect_and_send(), &incoming);
    ck_assert_uint_eq(incoming.size, 0);
}

START_TEST(tokens_are_bounded_and_leave_room_for_the_key)
{
    start_with_files(_i ? 512 : 8192);
    size_t limit = _i ? 32 : MAX_TOKEN_CONNECTIONS;
    for (size_t i = 0; i < limit; i++)
        ck_assert_int_eq(link_round_trip(open_link("0123456789abcdef")).code, RPC_OK);
    struct outcome refused = link_round_trip(open_link("0123456789abcdef"));
    assert_contains(refused.message, _i ? "limit of 32 connections from holders of tokens"
                                        : "limit of 256 connections with one token");
    ck_assert_int_eq(link_round_trip(open_link("ffffffffffffffff")).code, _i ? RPC_BROKEN : RPC_OK);
    ck_assert_int_eq(link_round_trip(open_link("")).code, RPC_OK);
}

static bool dawdle_over_tokens(void *arg, struct rpc_call *call, const struct rpc_route *route)
{
    (void)arg, (void)route;
    if (*rpc_call_token_id(call))
        uv_sleep(2);
    return true;
}

START_TEST(ping_does_not_queue_behind_greedy_callers)
{
    rm_start(&rm, &cluster_key);
    for (size_t i = 0; i <= 50; i++)
        link_round_trip(open_link(i == 0 ? "" : "0123456789abcdef"));
    rm.options.admit = dawdle_over_tokens;
    static struct outcome greedy;
    for (size_t i = 0; i < 50 * 100; i++)
        link_echo(links[1 + i % 50], 0, &greedy);
    RUN_UNTIL(greedy.count >= 5);

    size_t calls_before = rm.calls;
    ck_assert_int_eq(link_round_trip(links[0]).code, RPC_OK);
    ck_assert_uint_le(rm.calls - calls_before, 10);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("server");
    TCase *tests = case_with_loop(suite);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, plain_port_declines_sasl_ignores_pings_and_takes_the_user);
    tcase_add_test(tests, breach_of_the_protocol_is_fatal_and_named);
    tcase_add_test(tests, plain_call_to_the_tls_port_reaches_no_handler);
    tcase_add_test(tests, unknown_method_fails_and_the_connection_lives);
    tcase_add_test(tests, call_that_is_not_admitted_reaches_no_handler);
    tcase_add_test(tests, call_outlives_its_connection);
    tcase_add_test(tests, closing_sends_the_replies_that_were_made);
    tcase_add_test(tests, port_in_use_is_named);
    tcase_add_test(tests, calls_past_the_limit_wait_unread);
    tcase_add_test(tests, reply_past_the_limit_is_refused_and_the_connection_lives);
    tcase_add_test(tests, caller_that_does_not_read_is_not_served);
    tcase_add_test(tests, half_sent_frames_cannot_fill_the_memory);
    tcase_add_test(tests, strangers_make_way_oldest_first);
    tcase_add_test(tests, slow_holder_of_the_key_does_not_make_way);
    tcase_add_test(tests, unfinished_handshake_is_closed);
    tcase_add_loop_test(tests, tokens_are_bounded_and_leave_room_for_the_key, 0, 2);
    tcase_add_test(tests, ping_does_not_queue_behind_greedy_callers);
    return suite;
}
