#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/log.h"
#include "rm/rpc/serving.h"
#include "rm/rpc/tls.h"

enum {
    ACCEPTS_PER_TURN = 32,
    ROUND_TRIP_MS = 100, /* that a stranger has for its handshake, however many others wait */
    SWEEP_INTERVAL_MS = 250,
    WARNING_INTERVAL_MS = 1000,
};

/* ---- Accepting ------------------------------------------------------------------------------ */

static void on_listener(uv_poll_t *listener, int status, int events);

static void on_sweep(uv_timer_t *sweeper)
{
    struct rpc_server *server = sweeper->data;
    if (!uv_is_active((uv_handle_t *)&server->listener))
        uv_poll_start(&server->listener, UV_READABLE, on_listener);
    if (!tiers_sweep(server))
        uv_timer_stop(sweeper);
}

/* Newcomers then wait in the kernel's queue. Were a herd of agents to push each other out
 * half-served, none might ever get in. */
static bool handshakes_are_behind(const struct rpc_server *server)
{
    if (!tier_is_full(server, TIER_STRANGER))
        return false;
    const struct connection *oldest = TAILQ_FIRST(&server->tiers[TIER_STRANGER].connections);
    return oldest->waiting_in || tls_hello_had_key(channel_tls(oldest->channel)) ||
           uv_now(server->turn.loop) - oldest->since_ms < ROUND_TRIP_MS;
}

static void pause_listener(struct rpc_server *server, uint64_t pause_ms)
{
    uv_poll_stop(&server->listener);
    uv_timer_start(&server->sweeper, on_sweep, pause_ms, SWEEP_INTERVAL_MS);
}

static void on_listener(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    struct rpc_server *server = listener->data;
    if (!uv_is_active((uv_handle_t *)&server->sweeper))
        uv_timer_start(&server->sweeper, on_sweep, SWEEP_INTERVAL_MS, SWEEP_INTERVAL_MS);

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (handshakes_are_behind(server)) {
            pause_listener(server, 1);
            return;
        }
        union endpoint peer;
        int fd =
            accept4(server->fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            connection_open(server, fd, &peer);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            log_warning("cannot accept a connection on %s: %s", server->options->address->text,
                        strerror(errno));
            pause_listener(server, SWEEP_INTERVAL_MS);
            return;
        }
    }
}

/* Returns the socket, or -1 with errno. */
static int listen_at(const union endpoint *endpoint)
{
    int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, &endpoint->any, sizeof *endpoint) == 0 && listen(fd, INT16_MAX) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Debian's /etc/hosts gives a host's own name a loopback address. The other hosts know it by
 * another, and nothing here can tell which. */
static void widen_own_name(const struct address *address, union endpoint *endpoint)
{
    struct endpoints number;
    if (resolve_number(address, &number) || strstr(address->host, "localhost"))
        return;
    if (endpoint->any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&endpoint->v6.sin6_addr))
        endpoint->v6.sin6_addr = in6addr_any;
    if (endpoint->any.sa_family == AF_INET &&
        ntohl(endpoint->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        endpoint->v4.sin_addr.s_addr = htonl(INADDR_ANY);
}

/* Only a port that asks for the key may be open to more than its address says. */
static int listen_on(const struct address *address, bool keyed, struct error *error)
{
    struct endpoints endpoints = resolve_now(address);
    error_set(error, "cannot resolve the name: %s", endpoints.problem);
    for (size_t i = 0; i < endpoints.count; i++) {
        if (keyed)
            widen_own_name(address, &endpoints.list[i]);
        int fd = listen_at(&endpoints.list[i]);
        if (fd >= 0)
            return fd;
        if (errno == EADDRINUSE) { /* its other addresses would hide a second copy of this RM */
            error_set(error, "address in use; stop the other process or choose another port");
            break;
        }
        error_set(error, "%s; it must be an address of this machine, and a port open to this user",
                  uv_strerror(-errno));
    }
    error_wrap(error, "cannot listen on %s", address->text);
    return -1;
}

int rpc_listen(const struct address *address, struct error *error)
{
    return listen_on(address, false, error);
}

/* ---- Routes --------------------------------------------------------------------------------- */

void rpc_server_route(struct rpc_server *server, const struct rpc_route *routes, size_t count,
                      void *arg)
{
    server->routes =
        xreallocarray(server->routes, server->route_count + count, sizeof *server->routes);
    for (size_t i = 0; i < count; i++)
        server->routes[server->route_count++] = (struct route){&routes[i], arg};
}

const struct route *server_find_route(const struct rpc_server *server,
                                      const Ipc__MethodHeader *names)
{
    for (size_t i = 0; i < server->route_count; i++) {
        const struct rpc_method *method = server->routes[i].route->method;
        if (method->name[0] == names->method[0] && strcmp(method->name, names->method) == 0 &&
            strcmp(method->protocol, names->protocol) == 0)
            return &server->routes[i];
    }
    return NULL;
}

/* ---- Life ----------------------------------------------------------------------------------- */

struct rpc_server *rpc_server_open(uv_loop_t *loop, const struct rpc_server_options *options,
                                   struct error *error)
{
    int fd = listen_on(options->address, options->key != NULL, error);
    if (fd < 0)
        return NULL;
    struct rpc_server *server = xmalloc(sizeof *server);
    *server = (struct rpc_server){.options = options, .references = 3, .fd = fd};
    uv_poll_init(loop, &server->listener, fd);
    uv_timer_init(loop, &server->sweeper);
    uv_idle_init(loop, &server->turn);
    server->listener.data = server->sweeper.data = server->turn.data = server;
    tiers_init(server);
    lanes_init(server);
    uv_poll_start(&server->listener, UV_READABLE, on_listener);
    return server;
}

void rpc_server_set_epoch(struct rpc_server *server, uint64_t epoch)
{
    server->epoch = epoch;
}

void server_warn(const struct connection *connection, const char *what)
{
    struct rpc_server *server = connection->server;
    uint64_t now_ms = uv_now(server->turn.loop);
    if (now_ms < server->quiet_until_ms)
        return;
    server->quiet_until_ms = now_ms + WARNING_INTERVAL_MS;
    log_warning("closed the connection from %s: %s", connection->peer, what);
}

void server_release(struct rpc_server *server)
{
    if (--server->references == 0) {
        free(server->routes);
        free(server);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    server_release(handle->data);
}

void rpc_server_close(struct rpc_server *server)
{
    /* The listener goes first, so that a peer that sees its connection end is refused a new one. */
    uv_close((uv_handle_t *)&server->listener, on_handle_closed);
    close(server->fd);
    for (struct tier *tier = server->tiers; tier < server->tiers + TIER_COUNT; tier++)
        while (!TAILQ_EMPTY(&tier->connections))
            connection_close(TAILQ_FIRST(&tier->connections));
    uv_close((uv_handle_t *)&server->sweeper, on_handle_closed);
    uv_close((uv_handle_t *)&server->turn, on_handle_closed);
}
