#include "rm/rpc/client.h"

#include <bsd/sys/queue.h>
#include <stdlib.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/base/units.h"
#include "rm/rpc/alarm.h"
#include "rm/rpc/finder.h"
#include "rm/rpc/frame.h"
#include "rm/rpc/link_send.h"
#include "rm/rpc/methods.h"

enum {
    WINDOW = MAX_CALLS_IN_FLIGHT - 1, /* so that the RM always reads the next WatchActive */
    BUSY_PAUSE_MS = 20,
    REJECTION_GRACE_MS = 500, /* for a slower RM to accept a key that another has rejected */
};

struct call {
    TAILQ_ENTRY(call) entry;
    struct rpc_client *client;
    const struct rpc_method *method;
    struct buffer body;
    struct rpc_call_options options;
    uint64_t due_ms;
    uint64_t serial;             /* of the lead when the call was made */
    struct link_call *in_flight; /* on the lead's link */
    bool sent;
    char *busy_message;
    rpc_done_fn *done;
    void *arg;
};

struct rpc_client {
    uv_timer_t alarm;
    struct rpc_client_options options;
    struct finder *finder;
    struct lead lead;
    Rm__Floor floor;
    bool closed;

    TAILQ_HEAD(call_list, call) calls; /* in the order made */
    struct call *next_unsent;          /* every call before it is in flight */
    size_t in_flight;
    uint64_t paused_until_ms; /* the lead was busy */
    uint64_t rejected_ms;     /* since when the credential has been; else NEVER */
};

static void on_alarm(uv_timer_t *alarm);
static void on_news(void *arg);

/* ---- The floor ------------------------------------------------------------------------------ */

/* Packed messages merge when they are joined, so the field can simply follow the rest. */
static void add_floor(struct call *call, Rm__Floor *floor)
{
    if (call->method == &rpc_submit) {
        Rm__SubmitRequest request = RM__SUBMIT_REQUEST__INIT;
        request.floor = floor;
        message_pack(&call->body, &request);
    } else if (call->method == &rpc_rerun) {
        Rm__RerunRequest request = RM__RERUN_REQUEST__INIT;
        request.floor = floor;
        message_pack(&call->body, &request);
    }
}

static void raise_floor(Rm__Floor *floor, uint64_t job_id)
{
    floor->last_job_id = MAX(floor->last_job_id, job_id);
}

static void floor_from_reply(Rm__Floor *floor, const struct rpc_method *method, const void *reply)
{
    if (method == &rpc_submit) {
        const Rm__SubmitReply *submitted = reply;
        for (size_t i = 0; i < submitted->n_jobs; i++)
            raise_floor(floor, submitted->jobs[i]->id);
    } else if (method == &rpc_rerun) {
        raise_floor(floor, ((const Rm__Accepted *)reply)->id);
    }
}

static void floor_from_hint(Rm__Floor *floor, const Rm__ActiveHint *hint)
{
    if (floor->store_id != hint->store_id)
        floor->last_job_id = 0;
    floor->store_id = hint->store_id;
    raise_floor(floor, hint->last_job_id);
}

/* ---- Ending calls --------------------------------------------------------------------------- */

static void recall(struct call *call)
{
    if (call->in_flight) {
        link_forget(call->client->lead.link, call->in_flight);
        call->in_flight = NULL;
        call->client->in_flight--;
    }
}

static void end_call(struct call *call, struct rpc_result result)
{
    struct rpc_client *client = call->client;
    recall(call);
    if (client->next_unsent == call)
        client->next_unsent = TAILQ_NEXT(call, entry);
    TAILQ_REMOVE(&client->calls, call, entry);
    buffer_clear(&call->body);
    result.sent = call->sent;
    call->done(call->arg, &result);
    free(call->busy_message);
    free(call);
}

static void fail_call(struct call *call, enum rpc_code code, const char *message)
{
    end_call(call, (struct rpc_result){.code = code, .message = message});
}

