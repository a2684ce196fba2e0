#include "tests/unit/rpc/fixture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uv_loop_t loop;
const struct secret cluster_key = {{1, 2, 3}};
const struct secret other_key = {{3, 2, 1}};
struct credential key_holder;
const struct rpc_method echo_method = {"minirm.Admin", "echo", &rm__accepted__descriptor,
                                       &rm__accepted__descriptor};

/* ---- The loop ------------------------------------------------------------------------------- */

/* UV_RUN_ONCE may run a timer and then block, before RUN_UNTIL can look again. */
static uv_timer_t ticker;

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
}

static void set_up(void)
{
    uv_loop_init(&loop);
    uv_timer_init(&loop, &ticker);
    uv_timer_start(&ticker, on_tick, 2, 2);
    key_holder = key_credential(&cluster_key, "");
}

static void tear_down(void)
{
    uv_close((uv_handle_t *)&ticker, NULL);
    uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

TCase *case_with_loop(Suite *suite)
{
    TCase *tests = tcase_create("loopback");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    suite_add_tcase(suite, tests);
    return tests;
}

void run_for(uint64_t ms)
{
    uv_update_time(&loop);
    uint64_t end_ms = uv_now(&loop) + ms;
    RUN_UNTIL(uv_now(&loop) >= end_ms);
}

/* ---- Ports ---------------------------------------------------------------------------------- */

void port_reserve(struct port *port)
{
    struct sockaddr_in name;
    uv_ip4_addr("127.0.0.1", 0, &name);
    port->fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(port->fd, (struct sockaddr *)&name, sizeof name), 0);
    setsockopt(port->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    getsockname(port->fd, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    port->address = (struct address){port->text, "127.0.0.1", ntohs(name.sin_port)};
    snprintf(port->text, sizeof port->text, "127.0.0.1:%u", port->address.port);
}

int port_connect(const struct port *port)
{
    struct sockaddr_in name;
    uv_ip4_addr("127.0.0.1", port->address.port, &name);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&name, sizeof name), 0);
    return fd;
}

void read_to_end(int fd, struct buffer *received)
{
    for (;;) {
        uint8_t data[4096];
        ssize_t count = recv(fd, data, sizeof data, MSG_DONTWAIT);
        if (count > 0)
            buffer_append(received, data, (size_t)count);
        else if (count < 0 && errno == EAGAIN)
            uv_run(&loop, UV_RUN_ONCE);
        else
            return;
    }
}

/* ---- The stand-in RM ------------------------------------------------------------------------ */

static void answer(struct fake_rm *rm, struct rpc_call *call, const void *reply)
{
    rm->calls++;
    rm->resends += rpc_call_is_resend(call);
    const char *token_id = rpc_call_token_id(call);
    snprintf(rm->token_id, sizeof rm->token_id, "%s", token_id ? token_id : "plain");
    snprintf(rm->user, sizeof rm->user, "%s", rpc_call_user(call));
    rpc_call_set_owner(call, rm);

    if (rm->mood == ANSWERS) {
        rpc_reply(call, reply);
    } else if (rm->mood == STANDS_BY || rm->mood == IS_BUSY) {
        rpc_fail(call, rm->mood == IS_BUSY ? RPC_BUSY : RPC_STANDBY, "not now");
    } else {
        rpc_set_reply(call, reply);
        rm->held[rm->held_count++] = call;
    }
}

static void on_echo(void *arg, struct rpc_call *call, const void *request)
{
    struct fake_rm *rm = arg;
    Rm__Accepted reply = RM__ACCEPTED__INIT;
    rm->seen[rm->calls % MAX_HELD] = reply.id = ((const Rm__Accepted *)request)->id;
    answer(rm, call, &reply);
}

static void on_submit(void *arg, struct rpc_call *call, const void *request)
{
    struct fake_rm *rm = arg;
    rm->floor = *((const Rm__SubmitRequest *)request)->floor;
    Rm__Accepted job = RM__ACCEPTED__INIT, *jobs[] = {&job};
    job.id = ++rm->hint.last_job_id;
    Rm__SubmitReply reply = RM__SUBMIT_REPLY__INIT;
    reply.jobs = jobs;
    reply.n_jobs = 1;
    answer(rm, call, &reply);
}

