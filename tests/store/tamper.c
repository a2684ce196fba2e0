#include "tests/store/tamper.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"

struct tampering tampering;

static const struct ha_host_ops *real;
static zk_event_fn *on_event; /* a member has one for all its sessions */

static void filter_event(void *arg, const struct zk_event *event)
{
    if (!tampering.deaf || event->kind != ZK_EVENT_WATCH)
        on_event(arg, event);
}

static struct zk_session *open_session(struct ha_host *host,
                                       const struct zk_session_options *options)
{
    struct zk_session_options filtered = *options;
    on_event = options->on_event;
    filtered.on_event = filter_event;
    return real->open(host, &filtered);
}

static bool is_store_write(const struct zk_request *request)
{
    return request->kind == ZK_MULTI && request->op_count > 1 &&
           strstr(request->ops[1].path, "RM_ZK_FENCING_LOCK");
}

static void send_request(struct zk_session *session, const struct zk_request *request,
                         zk_reply_fn *done, void *arg, uint64_t tag)
{
    if (request->kind == ZK_GET && strstr(request->path, "RMAppRoot/") &&
        tampering.stop_at_read > 0 && --tampering.stop_at_read == 0)
        raise(SIGSTOP);
    if (!tampering.no_epoch_check || !is_store_write(request)) {
        real->send(session, request, done, arg, tag);
        return;
    }
    struct zk_op *ops = ha_copy(request->ops, request->op_count * sizeof *ops);
    ops[0].version = ZK_ANY_VERSION;
    struct zk_request unchecked = {ZK_MULTI, .ops = ops, .op_count = request->op_count};
    real->send(session, &unchecked, done, arg, tag);
    free(ops);
}

struct ha_host *tampered_host(struct uv_loop_s *loop)
{
    static struct ha_host_ops ops;
    struct ha_host *host = ha_host_uv(loop);
    real = host->ops;
    ops = *real;
    ops.open = open_session;
    ops.send = send_request;
    host->ops = &ops;
    return host;
}
