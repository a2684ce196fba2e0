/* rm/rpc/link.h and link_send.h, on a wire. */
#include <sys/param.h>

#include "rm/rpc/alarm.h"
#include "rm/rpc/frame.h"
#include "rm/rpc/link_send.h"
#include "tests/sim/rpc/wire.h"

enum {
    CONNECT_TIMEOUT_MS = 2000,
    QUICK_RETRIES = 2,
    FIRST_BACKOFF_MS = 10,
    MAX_BACKOFF_MS = 1000,
};

TAILQ_HEAD(call_list, rpc_call);

struct rpc_link {
    uv_timer_t dialer, alarm;
    int machine;
    rpc_link_fn *on_change;
    void *arg;
    struct wire *wire; /* NULL while backing off */
    bool connected, closed;
    unsigned failures;
    struct call_list calls;
};

static void leave_wire(struct rpc_link *link)
{
    if (link->wire) {
        link->wire->link = NULL;
        pipe_send(&link->wire->up, port_on_close, link->wire);
    }
    link->wire = NULL;
    link->connected = false;
}

void link_forget(struct rpc_link *link, struct link_call *call)
{
    TAILQ_REMOVE(&link->calls, (struct rpc_call *)call, entry);
    ((struct rpc_call *)call)->ended = true;
}

static void end_call(struct rpc_link *link, struct rpc_call *call, struct rpc_result result)
{
    link_forget(link, (struct link_call *)call);
    result.sent = call->wire;
    call->done(call->arg, &result);
}

static void fail_call(struct rpc_link *link, struct rpc_call *call, enum rpc_code code)
{
    end_call(link, call, (struct rpc_result){.code = code, .message = "the connection failed"});
}

/* ---- Connecting ----------------------------------------------------------------------------- */

static void on_dialer(uv_timer_t *dialer);

/* Calls that the callbacks make wait for the next attempt. */
static void drop(struct rpc_link *link, enum rpc_code code)
{
    if (link->connected)
        trace(current->name, "loses its connection to %s", machine_names[link->machine]);
    leave_wire(link);
    unsigned failures = link->failures++;
    uint64_t backoff_ms =
        failures < QUICK_RETRIES ? 0 : FIRST_BACKOFF_MS << MIN(failures - QUICK_RETRIES, 16);
    uv_timer_start(&link->dialer, on_dialer, MIN(backoff_ms, MAX_BACKOFF_MS), 0);

    struct rpc_call *call;
    TAILQ_FOREACH(call, &link->calls, entry)
        call->due_ms = 0;
    if (link->on_change)
        link->on_change(link->arg, code, "the connection failed");
    while ((call = TAILQ_FIRST(&link->calls)) && call->due_ms == 0)
        fail_call(link, call, code);
}

static void on_dialer(uv_timer_t *dialer)
{
    struct rpc_link *link = dialer->data;
    if (link->wire) {
        drop(link, RPC_BROKEN);
        return;
    }
    link->wire = wire_new(link, link->machine);
    pipe_send(&link->wire->up, port_on_dial, link->wire);
    uv_timer_start(dialer, on_dialer, CONNECT_TIMEOUT_MS, 0);
}

static void write_call(struct rpc_link *link, struct rpc_call *call)
{
    call->wire = link->wire;
    pipe_send(&link->wire->up, port_on_call, call);
}

static void take_accept(void *wire)
{
    struct rpc_link *link = ((struct wire *)wire)->link;
    if (!link)
        return;
    uv_timer_stop(&link->dialer);
    link->connected = true;
    struct rpc_call *call;
    TAILQ_FOREACH(call, &link->calls, entry)
        write_call(link, call);
    if (link->on_change)
        link->on_change(link->arg, RPC_OK, NULL);
}

static void take_refusal(void *arg)
{
    const struct wire *wire = arg;
    if (wire->link)
        drop(wire->link, RPC_REFUSED);
}

