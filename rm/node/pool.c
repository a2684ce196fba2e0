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

struct supervisor {
    uv_pipe_t connection;
    struct pool *pool;
    uint64_t id;
    void *owner; /* NULL: idle */
    char notices[16];
    LIST_ENTRY(supervisor) link;
};

struct message {
    uv_write_t request;
    uint8_t bytes[];
};

static void free_supervisor(uv_handle_t *handle)
{
    free(handle->data);
}

/* An idle supervisor exits when its connection closes. */
static void drop(struct supervisor *supervisor)
{
    LIST_REMOVE(supervisor, link);
    uv_close((uv_handle_t *)&supervisor->connection, free_supervisor);
}

static void trim(uv_timer_t *timer)
{
    struct pool *pool = timer->data;
    const struct supervisor *kept = LIST_FIRST(&pool->idle);
    while (kept && LIST_NEXT(kept, link))
        drop(LIST_NEXT(kept, link));
}

static void set_owner(struct supervisor *supervisor, void *owner)
{
    struct pool *pool = supervisor->pool;
    supervisor->owner = owner;
    if (owner) {
        LIST_INSERT_HEAD(&pool->busy, supervisor, link);
        return;
    }
    LIST_INSERT_HEAD(&pool->idle, supervisor, link);
    uv_timer_start(&pool->trim_timer, trim, TRIM_AFTER_MS, 0);
}

void pool_give_back(struct supervisor *supervisor)
{
    LIST_REMOVE(supervisor, link);
    set_owner(supervisor, NULL);
}

static void on_notice(struct supervisor *supervisor, enum notice notice)
{
    void *owner = supervisor->owner;
    if (!owner)
        return;
    if (notice == NOTICE_IDLE)
        pool_give_back(supervisor);
    supervisor->pool->on_event(owner, notice == NOTICE_IDLE ? SUPERVISOR_DONE : SUPERVISOR_OUTPUT);
}

static void attach(struct supervisor *supervisor, int fd);

static void reconnect(uv_handle_t *handle)
{
    struct supervisor *supervisor = handle->data;
    if (!supervisor->pool) {
        free(supervisor);
        return;
    }
    int fd = supervisor_connect(supervisor->id);
    if (fd >= 0) {
        attach(supervisor, fd);
        return;
    }
    LIST_REMOVE(supervisor, link);
    unlink(socket_path(supervisor->id).text);
    supervisor->pool->on_event(supervisor->owner, SUPERVISOR_GONE);
    free(supervisor);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct supervisor *supervisor = handle->data;
    *buffer = uv_buf_init(supervisor->notices, sizeof supervisor->notices);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct supervisor *supervisor = stream->data;
    for (ssize_t i = 0; i < size; i++)
        on_notice(supervisor, buffer->base[i]);
    if (size < 0 && !supervisor->owner)
        drop(supervisor);
    else if (size < 0)
        /* Its guard may still be killing the task. A new connection lasts until that is done. */
        uv_close((uv_handle_t *)stream, reconnect);
}

static void attach(struct supervisor *supervisor, int fd)
{
    uv_pipe_init(supervisor->pool->loop, &supervisor->connection, false);
    supervisor->connection.data = supervisor;
    uv_pipe_open(&supervisor->connection, fd);
    uv_read_start((uv_stream_t *)&supervisor->connection, lend_buffer, on_read);
}

static struct supervisor *add_supervisor(struct pool *pool, uint64_t id, int fd, void *owner)
{
    struct supervisor *supervisor = xcalloc(1, sizeof *supervisor);
    supervisor->pool = pool;
    supervisor->id = id;
    attach(supervisor, fd);
    set_owner(supervisor, owner);
    return supervisor;
}

bool pool_warm(struct pool *pool)
{
    uint64_t id;
    arc4random_buf(&id, sizeof id);
    int fd = supervisor_start(&pool->options, id);
    if (fd >= 0)
        add_supervisor(pool, id, fd, NULL);
    return fd >= 0;
}

struct supervisor *pool_take(struct pool *pool, void *owner, struct error *error)
{
    if (LIST_EMPTY(&pool->idle) && !pool_warm(pool)) {
        error_set(error, "cannot start a supervisor: %s", strerror(errno));
        return NULL;
    }
    struct supervisor *supervisor = LIST_FIRST(&pool->idle);
    LIST_REMOVE(supervisor, link);
    set_owner(supervisor, owner);
    return supervisor;
}

bool pool_adopt(struct pool *pool, uint64_t id, void *owner, struct supervisor **supervisor,
                struct error *error)
{
    int fd = supervisor_connect(id);
    if (fd < 0 && errno != ECONNREFUSED && errno != ENOENT)
        return error_set(error, "cannot reach the supervisor at %s: %s", socket_path(id).text,
                         strerror(errno));
    *supervisor = fd < 0 ? NULL : add_supervisor(pool, id, fd, owner);
    return true;
}

uint64_t supervisor_id(const struct supervisor *supervisor)
{
    return supervisor->id;
}

static void on_written(uv_write_t *request, int status)
{
    (void)status; /* a supervisor that has gone shows when its connection is read */
    free(CONTAINER_OF(request, struct message, request));
}

/* Takes over the message. */
static void send_message(struct supervisor *supervisor, struct message *message, size_t size)
{
    uv_stream_t *stream = (uv_stream_t *)&supervisor->connection;
    uv_buf_t buffer = uv_buf_init((char *)message->bytes, (unsigned)size);
    if (uv_write(&message->request, stream, &buffer, 1, on_written) != 0)
        free(message);
}

void supervisor_order(struct supervisor *supervisor, struct order order)
{
    struct message *message = xmalloc(sizeof *message + sizeof order);
    memcpy(message->bytes, &order, sizeof order);
    send_message(supervisor, message, sizeof order);
}

void supervisor_launch(struct supervisor *supervisor, uint32_t slot, uint32_t attempt,
                       const Rm__JobSpec *spec, struct lease lease)
{
    struct order order = {.kind = ORDER_LAUNCH, .lease = lease};
    struct launch launch = {slot, attempt, rm__job_spec__get_packed_size(spec)};
    size_t size = sizeof order + sizeof launch + launch.spec_bytes;
    struct message *message = xmalloc(sizeof *message + size);
    uint8_t *end = mempcpy(message->bytes, &order, sizeof order);
    rm__job_spec__pack(spec, mempcpy(end, &launch, sizeof launch));
    send_message(supervisor, message, size);
}

void pool_open(struct pool *pool, uv_loop_t *loop, const struct supervisor_options *options,
               supervisor_fn *on_event)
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
        struct supervisor *supervisor = LIST_FIRST(&pool->busy);
        supervisor->pool = NULL; /* for one that is about to reconnect */
        if (uv_is_closing((uv_handle_t *)&supervisor->connection))
            LIST_REMOVE(supervisor, link);
        else
            drop(supervisor);
    }
    uv_close((uv_handle_t *)&pool->trim_timer, NULL);
}
