#include "rm/node/session.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/node/clock.h"
#include "rm/rpc/methods.h"

enum {
    /* Polls prove the link to the active. Those to standbys are only for hearing of a failover. */
    WATCH_HOLD_MS = 60 * 1000,
    PATIENCE_MS = 10 * 1000,
    FIRST_RETRY_MS = 10,
    LAST_RETRY_MS = 1000,
};

struct call {
    struct session *session;
    uint64_t generation;
    uint64_t sent_ms;
    session_reply_fn *on_reply;
    void *arg;
};

static void begin(struct session *session);

static void on_retry(uv_timer_t *timer)
{
    begin(timer->data);
}

static void end(struct session *session)
{
    session->generation++;
    uv_timer_stop(&session->retry_timer);
    if (session->open) {
        session->open = false;
        session->hooks.on_close(session->hooks.arg);
    }
}

/* Logs the trouble, unless it is the same as last time. */
static void retry(struct session *session, const struct error *trouble)
{
    if (strcmp(trouble->message, session->logged.message) != 0)
        log_warning("%s; tasks go on, and the agent keeps trying", trouble->message);
    session->logged = *trouble;
    end(session);
    uv_timer_start(&session->retry_timer, on_retry, session->retry_ms, 0);
    session->retry_ms = MIN(2 * session->retry_ms, LAST_RETRY_MS);
}

static void on_failure(struct session *session, const struct rpc_result *result)
{
    /* An agent that has served stays: it holds results, and the operator is no longer watching. */
    if (!session->was_open && result->code == RPC_CONFLICT) {
        session->hooks.on_refused(session->hooks.arg, result->message);
        return;
    }
    struct error trouble;
    error_set(&trouble, "%s", result->message);
    retry(session, &trouble);
}

static void on_result(void *arg, const struct rpc_result *result)
{
    struct call call = *(struct call *)arg;
    free(arg);
    struct session *session = call.session;
    if (call.generation != session->generation)
        return;
    if (result->code != RPC_OK) {
        on_failure(session, result);
        return;
    }
    if (session->open)
        session->retry_ms = FIRST_RETRY_MS;
    call.on_reply(call.arg, result->reply, call.sent_ms);
}

void session_call(struct session *session, const struct rpc_method *method, const void *request,
                  session_reply_fn *on_reply, void *arg)
{
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){session, session->generation, boot_clock_ms(), on_reply, arg};
    struct rpc_call_options options = {
        .patience_ms = PATIENCE_MS,
        .hold_ms = method == &rpc_poll ? session->hold_ms : 0,
        .once = true,
    };
    rpc_client_call(session->client, method, request, options, on_result, call);
}

static bool obey(struct session *session, const char *rm_id, uint64_t epoch)
{
    struct error error;
    if (ledger_obey(session->tasks->ledger, session->store_id, epoch, &error))
        return true;
    error_wrap(&error, "taking no orders from %s", rm_id);
    retry(session, &error);
    return false;
}

static void on_registered(void *arg, const void *message, uint64_t sent_ms)
{
    struct session *session = arg;
    const Rm__RegisterReply *reply = message;
    const Rm__ActiveHint *active = rpc_client_active(session->client);
    if (!obey(session, active->rm_id, reply->epoch))
        return;
    log_info("registered with %s in epoch %" PRIu64 ", holding %u tasks", active->rm_id,
             reply->epoch, HASH_COUNT(session->tasks->by_key));
    session->open = session->was_open = true;
    session->id = reply->session;
    session->lost_after_ms = reply->lost_after_ms;
    session->hold_ms = reply->hold_ms;
    session->logged.message[0] = '\0';
    session->hooks.on_open(session->hooks.arg, sent_ms);
}

static void send_register(struct session *session)
{
    const struct tasks *tasks = session->tasks;
    Rm__RegisterRequest request = RM__REGISTER_REQUEST__INIT;
    session->hooks.describe(session->hooks.arg, &request);
    request.incarnation = tasks->ledger->incarnation;
    request.store_id = session->store_id;
    Rm__TaskId *ids = xcalloc(HASH_COUNT(tasks->by_key), sizeof *ids);
    request.held = xcalloc(HASH_COUNT(tasks->by_key), sizeof *request.held);
    for (const struct task *task = tasks->by_key; task; task = task->hh.next) {
        if (task->record.key.store_id != session->store_id)
            continue;
        ids[request.n_held] = task_id_of(task);
        request.held[request.n_held] = &ids[request.n_held];
        request.n_held++;
    }
    session_call(session, &rpc_register, &request, on_registered, session);
    free(request.held);
    free(ids);
}

static void begin(struct session *session)
{
    const Rm__ActiveHint *active = rpc_client_active(session->client);
    session->store_id = active->store_id;
    if (obey(session, active->rm_id, active->epoch))
        send_register(session);
}

static void on_active(void *arg, const Rm__ActiveHint *active)
{
    struct session *session = arg;
    end(session);
    session->retry_ms = FIRST_RETRY_MS;
    if (active)
        begin(session);
}

static void on_trouble(void *arg, const char *rm_id, enum rpc_code code, const char *message)
{
    (void)arg, (void)code;
    log_warning("no link to %s: %s", rm_id, message);
}

static void on_key_tried(void *arg, const struct rpc_result *result)
{
    struct session *session = arg;
    if (result->code == RPC_WRONG_KEY)
        session->hooks.on_refused(session->hooks.arg, result->message);
}

/* Only a call tells that no RM accepts the key. Any call will do. */
static void try_key(struct session *session)
{
    Rm__Empty request = RM__EMPTY__INIT;
    rpc_client_call(session->client, &rpc_summary, &request, (struct rpc_call_options){0},
                    on_key_tried, session);
}

void session_start(struct session *session, uv_loop_t *loop, const struct config *config,
                   struct credential credential, struct tasks *tasks, struct session_hooks hooks)
{
    *session = (struct session){.hooks = hooks, .tasks = tasks, .retry_ms = FIRST_RETRY_MS};
    uv_timer_init(loop, &session->retry_timer);
    session->retry_timer.data = session;
    struct rpc_client_options options = {
        .config = config,
        .credential = credential,
        .watch_hold_ms = WATCH_HOLD_MS,
        .on_active = on_active,
        .on_trouble = on_trouble,
        .arg = session,
    };
    session->client = rpc_client_open(loop, &options);
    try_key(session);
}

void session_stop(struct session *session)
{
    end(session);
    rpc_client_close(session->client);
    uv_close((uv_handle_t *)&session->retry_timer, NULL);
}