static void lose_patience(struct call *call)
{
    struct error error;
    if (call->busy_message && call->client->lead.link)
        error_set(&error, "the active RM is busy: %s", call->busy_message);
    else
        finder_describe(call->client->finder, &error);
    if (call->options.once && !call->serial)
        error_wrap(&error, "no active RM");
    else
        error_wrap(&error, "no active RM answered within %s",
                   format_duration(call->options.patience_ms).text);
    fail_call(call, RPC_NO_ACTIVE, error.message);
}

/* ---- Sending -------------------------------------------------------------------------------- */

static void on_answer(void *arg, const struct rpc_result *result);

static void send_call(struct call *call)
{
    struct rpc_client *client = call->client;
    if (!call->sent)
        add_floor(call, &client->floor);
    struct link_request request = {
        .method = call->method,
        .body = buffer_bytes(&call->body),
        .deadline_ms = NEVER, /* the link's watch finds a silent connection */
        .resend = call->sent,
    };
    call->in_flight = link_send(client->lead.link, &request, on_answer, call);
    call->sent = true;
    client->in_flight++;
}

static void send_calls(struct rpc_client *client)
{
    if (!client->lead.link || uv_now(client->alarm.loop) < client->paused_until_ms)
        return;
    while (client->next_unsent && client->in_flight < WINDOW) {
        struct call *call = client->next_unsent;
        client->next_unsent = TAILQ_NEXT(call, entry);
        if (!call->in_flight && (!call->options.once || call->serial == client->lead.serial))
            send_call(call);
    }
}

static void pause_for_busy(struct call *call, const char *message)
{
    struct rpc_client *client = call->client;
    free(call->busy_message);
    call->busy_message = xstrdup(message);
    client->next_unsent = TAILQ_FIRST(&client->calls);
    client->paused_until_ms = deadline_after(client->alarm.loop, BUSY_PAUSE_MS);
    alarm_by(&client->alarm, on_alarm, client->paused_until_ms);
}

static void on_answer(void *arg, const struct rpc_result *result)
{
    struct call *call = arg;
    struct rpc_client *client = call->client;
    call->in_flight = NULL;
    client->in_flight--;

    if (result->code == RPC_STANDBY) {
        finder_doubt(client->finder);
        on_news(client);
    } else if (result->code == RPC_BUSY && !call->options.once) {
        pause_for_busy(call, result->message);
    } else {
        if (result->code == RPC_OK)
            floor_from_reply(&client->floor, call->method, result->reply);
        call->sent = result->sent; /* false if it is too large for a frame */
        end_call(call, *result);
        send_calls(client);
    }
}

/* ---- Following the lead --------------------------------------------------------------------- */

static struct call *find_bound_call(struct rpc_client *client, uint64_t serial)
{
    struct call *call;
    TAILQ_FOREACH(call, &client->calls, entry)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed call has left the list */
        if (call->options.once && call->serial == serial)
            break;
    return call;
}

/* No answer of the old lead's is heard after this, so none can follow one of its successor's. */
static void leave_lead(struct rpc_client *client)
{
    struct call *call;
    TAILQ_FOREACH(call, &client->calls, entry)
        recall(call);
    uint64_t serial = client->lead.serial;
    client->lead = (struct lead){0};
    client->next_unsent = TAILQ_FIRST(&client->calls);
    client->paused_until_ms = 0;
    while (serial && (call = find_bound_call(client, serial)))
        fail_call(call, RPC_STANDBY, "the RM is no longer the active, or no longer in reach");
}

/* When calls fail for the credential's sake; NEVER if that is not in sight. */
static uint64_t rejection_due_ms(const struct rpc_client *client)
{
    if (client->rejected_ms == NEVER)
        return NEVER;
    bool some_unheard = finder_rejection(client->finder).some_unheard;
    return client->rejected_ms + (some_unheard ? REJECTION_GRACE_MS : 0);
}

static void note_rejection(struct rpc_client *client)
{
    if (finder_rejection(client->finder).code == RPC_OK)
        client->rejected_ms = NEVER;
    else
        client->rejected_ms = MIN(client->rejected_ms, uv_now(client->alarm.loop));
    alarm_by(&client->alarm, on_alarm, rejection_due_ms(client));
}

