#include "rm/rpc/dialer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/rpc/resolver.h"

/* Room for the kernel to resend one lost SYN. A fresh start beats its later, longer waits. */
enum {
    CONNECT_TIMEOUT_MS = 2000
};

struct dialer {
    uv_timer_t timer; /* the delay before an attempt, then the deadline of each connect */
    const struct address *address;
    dialer_fn *done;
    void *arg;

    bool delaying;

    bool is_name;
    struct endpoints endpoints;
    struct lookup *lookup;
    bool awaits_lookup;

    size_t current;  /* the endpoint being tried, or to try first */
    size_t untried;  /* in this attempt, after the current one */
    bool has_worked; /* the last attempt reached the current endpoint */
    int error;       /* the most telling errno of this attempt */
    uv_poll_t *poll; /* while connecting */
    int fd;
};

static void try_endpoint(struct dialer *dialer);

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* Returns the socket. */
static int stop_connecting(struct dialer *dialer)
{
    uv_timer_stop(&dialer->timer);
    uv_close((uv_handle_t *)dialer->poll, free_handle);
    dialer->poll = NULL;
    return dialer->fd;
}

static void fail_to_resolve(struct dialer *dialer, const char *problem)
{
    char cause[160];
    snprintf(cause, sizeof cause, "cannot resolve the name: %s", problem);
    dialer->awaits_lookup = false;
    dialer->done(dialer->arg, RPC_BROKEN, -1, cause);
}

static void start_attempt(struct dialer *dialer)
{
    /* Where the peer just was is the one place whose refusal shows that it died. */
    dialer->untried = dialer->has_worked ? 0 : dialer->endpoints.count - 1;
    dialer->has_worked = false;
    dialer->error = 0;
    try_endpoint(dialer);
}

static void on_lookup(void *arg, const struct endpoints *found)
{
    struct dialer *dialer = arg;
    dialer->lookup = NULL;
    if (found->count > 0)
        dialer->endpoints = *found;
    if (!dialer->awaits_lookup)
        return;
    dialer->awaits_lookup = false;
    if (found->count > 0)
        start_attempt(dialer);
    else
        fail_to_resolve(dialer, found->problem);
}

static void look_up(struct dialer *dialer)
{
    if (dialer->is_name && !dialer->lookup)
        dialer->lookup = lookup_start(dialer->timer.loop, dialer->address, on_lookup, dialer);
}

static void on_next_endpoint(uv_timer_t *timer)
{
    try_endpoint(timer->data);
}

static void endpoint_failed(struct dialer *dialer, int error)
{
    /* A refusal says more than "this host has no IPv6", and less than a silence elsewhere. */
    if (dialer->error != ETIMEDOUT && (dialer->error != ECONNREFUSED || error == ETIMEDOUT))
        dialer->error = error;
    if (dialer->untried > 0) {
        dialer->untried--;
        dialer->current++;
        uv_timer_start(&dialer->timer, on_next_endpoint, 0, 0);
        return;
    }
    look_up(dialer);
    dialer->done(dialer->arg, dialer->error == ECONNREFUSED ? RPC_REFUSED : RPC_BROKEN, -1,
                 uv_strerror(-dialer->error));
}

static void on_connect(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct dialer *dialer = poll->data;
    int fd = stop_connecting(dialer), error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    dialer->has_worked = error == 0;
    if (error == 0) {
        dialer->done(dialer->arg, RPC_OK, fd, NULL);
    } else {
        close(fd);
        endpoint_failed(dialer, error);
    }
}

static void on_timeout(uv_timer_t *timer)
{
    close(stop_connecting(timer->data));
    endpoint_failed(timer->data, ETIMEDOUT);
}

static void try_endpoint(struct dialer *dialer)
{
    dialer->current %= dialer->endpoints.count;
    const union endpoint *endpoint = &dialer->endpoints.list[dialer->current];
    dialer->fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dialer->fd < 0) {
        endpoint_failed(dialer, errno);
        return;
    }
    if (connect(dialer->fd, &endpoint->any, sizeof *endpoint) != 0 && errno != EINPROGRESS) {
        int error = errno;
        close(dialer->fd);
        endpoint_failed(dialer, error);
        return;
    }
    dialer->poll = xmalloc(sizeof *dialer->poll);
    uv_poll_init(dialer->timer.loop, dialer->poll, dialer->fd);
    dialer->poll->data = dialer;
    uv_poll_start(dialer->poll, UV_WRITABLE, on_connect);
    uv_timer_start(&dialer->timer, on_timeout, CONNECT_TIMEOUT_MS, 0);
}

static void on_delay_over(uv_timer_t *timer)
{
    struct dialer *dialer = timer->data;
    dialer->delaying = false;
    if (dialer->endpoints.count > 0) {
        start_attempt(dialer);
        return;
    }
    dialer->awaits_lookup = true;
    look_up(dialer);
    if (!dialer->lookup)
        fail_to_resolve(dialer, strerror(errno));
}

void dialer_dial(struct dialer *dialer, uint64_t delay_ms)
{
    dialer->delaying = true;
    uv_timer_start(&dialer->timer, on_delay_over, delay_ms, 0);
}

void dialer_hurry(struct dialer *dialer)
{
    if (dialer->delaying)
        dialer_dial(dialer, 0);
}

struct dialer *dialer_open(uv_loop_t *loop, const struct address *address, dialer_fn *done,
                           void *arg)
{
    struct dialer *dialer = xmalloc(sizeof *dialer);
    *dialer = (struct dialer){.address = address, .done = done, .arg = arg};
    dialer->is_name = !resolve_number(address, &dialer->endpoints);
    uv_timer_init(loop, &dialer->timer);
    dialer->timer.data = dialer;
    return dialer;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void dialer_close(struct dialer *dialer)
{
    if (dialer->poll)
        close(stop_connecting(dialer));
    if (dialer->lookup)
        lookup_cancel(dialer->lookup);
    uv_close((uv_handle_t *)&dialer->timer, on_closed);
}
