/* As much of libuv as the simulated code uses, in made-up time. These definitions take the place of
 * the library's when the simulation is linked. uv_run() is in process.c. */
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "tests/sim/world/process.h"

enum {
    ACTIVE = 1,
    CLOSING = 2,
};

/* ---- Loops and handles ---------------------------------------------------------------------- */

int uv_loop_init(uv_loop_t *loop)
{
    (void)loop;
    return 0;
}

int uv_loop_close(uv_loop_t *loop)
{
    (void)loop;
    require(current->handle_count == 0, "%s leaves a handle open", current->name);
    return 0;
}

uv_loop_t *uv_default_loop(void)
{
    return &current->default_loop;
}

void uv_stop(uv_loop_t *loop)
{
    (void)loop;
    current->stopped = true;
}

static int add_handle(uv_loop_t *loop, void *any, uv_handle_type type)
{
    require(current->handle_count < MAX_HANDLES, "%s leaks handles", current->name);
    uv_handle_t *handle = current->handles[current->handle_count++] = any;
    handle->loop = loop;
    handle->type = type;
    handle->flags = 0;
    return 0;
}

static int set_active(void *any, bool active)
{
    uv_handle_t *handle = any;
    if (handle->flags != CLOSING)
        handle->flags = active ? ACTIVE : 0;
    return 0;
}

int uv_is_active(const uv_handle_t *handle)
{
    return handle->flags == ACTIVE;
}

void uv_close(uv_handle_t *handle, uv_close_cb close_cb)
{
    require(handle->flags != CLOSING, "%s closes a handle twice", current->name);
    handle->flags = CLOSING;
    handle->close_cb = close_cb;
}

/* Nothing sends to it: ZooKeeper's replies come as the process's input. */
int uv_async_init(uv_loop_t *loop, uv_async_t *async, uv_async_cb async_cb)
{
    (void)async_cb;
    return add_handle(loop, async, UV_ASYNC);
}

int uv_idle_init(uv_loop_t *loop, uv_idle_t *idle)
{
    return add_handle(loop, idle, UV_IDLE);
}

int uv_idle_start(uv_idle_t *idle, uv_idle_cb cb)
{
    idle->idle_cb = cb;
    return set_active(idle, true);
}

int uv_idle_stop(uv_idle_t *idle)
{
    return set_active(idle, false);
}

int uv_prepare_init(uv_loop_t *loop, uv_prepare_t *prepare)
{
    return add_handle(loop, prepare, UV_PREPARE);
}

int uv_prepare_start(uv_prepare_t *prepare, uv_prepare_cb cb)
{
    prepare->prepare_cb = cb;
    return set_active(prepare, true);
}

int uv_prepare_stop(uv_prepare_t *prepare)
{
    return set_active(prepare, false);
}

int uv_signal_init(uv_loop_t *loop, uv_signal_t *handle)
{
    return add_handle(loop, handle, UV_SIGNAL);
}

int uv_signal_start(uv_signal_t *handle, uv_signal_cb signal_cb, int signum)
{
    handle->signal_cb = signal_cb;
    return set_active(handle, signum == SIGTERM);
}

/* ---- Time and chance ------------------------------------------------------------------------ */

uint64_t uv_now(const uv_loop_t *loop)
{
    (void)loop;
    return world.now_us / 1000;
}

void uv_update_time(uv_loop_t *loop)
{
    (void)loop;
}

/* Now and then a step takes long, so that work which is done in slices has more than one. */
uint64_t uv_hrtime(void)
{
    if (one_in(512))
        world.now_us += roll(MS(5));
    return world.now_us * 1000;
}

int uv_random(uv_loop_t *loop, uv_random_t *req, void *buf, size_t buflen, unsigned flags,
              uv_random_cb cb)
{
    (void)loop, (void)req, (void)flags, (void)cb;
    for (size_t i = 0; i < buflen; i++)
        ((uint8_t *)buf)[i] = (uint8_t)roll(256);
    return 0;
}

int uv_timer_init(uv_loop_t *loop, uv_timer_t *handle)
{
    return add_handle(loop, handle, UV_TIMER);
}

int uv_timer_start(uv_timer_t *handle, uv_timer_cb cb, uint64_t timeout, uint64_t repeat)
{
    handle->timer_cb = cb;
    handle->timeout = uv_now(handle->loop) + timeout;
    handle->repeat = repeat;
    return set_active(handle, true);
}

int uv_timer_stop(uv_timer_t *handle)
{
    return set_active(handle, false);
}

uint64_t uv_timer_get_due_in(const uv_timer_t *handle)
{
    return handle->timeout - MIN(handle->timeout, uv_now(handle->loop));
}

/* ---- A turn --------------------------------------------------------------------------------- */

static void finish_closing(struct process *process)
{
    for (size_t i = 0; i < process->handle_count;) {
        uv_handle_t **place = &process->handles[i], *handle = *place;
        if (handle->flags != CLOSING) {
            i++;
            continue;
        }
        memmove(place, place + 1, (--process->handle_count - i) * sizeof *place);
        if (handle->close_cb)
            handle->close_cb(handle);
    }
}

static void *active_at(const struct process *process, size_t place, uv_handle_type type)
{
    uv_handle_t *handle = process->handles[place];
    return handle->flags == ACTIVE && handle->type == type ? handle : NULL;
}

static uv_timer_t *first_timer(const struct process *process)
{
    uv_timer_t *first = NULL, *timer;
    for (size_t i = 0; i < process->handle_count; i++)
        if ((timer = active_at(process, i, UV_TIMER)) &&
            (!first || timer->timeout < first->timeout))
            first = timer;
    return first;
}

void loop_turn(struct process *process)
{
    finish_closing(process);
    for (uv_timer_t *timer; (timer = first_timer(process)) && uv_timer_get_due_in(timer) == 0;) {
        timer->timeout = uv_now(timer->loop) + timer->repeat;
        set_active(timer, timer->repeat != 0);
        timer->timer_cb(timer);
    }
    uv_idle_t *idle;
    for (size_t i = 0; i < process->handle_count; i++)
        if ((idle = active_at(process, i, UV_IDLE)))
            idle->idle_cb(idle);
    uv_prepare_t *prepare;
    for (size_t i = 0; i < process->handle_count; i++)
        if ((prepare = active_at(process, i, UV_PREPARE)))
            prepare->prepare_cb(prepare);
}

uint64_t loop_due_us(const struct process *process)
{
    uint64_t due_us = UINT64_MAX;
    for (size_t i = 0; i < process->handle_count; i++) {
        const uv_timer_t *timer = active_at(process, i, UV_TIMER);
        if (timer)
            due_us = MIN(due_us, MS(timer->timeout));
        else if (process->handles[i]->flags == CLOSING || active_at(process, i, UV_IDLE))
            return 0;
    }
    return due_us;
}

bool loop_signal(struct process *process)
{
    for (size_t i = 0; i < process->handle_count; i++) {
        uv_signal_t *handle = active_at(process, i, UV_SIGNAL);
        if (handle) {
            handle->signal_cb(handle, SIGTERM);
            return true;
        }
    }
    return false;
}