static void on_news(void *arg)
{
    struct rpc_client *client = arg;
    struct lead lead = finder_lead(client->finder);
    bool changed = lead.serial != client->lead.serial;
    note_rejection(client);
    if (changed)
        leave_lead(client);
    if (client->closed)
        return;
    client->lead = lead;
    if (lead.hint)
        floor_from_hint(&client->floor, lead.hint);
    send_calls(client);
    if (changed && client->options.on_active)
        client->options.on_active(client->options.arg, lead.hint);
}

/* ---- Deadlines ------------------------------------------------------------------------------ */

/* Only a call's own end removes it from the list, so `next` outlasts the callback unless that
 * closes the client. Calls that the callbacks make are left for the next alarm. */
static void on_alarm(uv_timer_t *alarm)
{
    struct rpc_client *client = alarm->data;
    uint64_t now_ms = uv_now(alarm->loop), rejection_ms = rejection_due_ms(client);
    struct rejection rejection = finder_rejection(client->finder);
    struct call *next = TAILQ_FIRST(&client->calls), *last = TAILQ_LAST(&client->calls, call_list);
    while (next && !client->closed) {
        struct call *call = next;
        next = call == last ? NULL : TAILQ_NEXT(call, entry);
        if (rejection_ms <= now_ms)
            fail_call(call, rejection.code, rejection.message);
        else if (call->due_ms <= now_ms)
            lose_patience(call);
        else
            alarm_by(alarm, on_alarm, MIN(call->due_ms, rejection_ms));
    }
    if (now_ms < client->paused_until_ms)
        alarm_by(alarm, on_alarm, client->paused_until_ms);
    send_calls(client);
}

/* A call that is bound to fail does so a millisecond on, not at once: a caller that answers each
 * failure with a new call must not keep the loop from hearing of the next active. */
static uint64_t call_due_ms(const struct rpc_client *client, struct rpc_call_options options)
{
    if (options.once && !client->lead.link)
        return deadline_after(client->alarm.loop, 1);
    if (options.patience_ms == 0)
        return NEVER;
    return deadline_after(client->alarm.loop, options.patience_ms + options.hold_ms);
}

/* ---- The interface -------------------------------------------------------------------------- */

void rpc_client_call(struct rpc_client *client, const struct rpc_method *method,
                     const void *request, struct rpc_call_options options, rpc_done_fn *done,
                     void *arg)
{
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){
        .client = client,
        .method = method,
        .options = options,
        .due_ms = call_due_ms(client, options),
        .serial = client->lead.serial,
        .done = done,
        .arg = arg,
    };
    message_pack(&call->body, request);
    TAILQ_INSERT_TAIL(&client->calls, call, entry);
    if (!client->next_unsent)
        client->next_unsent = call;
    uint64_t rejection_ms = MAX(rejection_due_ms(client), uv_now(client->alarm.loop) + 1);
    alarm_by(&client->alarm, on_alarm, MIN(call->due_ms, rejection_ms));
    send_calls(client);
}

const Rm__ActiveHint *rpc_client_active(const struct rpc_client *client)
{
    return client->lead.hint;
}

struct rpc_client *rpc_client_open(uv_loop_t *loop, const struct rpc_client_options *options)
{
    struct rpc_client *client = xmalloc(sizeof *client);
    *client =
        (struct rpc_client){.options = *options, .floor = RM__FLOOR__INIT, .rejected_ms = NEVER};
    TAILQ_INIT(&client->calls);
    uv_timer_init(loop, &client->alarm);
    client->alarm.data = client;
    client->finder = finder_open(loop, &client->options, on_news, client);
    return client;
}

static void on_closed(uv_handle_t *alarm)
{
    free(alarm->data);
}

void rpc_client_close(struct rpc_client *client)
{
    if (client->closed)
        return;
    client->closed = true;
    struct call *call;
    TAILQ_FOREACH(call, &client->calls, entry)
        recall(call);
    client->lead = (struct lead){0};
    finder_close(client->finder);
    uv_close((uv_handle_t *)&client->alarm, on_closed);
    while ((call = TAILQ_FIRST(&client->calls)))
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed call has left the list */
        fail_call(call, RPC_CANCELLED, "the call was cancelled");
}