static void take_break(void *arg)
{
    const struct wire *wire = arg;
    if (wire->link)
        drop(wire->link, RPC_BROKEN);
}

void link_on_accept(void *arg)
{
    struct wire *wire = arg;
    process_post(wire->caller, take_accept, wire);
}

void link_on_refusal(void *arg)
{
    struct wire *wire = arg;
    process_post(wire->caller, take_refusal, wire);
}

void link_on_break(void *arg)
{
    struct wire *wire = arg;
    process_post(wire->caller, take_break, wire);
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static void take_reply(void *arg)
{
    struct rpc_call *call = arg;
    struct rpc_link *link = call->wire->link;
    if (!link || call->ended)
        return;
    link->failures = 0;
    void *reply = call->code == RPC_OK ? message_unpack(call->method->reply, call->reply) : NULL;
    end_call(link, call,
             (struct rpc_result){call->code, call->message, reply, .epoch = call->epoch});
    message_free(reply);
}

void link_on_reply(void *arg)
{
    struct rpc_call *call = arg;
    process_post(call->wire->caller, take_reply, call);
}

static void on_alarm(uv_timer_t *alarm)
{
    struct rpc_link *link = alarm->data;
    struct rpc_call *call;
    TAILQ_FOREACH(call, &link->calls, entry)
        if (call->due_ms <= uv_now(alarm->loop))
            break;
    if (call) {
        fail_call(link, call, RPC_TIMEOUT);
        if (call->wire && link->connected)
            drop(link, RPC_BROKEN);
    }
    TAILQ_FOREACH(call, &link->calls, entry)
        alarm_by(alarm, on_alarm, call->due_ms);
}

struct link_call *link_send(struct rpc_link *link, const struct link_request *request,
                            rpc_done_fn *done, void *arg)
{
    struct rpc_call *call = NEW(struct rpc_call);
    call->method = request->method;
    call->body =
        (struct slice){world_copy(request->body.data, request->body.size), request->body.size};
    call->resend = request->resend;
    call->done = done;
    call->arg = arg;
    call->due_ms = deadline_after(link->alarm.loop, request->deadline_ms);
    TAILQ_INSERT_TAIL(&link->calls, call, entry);
    if (link->connected)
        write_call(link, call);
    alarm_by(&link->alarm, on_alarm, call->due_ms);
    return (struct link_call *)call;
}

void rpc_link_call(struct rpc_link *link, const struct rpc_method *method, const void *request,
                   uint64_t deadline_ms, rpc_done_fn *done, void *arg)
{
    struct link_request packed = {method, wire_pack(request), .deadline_ms = deadline_ms};
    link_send(link, &packed, done, arg);
}

/* ---- Opening and closing -------------------------------------------------------------------- */

/* An address's port is the number of its machine. */
struct rpc_link *rpc_link_open(uv_loop_t *loop, const struct address *address,
                               const struct credential *credential, rpc_link_fn *on_change,
                               void *arg)
{
    (void)credential;
    struct rpc_link *link = NEW(struct rpc_link);
    link->machine = address->port;
    link->on_change = on_change;
    link->arg = arg;
    link->failures = QUICK_RETRIES;
    TAILQ_INIT(&link->calls);
    uv_timer_init(loop, &link->dialer);
    uv_timer_init(loop, &link->alarm);
    link->dialer.data = link->alarm.data = link;
    uv_timer_start(&link->dialer, on_dialer, 0, 0);
    return link;
}

void rpc_link_hurry(struct rpc_link *link)
{
    if (!link->wire)
        uv_timer_start(&link->dialer, on_dialer, 0, 0);
}

void rpc_link_close(struct rpc_link *link)
{
    if (link->closed)
        return;
    link->closed = true;
    leave_wire(link);
    uv_close((uv_handle_t *)&link->dialer, NULL);
    uv_close((uv_handle_t *)&link->alarm, NULL);
    while (!TAILQ_EMPTY(&link->calls))
        fail_call(link, TAILQ_FIRST(&link->calls), RPC_CANCELLED);
}
