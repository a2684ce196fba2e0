#include "rm/web/http.h"

#include <assert.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"
#include "rm/rpc/server.h"

enum {
    SLICE_NS = 1500 * 1000,
    MAX_CONNECTIONS = 512,
    IDLE_SECONDS = 15,
    MAX_UPLOAD_BYTES = 64 * 1024, /* read only so that the refusal can be heard */
    MAX_HEADERS = 8,
    WRITE_BYTES = 32 * 1024,
};

/* The connection is suspended while its transfer is queued or held, so it cannot end then. */
enum stage {
    STAGE_NEW,
    STAGE_READING,
    STAGE_QUEUED,
    STAGE_HELD, /* by the handler */
    STAGE_WRITING,
    STAGE_ABORTED,
};

struct transfer {
    struct exchange exchange;
    struct http *http;
    struct MHD_Connection *connection;
    enum stage stage;
    TAILQ_ENTRY(transfer) link; /* in `queued` or `held` */
    size_t uploaded;
    uint64_t deadline_ns;
    struct {
        const char *name;
        char *value;
    } headers[MAX_HEADERS];
    size_t header_count;
    char *slice;
    size_t slice_size, slice_written;
};

struct http {
    struct MHD_Daemon *daemon;
    http_handler_fn *handler;
    void *arg;
    TAILQ_HEAD(transfer_list, transfer) queued, held;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t idle;
    int open_handles;
};

static struct transfer *transfer_of(const struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct transfer, exchange);
}

/* ---- On the loop ---- */

static void on_idle(uv_idle_t *idle);

static void wake(struct http *http)
{
    uv_idle_start(&http->idle, on_idle);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    wake(poll->data);
}

static void on_timer(uv_timer_t *timer)
{
    wake(timer->data);
}

static void make_slice(struct http *http, struct transfer *transfer)
{
    TAILQ_REMOVE(&http->queued, transfer, link);
    TAILQ_INSERT_TAIL(&http->held, transfer, link);
    transfer->stage = STAGE_HELD;
    transfer->deadline_ns = uv_hrtime() + SLICE_NS;
    free(transfer->slice);
    transfer->slice_written = 0;
    transfer->exchange.more = false;
    transfer->exchange.body = open_memstream(&transfer->slice, &transfer->slice_size);
    if (!transfer->exchange.body)
        abort(); /* out of memory */
    http->handler(http->arg, &transfer->exchange);
}

/* All work is done here, and so once a turn. */
static void on_idle(uv_idle_t *idle)
{
    struct http *http = idle->data;
    uint64_t deadline_ns = uv_hrtime() + SLICE_NS;
    while (!TAILQ_EMPTY(&http->queued) && uv_hrtime() < deadline_ns)
        make_slice(http, TAILQ_FIRST(&http->queued));
    if (TAILQ_EMPTY(&http->queued))
        uv_idle_stop(idle);

    MHD_run(http->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES)
        uv_timer_start(&http->timer, on_timer, timeout_ms, 0);
}

static void enqueue(struct transfer *transfer)
{
    transfer->stage = STAGE_QUEUED;
    TAILQ_INSERT_TAIL(&transfer->http->queued, transfer, link);
    wake(transfer->http);
}

/* ---- For the handler ---- */

