#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/rpc/alarm.h"
#include "rm/rpc/channel.h"
#include "rm/rpc/dialer.h"
#include "rm/rpc/frame.h"
#include "rm/rpc/link_send.h"
#include "rm/rpc/tls.h"

enum {
    QUICK_RETRIES = 2, /* a dying process can still accept one connection */
    FIRST_BACKOFF_MS = 10,
    MAX_BACKOFF_MS = 1000,
    MAX_REQUEST_BYTES = MAX_FRAME_BYTES - 256, /* less the headers */
};

struct link_call {
    UT_hash_handle hh;
    int32_t id;
    struct link_request request; /* without its body */
    struct buffer body;          /* while it waits for a connection */
    uint64_t due_ms;
    uint64_t attempt; /* the link's, when the call was made */
    bool sent;
    bool too_large;
    rpc_done_fn *done;
    void *arg;
};

struct rpc_link {
    uv_timer_t alarm;
    const struct address *address;
    struct credential credential;
    rpc_link_fn *on_change;
    void *arg;

    struct dialer *dialer;
    struct channel *channel; /* NULL while dialing */
    bool connected;          /* the channel's handshake is done */
    bool closed;
    uint64_t attempt;   /* counts failed attempts and broken connections */
    unsigned failures;  /* of those, since a connection last worked */
    uint64_t dialed_ms; /* when the channel was opened */
    uint64_t heard_ms;

    struct link_call *calls; /* by id, in the order made */
    uint32_t next_id;
};

/* ---- Ending calls --------------------------------------------------------------------------- */

void link_forget(struct rpc_link *link, struct link_call *call)
{
    HASH_DEL(link->calls, call);
    buffer_clear(&call->body);
    free(call);
}

static void end_call(struct rpc_link *link, struct link_call *call, struct rpc_result result)
{
    rpc_done_fn *done = call->done;
    void *arg = call->arg;
    result.sent = call->sent;
    link_forget(link, call);
    done(arg, &result);
}

static void fail_call(struct rpc_link *link, struct link_call *call, enum rpc_code code,
                      const char *message)
{
    end_call(link, call, (struct rpc_result){.code = code, .message = message});
}

/* ---- Losing the connection ------------------------------------------------------------------ */

static uint64_t backoff_ms(unsigned failures)
{
    if (failures < QUICK_RETRIES)
        return 0;
    uint64_t ms = MIN(FIRST_BACKOFF_MS << MIN(failures - QUICK_RETRIES, 16), MAX_BACKOFF_MS);
    /* The clock's low digits are random enough to spread a herd of agents. */
    return ms - uv_hrtime() / 16 % (ms / 2);
}

static void close_channel(struct rpc_link *link)
{
    if (link->channel)
        channel_close(link->channel);
    link->channel = NULL;
    link->connected = false;
}

static void describe(const struct rpc_link *link, enum rpc_code code, const char *cause,
                     struct error *error)
{
    const char *address = link->address->text;
    if (code != RPC_WRONG_KEY)
        error_set(error, "%s %s: %s",
                  link->connected ? "lost the connection to" : "cannot connect to", address, cause);
    else if (link->credential.token_id[0])
        error_set(error,
                  "wrong token: %s does not accept MINIRM_TOKEN; it is mistyped, or was made with "
                  "another cluster key",
                  address);
    else
        error_set(error,
                  "wrong key: %s has another cluster key; cluster.key-file must be a copy of the "
                  "RM's own",
                  address);
}

/* Calls that the callbacks make wait for the next attempt. */
static void drop(struct rpc_link *link, enum rpc_code code, const char *cause)
{
    struct error error;
    describe(link, code, cause, &error);
    if (link->connected && uv_now(link->alarm.loop) - link->dialed_ms >= MAX_BACKOFF_MS)
        link->failures = 0;
    close_channel(link);
    dialer_dial(link->dialer, backoff_ms(link->failures++));
    uint64_t attempt = link->attempt++;

    if (link->on_change)
        link->on_change(link->arg, code, error.message);
    while (link->calls && link->calls->attempt == attempt)
        fail_call(link, link->calls, code, error.message);
}

/* ---- Receiving ------------------------------------------------------------------------------ */

