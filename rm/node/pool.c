#include "rm/node/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/workdir.h"

enum {
    TRIM_AFTER_MS = 30 * 1000,
};

struct worker {
    uv_pipe_t connection;
    struct pool *pool;
    uint64_t id;
    void *owner; /* NULL: idle */
    char notices[16];
    LIST_ENTRY(worker) link;
};

struct message {
    uv_write_t request;
    uint8_t bytes[];
};

static void free_worker(uv_handle_t *handle)
{
    free(handle->data);
}

/* An idle supervisor exits when its connection closes. */
static void drop(struct worker *worker)
{
    LIST_REMOVE(worker, link);
    uv_close((uv_handle_t *)&worker->connection, free_worker);
}

static void trim(uv_timer_t *timer)
{
    struct pool *pool = timer->data;
    const struct worker *kept = LIST_FIRST(&pool->idle);
    while (kept && LIST_NEXT(kept, link))
        drop(LIST_NEXT(kept, link));
}

static void set_owner(struct worker *worker, void *owner)
{
    struct pool *pool = worker->pool;
    worker->owner = owner;
    if (owner) {
        LIST_INSERT_HEAD(&pool->busy, worker, link);
        return;
    }
    LIST_INSERT_HEAD(&pool->idle, worker, link);
    uv_timer_start(&pool->trim_timer, trim, TRIM_AFTER_MS, 0);
}

void pool_give_back(struct worker *worker)
{
    LIST_REMOVE(worker, link);
    set_owner(worker, NULL);
}

static void on_notice(struct worker *worker, enum notice notice)
{
    void *owner = worker->owner;
    if (!owner)
        return;
    if (notice == NOTICE_IDLE)
        pool_give_back(worker);
    worker->pool->on_event(owner, notice == NOTICE_IDLE ? WORKER_DONE : WORKER_OUTPUT);
}

static void attach(struct worker *worker, int fd);

static void reconnect(uv_handle_t *handle)
{
    struct worker *worker = handle->data;
    if (!worker->pool) {
        free(worker);
        return;
    }
    int fd = supervisor_connect(worker->id);
    if (fd >= 0) {
        attach(worker, fd);
        return;
    }
    LIST_REMOVE(worker, link);
    unlink(socket_path(worker->id).text);
    worker->pool->on_event(worker->owner, WORKER_GONE);
    free(worker);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct worker *worker = handle->data;
    *buffer = uv_buf_init(worker->notices, sizeof worker->notices);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct worker *worker = stream->data;
    for (ssize_t i = 0; i < size; i++)
        on_notice(worker, buffer->base[i]);
    if (size < 0 && !worker->owner)
        drop(worker);
    else if (size < 0)
        /* Its guard may still be killing the task. A new connection lasts until that is done. */
        uv_close((uv_handle_t *)stream, reconnect);
}

static void attach(struct worker *worker, int fd)
{
    uv_pipe_init(worker->pool->loop, &worker->connection, false);
    worker->connection.data = worker;
    uv_pipe_open(&worker->connection, fd);
    uv_read_start((uv_stream_t *)&worker->connection, lend_buffer, on_read);
}

static struct worker *add_worker(struct pool *pool, uint64_t id, int fd, void *owner)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->pool = pool;
    worker->id = id;
    attach(worker, fd);
    set_owner(worker, owner);
    return worker;
}

bool pool_warm(struct pool *pool)
{
    uint64_t id;
    arc4random_buf(&id, sizeof id);
    int fd = supervisor_start(&pool->options, id);
    if (fd >= 0)
        add_worker(pool, id, fd, NULL);
    return fd >= 0;
}

struct worker *pool_take(struct pool *pool, void *owner, struct error *error)
{
    if (LIST_EMPTY(&pool->idle) && !pool_warm(pool)) {
        error_set(error, "cannot start a supervisor: %s", strerror(errno));
        return NULL;
    }
    struct worker *worker = LIST_FIRST(&pool->idle);
    LIST_REMOVE(worker, link);
    set_owner(worker, owner);
    return worker;
}

bool pool_adopt(struct pool *pool, uint64_t id, void *owner, struct worker **worker,
                struct error *error)
{
    int fd = supervisor_connect(id);
    if (fd < 0 && errno != ECONNREFUSED && errno != ENOENT)
        return error_set(error, "cannot reach the supervisor at %s: %s", socket_path(id).text,
                         strerror(errno));
    *worker = fd < 0 ? NULL : add_worker(pool, id, fd, owner);
    return true;
}

uint64_t worker_id(const struct worker *worker)
{
    return worker->id;
}

static void on_written(uv_write_t *request, int status)
{
    (void)status; /* a supervisor that has gone shows when its connection is read */
    free(CONTAINER_OF(request, struct message, request));
}

/* Takes over the message. */
static void send_message(struct worker *worker, struct message *message, size_t size)
{
    uv_stream_t *stream = (uv_stream_t *)&worker->connection;
    uv_buf_t buffer = uv_buf_init((char *)message->bytes, (unsigned)size);
    if (uv_write(&message->request, stream, &buffer, 1, on_written) != 0)
        free(message);
}

void worker_order(struct worker *worker, struct order order)
{
    struct message *message = xmalloc(sizeof *message + sizeof order);
    memcpy(message->bytes, &order, sizeof order);
    send_message(worker, message, sizeof order);
}

void worker_launch(struct worker *worker, uint32_t slot, uint32_t attempt, const Rm__JobSpec *spec,
                   struct lease lease)
{
    struct order order = {.kind = ORDER_LAUNCH, .lease = lease};
    struct launch launch = {slot, attempt, rm__job_spec__get_packed_size(spec)};
    size_t size = sizeof order + sizeof launch + launch.spec_bytes;
    struct message *message = xmalloc(sizeof *message + size);
    uint8_t *end = mempcpy(message->bytes, &order, sizeof order);
    rm__job_spec__pack(spec, mempcpy(end, &launch, sizeof launch));
    send_message(worker, message, size);
}

void pool_open(struct pool *pool, uv_loop_t *loop, const struct supervisor_options *options,
               worker_fn *on_event)
{
    *pool = (struct pool){.loop = loop, .options = *options, .on_event = on_event};
    uv_timer_init(loop, &pool->trim_timer);
    pool->trim_timer.data = pool;
}

void pool_close(struct pool *pool)
{
    while (!LIST_EMPTY(&pool->idle))
        drop(LIST_FIRST(&pool->idle));
    while (!LIST_EMPTY(&pool->busy)) {
        struct worker *worker = LIST_FIRST(&pool->busy);
        worker->pool = NULL; /* for one that is about to reconnect */
        if (uv_is_closing((uv_handle_t *)&worker->connection))
            LIST_REMOVE(worker, link);
        else
            drop(worker);
    }
    uv_close((uv_handle_t *)&pool->trim_timer, NULL);
}