const char *http_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(transfer_of(exchange)->connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(const struct exchange *exchange, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(transfer_of(exchange)->connection, MHD_GET_ARGUMENT_KIND, name);
    return value && *value ? value : NULL;
}

void http_add_header(struct exchange *exchange, const char *name, const char *value)
{
    struct transfer *transfer = transfer_of(exchange);
    assert(transfer->header_count < MAX_HEADERS);
    transfer->headers[transfer->header_count].name = name;
    transfer->headers[transfer->header_count++].value = xstrdup(value);
}

static void drop_headers(struct transfer *transfer)
{
    while (transfer->header_count > 0)
        free(transfer->headers[--transfer->header_count].value);
}

bool http_out_of_time(const struct exchange *exchange)
{
    return uv_hrtime() > transfer_of(exchange)->deadline_ns;
}

static struct transfer *take_back(struct exchange *exchange)
{
    struct transfer *transfer = transfer_of(exchange);
    assert(transfer->stage == STAGE_HELD);
    TAILQ_REMOVE(&transfer->http->held, transfer, link);
    fclose(exchange->body);
    return transfer;
}

static void resume(struct transfer *transfer, enum stage stage)
{
    transfer->stage = stage;
    MHD_resume_connection(transfer->connection);
    wake(transfer->http);
}

void http_send(struct exchange *exchange)
{
    exchange->slices++;
    resume(take_back(exchange), STAGE_WRITING);
}

void http_redo(struct exchange *exchange)
{
    struct transfer *transfer = take_back(exchange);
    drop_headers(transfer);
    enqueue(transfer);
}

void http_abort(struct exchange *exchange)
{
    resume(take_back(exchange), STAGE_ABORTED);
}

/* ---- For libmicrohttpd ---- */

static void *on_request_line(void *http, const char *target, struct MHD_Connection *connection)
{
    struct transfer *transfer = xcalloc(1, sizeof *transfer);
    transfer->http = http;
    transfer->connection = connection;
    transfer->exchange.target = xstrdup(target ? target : "");
    return transfer;
}

static ssize_t read_body(void *arg, uint64_t position, char *buffer, size_t room)
{
    (void)position;
    struct transfer *transfer = arg;
    if (transfer->stage == STAGE_ABORTED)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (transfer->stage != STAGE_WRITING)
        return 0;
    size_t size = MIN(room, transfer->slice_size - transfer->slice_written);
    if (size > 0) {
        memcpy(buffer, transfer->slice + transfer->slice_written, size);
        transfer->slice_written += size;
        return (ssize_t)size;
    }
    if (!transfer->exchange.more)
        return MHD_CONTENT_READER_END_OF_STREAM;
    MHD_suspend_connection(transfer->connection);
    enqueue(transfer);
    return 0;
}

static enum MHD_Result respond(struct transfer *transfer)
{
    const struct exchange *exchange = &transfer->exchange;
    struct MHD_Response *response =
        exchange->more ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, WRITE_BYTES, read_body,
                                                           transfer, NULL)
                       : MHD_create_response_from_buffer(transfer->slice_size, transfer->slice,
                                                         MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", exchange->type);
    for (size_t i = 0; i < transfer->header_count; i++)
        MHD_add_response_header(response, transfer->headers[i].name, transfer->headers[i].value);
    enum MHD_Result queued = MHD_queue_response(transfer->connection, exchange->status, response);
    MHD_destroy_response(response);
    return queued;
}

/* Called for the headers, for each piece of an upload, at the request's end, and on resuming. */
static enum MHD_Result on_request(void *http, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **context)
{
    (void)http, (void)version, (void)upload;
    struct transfer *transfer = *context;
    if (transfer->stage == STAGE_NEW || *upload_size > 0) {
        transfer->stage = STAGE_READING;
        transfer->uploaded += *upload_size;
        *upload_size = 0;
        return transfer->uploaded <= MAX_UPLOAD_BYTES ? MHD_YES : MHD_NO;
    }
    if (transfer->stage != STAGE_READING)
        return transfer->stage == STAGE_WRITING ? respond(transfer) : MHD_NO;
    transfer->exchange.method = method;
    transfer->exchange.path = path;
    MHD_suspend_connection(connection);
    enqueue(transfer);
    return MHD_YES;
}

static void on_request_end(void *http, struct MHD_Connection *connection, void **context,
                           enum MHD_RequestTerminationCode why)
{
    (void)http, (void)connection, (void)why;
    struct transfer *transfer = *context;
    *context = NULL;
    if (!transfer)
        return;
    drop_headers(transfer);
    free((char *)transfer->exchange.target);
    free(transfer->slice);
    free(transfer);
}

/* At its limit of connections the library stops listening, until the run after one has closed. */
static void on_connection(void *http, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    (void)connection, (void)context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED)
        wake(http);
}

/* ---- Opening and closing ---- */

static struct MHD_Daemon *start_daemon(struct http *http, int listener)
{
    // clang-format off
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                            on_request, http,
                            MHD_OPTION_LISTEN_SOCKET, listener,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                            MHD_OPTION_URI_LOG_CALLBACK, on_request_line, http,
                            MHD_OPTION_NOTIFY_COMPLETED, on_request_end, http,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
                            MHD_OPTION_END);
    // clang-format on
}

struct http *http_open(uv_loop_t *loop, const struct address *address, http_handler_fn *handler,
                       void *arg, struct error *error)
{
    int listener = rpc_listen(address, error);
    if (listener < 0)
        return NULL;
    struct http *http = xmalloc(sizeof *http);
    *http = (struct http){.handler = handler, .arg = arg, .open_handles = 3};
    http->daemon = start_daemon(http, listener);
    if (!http->daemon) {
        error_set(error, "cannot serve HTTP on %s: %s", address->text, strerror(errno));
        free(http);
        return NULL;
    }
    TAILQ_INIT(&http->queued);
    TAILQ_INIT(&http->held);
    uv_poll_init(loop, &http->poll,
                 MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(loop, &http->timer);
    uv_idle_init(loop, &http->idle);
    http->poll.data = http->timer.data = http->idle.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_readable);
    wake(http);
    return http;
}

static void on_closed(uv_handle_t *handle)
{
    struct http *http = handle->data;
    if (--http->open_handles == 0)
        free(http);
}

void http_close(struct http *http)
{
    /* The library refuses to stop while a connection is suspended. */
    for (struct transfer *transfer; (transfer = TAILQ_FIRST(&http->held));)
        http_abort(&transfer->exchange);
    for (struct transfer *transfer; (transfer = TAILQ_FIRST(&http->queued));) {
        TAILQ_REMOVE(&http->queued, transfer, link);
        resume(transfer, STAGE_ABORTED);
    }
    uv_close((uv_handle_t *)&http->poll, on_closed);
    MHD_stop_daemon(http->daemon);
    uv_close((uv_handle_t *)&http->timer, on_closed);
    uv_close((uv_handle_t *)&http->idle, on_closed);
}