static void deliver(struct rpc_link *link, const Ipc__ResponseHeader *header, struct slice body)
{
    struct link_call *call;
    int32_t id = (int32_t)header->call_id;
    HASH_FIND(hh, link->calls, &id, sizeof id, call);
    link->failures = 0;
    link->heard_ms = uv_now(link->alarm.loop);
    if (!call)
        return;

    struct rpc_result result = {.code = RPC_FAILED, .epoch = header->epoch};
    const ProtobufCMessageDescriptor *type = call->request.method->reply;
    void *reply = NULL;
    if (header->status != IPC__RESPONSE_HEADER__STATUS__SUCCESS) {
        if (header->code > RPC_OK && header->code < RPC_FAILED)
            result.code = header->code;
        result.message = header->message ? header->message : "the RM gave no reason";
    } else if ((reply = protobuf_c_message_unpack(type, NULL, body.size, body.data))) {
        result.code = RPC_OK;
        result.reply = reply;
    } else {
        result.message = "the RM's reply cannot be decoded; is it another version of minirm?";
    }
    end_call(link, call, result);
    message_free(reply);
}

/* Returns false if there is no whole frame. */
static bool take_frame(struct rpc_link *link)
{
    struct buffer *input = channel_input(link->channel);
    struct slice frame, body = {0};
    enum frame_status status = frame_find(buffer_bytes(input), MAX_REPLY_BYTES, &frame);
    if (status == FRAME_PARTIAL)
        return false;
    Ipc__ResponseHeader *header = status == FRAME_WHOLE ? frame_parse_response(frame, &body) : NULL;
    if (!header) {
        drop(link, RPC_BROKEN, "it sent a malformed frame");
        return false;
    }
    if (header->status == IPC__RESPONSE_HEADER__STATUS__FATAL)
        drop(link, RPC_BROKEN, header->message ? header->message : "it gave no reason");
    else
        deliver(link, header, body);
    message_free(header);
    buffer_consume(input, FRAME_LENGTH_BYTES + frame.size);
    return true;
}

static void write_call(struct rpc_link *link, struct link_call *call, struct slice body)
{
    if (call->too_large)
        return;
    frame_write_call(channel_output(link->channel), call->id, call->request.resend,
                     call->request.method, body);
    call->sent = true;
}

/* The handshake's last message, the opening and the waiting calls all leave in one write. */
static void become_connected(struct rpc_link *link)
{
    link->connected = true;
    frame_write_opening(channel_output(link->channel));
    for (struct link_call *call = link->calls; call; call = call->hh.next) {
        write_call(link, call, buffer_bytes(&call->body));
        buffer_clear(&call->body);
    }
    if (link->on_change)
        link->on_change(link->arg, RPC_OK, NULL);
}

static void on_readable(void *arg)
{
    struct rpc_link *link = arg;
    const char *cause;
    enum rpc_code code = channel_read(link->channel, &cause);
    if (!link->connected && channel_is_established(link->channel))
        become_connected(link);
    while (link->connected && take_frame(link))
        continue;
    if (link->channel && code != RPC_OK)
        drop(link, code, cause);
}

/* ---- Deadlines ------------------------------------------------------------------------------ */

static uint64_t call_due_ms(const struct rpc_link *link, const struct link_call *call)
{
    if (!call->request.proves_life)
        return call->due_ms;
    return MAX(call->due_ms, link->heard_ms + call->request.deadline_ms);
}

static struct link_call *most_urgent_call(const struct rpc_link *link)
{
    struct link_call *first = link->calls;
    for (struct link_call *call = first; call; call = call->hh.next)
        if (call_due_ms(link, call) < call_due_ms(link, first))
            first = call;
    return first;
}

static uint64_t handshake_due_ms(const struct rpc_link *link)
{
    return link->channel && !link->connected ? link->dialed_ms + MAX_HANDSHAKE_MS : NEVER;
}

static void expire_call(struct rpc_link *link, struct link_call *call)
{
    struct error error;
    if (call->too_large) {
        error_set(&error, "the request is past the limit of %d bytes in a frame; send less at once",
                  MAX_FRAME_BYTES);
        fail_call(link, call, RPC_INVALID, error.message);
        return;
    }
    bool silent = call->sent;
    error_set(&error, "no answer from %s within %" PRIu64 " ms", link->address->text,
              call->request.deadline_ms);
    fail_call(link, call, RPC_TIMEOUT, error.message);
    if (silent && link->connected)
        drop(link, RPC_BROKEN, "it stopped answering");
}