static void on_output(void *arg, struct rpc_call *call, const void *request)
{
    Rm__OutputReply reply = RM__OUTPUT_REPLY__INIT;
    reply.stdout_data.len = ((const Rm__OutputRequest *)request)->stdout_offset;
    reply.stdout_data.data = xmalloc(reply.stdout_data.len);
    for (size_t i = 0; i < reply.stdout_data.len; i++)
        reply.stdout_data.data[i] = (uint8_t)(i % 251);
    answer(arg, call, &reply);
    free(reply.stdout_data.data);
}

static void end_watch(struct fake_rm *rm)
{
    if (rm->watch)
        rpc_reply(rm->watch, &rm->hint);
    rm->watch = NULL;
}

static void on_watch(void *arg, struct rpc_call *call, const void *message)
{
    struct fake_rm *rm = arg;
    const Rm__WatchActiveRequest *known = message;
    end_watch(rm);
    rm->watch = call;
    rm->watches++;
    if (rm->mood != FROZEN &&
        (!known->known || known->active != rm->hint.active || known->epoch != rm->hint.epoch))
        end_watch(rm);
}

static void on_disconnect(void *arg, void *owner)
{
    ck_assert_ptr_eq(arg, owner);
    ((struct fake_rm *)owner)->disconnects++;
}

void rm_init(struct fake_rm *rm)
{
    *rm = (struct fake_rm){.hint = RM__ACTIVE_HINT__INIT};
    rm->hint.store_id = 1;
    port_reserve(&rm->port);
}

void rm_start(struct fake_rm *rm, const struct secret *key)
{
    static const struct rpc_route routes[] = {
        {&echo_method, on_echo, 0},
        {&rpc_submit, on_submit, 0},
        {&rpc_output, on_output, 0},
        {&rpc_watch_active, on_watch, 0},
    };
    rm->options = (struct rpc_server_options){
        .address = &rm->port.address, .key = key, .on_disconnect = on_disconnect, .arg = rm};
    struct error error;
    rm->server = rpc_server_open(&loop, &rm->options, &error);
    ck_assert_msg(rm->server, "%s", error.message);
    rpc_server_route(rm->server, routes, COUNT_OF(routes), rm);
}

void rm_stop(struct fake_rm *rm)
{
    if (rm->server)
        rpc_server_close(rm->server);
    rm->server = NULL;
    end_watch(rm);
    rm_release(rm);
}

void rm_announce(struct fake_rm *rm, bool active, uint64_t epoch)
{
    rm->hint.active = active;
    rm->hint.epoch = epoch;
    rpc_server_set_epoch(rm->server, epoch);
    end_watch(rm);
}

void rm_release(struct fake_rm *rm)
{
    for (size_t i = 0; i < rm->held_count; i++)
        rpc_finish(rm->held[i]);
    rm->held_count = 0;
}

/* ---- Calling -------------------------------------------------------------------------------- */

static uint64_t value_of(const ProtobufCMessage *reply)
{
    if (reply->descriptor == echo_method.reply)
        return ((const Rm__Accepted *)reply)->id;
    if (reply->descriptor != rpc_output.reply)
        return 0;
    ProtobufCBinaryData data = ((const Rm__OutputReply *)reply)->stdout_data;
    size_t intact = 0;
    while (intact < data.len && data.data[intact] == intact % 251)
        intact++;
    return intact;
}

void record(void *arg, const struct rpc_result *result)
{
    struct outcome *outcome = arg;
    bool ok = result->code == RPC_OK;
    outcome->count++;
    outcome->succeeded += ok;
    outcome->code = result->code;
    outcome->epoch = result->epoch;
    outcome->sent = result->sent;
    outcome->value = ok ? value_of(result->reply) : 0;
    snprintf(outcome->message, sizeof outcome->message, "%s", ok ? "" : result->message);
}

void link_echo(struct rpc_link *link, uint64_t value, struct outcome *outcome)
{
    Rm__Accepted request = RM__ACCEPTED__INIT;
    request.id = value;
    rpc_link_call(link, &echo_method, &request, LONG_MS, record, outcome);
}

struct outcome link_round_trip(struct rpc_link *link)
{
    struct outcome outcome = {0};
    link_echo(link, 42, &outcome);
    RUN_UNTIL(outcome.count == 1);
    return outcome;
}
