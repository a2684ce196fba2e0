#include "ha/support.h"
#include "ha/uv/internal.h"

#include <stdlib.h>

struct ha_timer {
    uv_timer_t handle;
    struct uv_host *host;
    void (*fire)(void *arg);
    void *arg;
    bool is_due;
    uint64_t due_since_turn;
    TAILQ_ENTRY(ha_timer) link;
};

/* ---- Letters -------------------------------------------------------------------------------- */

void host_post(struct uv_host *host, struct letter *letter)
{
    uv_mutex_lock(&host->mutex);
    STAILQ_INSERT_TAIL(&host->letters, letter, link);
    uv_mutex_unlock(&host->mutex);
    uv_async_send(&host->wake);
}

static void deliver_letters(uv_async_t *wake)
{
    struct uv_host *host = wake->data;
    struct letters letters = STAILQ_HEAD_INITIALIZER(letters);
    uv_mutex_lock(&host->mutex);
    STAILQ_CONCAT(&letters, &host->letters);
    uv_mutex_unlock(&host->mutex);

    struct letter *letter, *next;
    STAILQ_FOREACH_SAFE(letter, &letters, link, next)
        letter->deliver(letter);
}

/* ---- Timers --------------------------------------------------------------------------------- */

static void timer_stop(struct ha_timer *timer)
{
    uv_timer_stop(&timer->handle);
    if (timer->is_due)
        TAILQ_REMOVE(&timer->host->due, timer, link);
    timer->is_due = false;
}

/* What these callbacks set waits a turn, so that work done in slices cannot starve I/O. */
static void fire_due_timers(uv_prepare_t *before_sleep)
{
    struct uv_host *host = before_sleep->data;
    host->turn++;
    for (struct ha_timer *timer;
         (timer = TAILQ_FIRST(&host->due)) && timer->due_since_turn < host->turn;) {
        timer_stop(timer);
        timer->fire(timer->arg);
    }
    if (TAILQ_EMPTY(&host->due))
        uv_idle_stop(&host->stay_awake);
}

/* A started idle handle makes the loop poll without sleeping. */
static void stay_awake(uv_idle_t *idle)
{
    (void)idle;
}

static void fire_timer(uv_timer_t *handle)
{
    struct ha_timer *timer = handle->data;
    timer->fire(timer->arg);
}

static void timer_set(struct ha_timer *timer, uint64_t delay_ms)
{
    struct uv_host *host = timer->host;
    if (delay_ms > 0) {
        timer_stop(timer);
        uv_update_time(timer->handle.loop);
        uv_timer_start(&timer->handle, fire_timer, delay_ms, 0);
    } else if (!timer->is_due) {
        timer_stop(timer);
        timer->is_due = true;
        timer->due_since_turn = host->turn;
        TAILQ_INSERT_TAIL(&host->due, timer, link);
        uv_idle_start(&host->stay_awake, stay_awake);
    }
}

static struct ha_timer *timer_new(struct ha_host *base, void (*fire)(void *arg), void *arg)
{
    struct ha_timer *timer = ha_alloc(1, sizeof *timer);
    *timer = (struct ha_timer){.host = (struct uv_host *)base, .fire = fire, .arg = arg};
    uv_timer_init(timer->host->wake.loop, &timer->handle);
    timer->handle.data = timer;
    return timer;
}

static void on_timer_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void timer_free(struct ha_timer *timer)
{
    timer_stop(timer);
    uv_close((uv_handle_t *)&timer->handle, on_timer_closed);
}

/* ---- The host ------------------------------------------------------------------------------- */

static uint64_t now_us(struct ha_host *host)
{
    (void)host;
    return uv_hrtime() / 1000;
}

static void random_bytes(struct ha_host *host, void *bytes, size_t size)
{
    (void)host;
    /* Going on would mean a password that anyone can guess. */
    if (uv_random(NULL, NULL, bytes, size, 0, NULL) != 0)
        abort();
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct uv_host *host = handle->data;
    if (--host->open_handles > 0)
        return;
    void (*freed)(void *arg) = host->freed;
    void *arg = host->freed_arg;
    uv_mutex_destroy(&host->mutex);
    free(host);
    if (freed)
        freed(arg);
}

void host_release(struct uv_host *host)
{
    if (--host->holds > 0)
        return;
    uv_handle_t *handles[] = {(uv_handle_t *)&host->wake, (uv_handle_t *)&host->before_sleep,
                              (uv_handle_t *)&host->stay_awake};
    host->open_handles = HA_COUNT(handles);
    for (size_t i = 0; i < HA_COUNT(handles); i++)
        uv_close(handles[i], on_handle_closed);
}

static void host_free(struct ha_host *base, void (*freed)(void *arg), void *arg)
{
    struct uv_host *host = (struct uv_host *)base;
    host->freed = freed;
    host->freed_arg = arg;
    host_release(host);
}

static const struct ha_host_ops ops = {
    .open = session_open,
    .send = request_send,
    .close = session_close,
    .timer_new = timer_new,
    .timer_set = timer_set,
    .timer_stop = timer_stop,
    .timer_free = timer_free,
    .now_us = now_us,
    .random = random_bytes,
    .free = host_free,
};

struct ha_host *ha_host_uv(uv_loop_t *loop)
{
    struct uv_host *host = ha_alloc(1, sizeof *host);
    if (uv_async_init(loop, &host->wake, deliver_letters) != 0) {
        free(host);
        return NULL;
    }
    host->base.ops = &ops;
    host->holds = 1;
    uv_mutex_init(&host->mutex);
    STAILQ_INIT(&host->letters);
    TAILQ_INIT(&host->due);
    uv_idle_init(loop, &host->stay_awake);
    uv_prepare_init(loop, &host->before_sleep);
    host->wake.data = host->stay_awake.data = host->before_sleep.data = host;
    uv_prepare_start(&host->before_sleep, fire_due_timers);
    return &host->base;
}