static void on_alarm(uv_timer_t *alarm)
{
    struct rpc_link *link = alarm->data;
    /* If it was this process that stalled, the answer may be waiting. */
    if (link->channel)
        on_readable(link);

    uint64_t now_ms = uv_now(alarm->loop);
    struct link_call *call = most_urgent_call(link);
    if (call && call_due_ms(link, call) <= now_ms)
        expire_call(link, call);
    else if (handshake_due_ms(link) <= now_ms)
        drop(link, RPC_BROKEN, "it accepts connections, but does not answer");

    call = most_urgent_call(link);
    alarm_by(alarm, on_alarm, MIN(call ? call_due_ms(link, call) : NEVER, handshake_due_ms(link)));
}

/* ---- The interface -------------------------------------------------------------------------- */

static void on_dialed(void *arg, enum rpc_code code, int fd, const char *cause)
{
    static const struct channel_events events = {.on_readable = on_readable};
    struct rpc_link *link = arg;
    if (code != RPC_OK) {
        drop(link, code, cause);
        return;
    }
    uv_loop_t *loop = link->alarm.loop;
    link->channel = channel_open(loop, fd, tls_new_client(&link->credential), &events, link);
    link->dialed_ms = deadline_after(loop, 0);
    alarm_by(&link->alarm, on_alarm, handshake_due_ms(link));
}

struct rpc_link *rpc_link_open(uv_loop_t *loop, const struct address *address,
                               const struct credential *credential, rpc_link_fn *on_change,
                               void *arg)
{
    struct rpc_link *link = xmalloc(sizeof *link);
    *link = (struct rpc_link){
        .address = address,
        .credential = *credential,
        .on_change = on_change,
        .arg = arg,
        .dialer = dialer_open(loop, address, on_dialed, link),
        .failures = QUICK_RETRIES,
    };
    uv_timer_init(loop, &link->alarm);
    link->alarm.data = link;
    dialer_dial(link->dialer, 0);
    return link;
}

static void on_closed(uv_handle_t *alarm)
{
    free(alarm->data);
}

void rpc_link_close(struct rpc_link *link)
{
    if (link->closed)
        return;
    link->closed = true;
    close_channel(link);
    dialer_close(link->dialer);
    uv_close((uv_handle_t *)&link->alarm, on_closed);
    while (link->calls)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed call has left the table */
        fail_call(link, link->calls, RPC_CANCELLED, "the call was cancelled");
}

void rpc_link_hurry(struct rpc_link *link)
{
    dialer_hurry(link->dialer);
}

struct link_call *link_send(struct rpc_link *link, const struct link_request *request,
                            rpc_done_fn *done, void *arg)
{
    bool too_large = request->body.size > MAX_REQUEST_BYTES;
    struct link_call *call = xmalloc(sizeof *call);
    *call = (struct link_call){
        .id = (int32_t)(link->next_id++ & INT32_MAX),
        .request = *request,
        .due_ms = too_large ? 0 : deadline_after(link->alarm.loop, request->deadline_ms),
        .attempt = link->attempt,
        .too_large = too_large,
        .done = done,
        .arg = arg,
    };
    call->request.body = (struct slice){0};
    HASH_ADD(hh, link->calls, id, sizeof call->id, call);
    if (link->connected)
        write_call(link, call, request->body);
    else
        buffer_append(&call->body, request->body.data, request->body.size);
    alarm_by(&link->alarm, on_alarm, call->due_ms);
    return call;
}

void rpc_link_call(struct rpc_link *link, const struct rpc_method *method, const void *request,
                   uint64_t deadline_ms, rpc_done_fn *done, void *arg)
{
    struct buffer body = {0};
    message_pack(&body, request);
    struct link_request packed = {
        .method = method, .body = buffer_bytes(&body), .deadline_ms = deadline_ms};
    link_send(link, &packed, done, arg);
    buffer_clear(&body);
}
