/* rm/rpc/server.h, on wires. The oracle sees each call as it comes and each answer as it leaves. */
#include "rm/rpc/server.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "rm/rpc/frame.h"
#include "rm/rpc/methods.h"
#include "tests/sim/oracle.h"
#include "tests/sim/rpc/wire.h"
#include "tests/sim/words.h"

enum {
    MAX_ROUTES = 64
};

struct rpc_server {
    struct process *process;
    const struct rpc_server_options *options;
    bool closed;
    uint64_t epoch;
    struct {
        const struct rpc_route *route;
        void *arg;
    } routes[MAX_ROUTES];
    size_t route_count;
};

static struct {
    struct rpc_server *servers[MACHINES];
    LIST_HEAD(, wire) wires; /* that a server has open */
} ports;

/* ---- Wires ---------------------------------------------------------------------------------- */

void wire_begin(void)
{
    memset(&ports, 0, sizeof ports);
}

struct wire *wire_new(struct rpc_link *link, int machine)
{
    struct wire *wire = NEW(struct wire);
    wire->up.from = wire->down.to = current->machine;
    wire->up.to = wire->down.from = machine;
    wire->caller = current;
    wire->link = link;
    return wire;
}

void wire_sever(const struct process *process)
{
    struct wire *wire;
    LIST_FOREACH(wire, &ports.wires, entry) {
        if (wire->caller == process)
            pipe_send(&wire->up, port_on_close, wire);
        if (wire->server->process == process)
            pipe_send(&wire->down, link_on_break, wire);
    }
}

void wire_reset(int from, int to)
{
    struct wire *wire;
    LIST_FOREACH(wire, &ports.wires, entry) {
        if (wire->up.from == from && wire->up.to == to) {
            link_on_break(wire);
            port_on_close(wire);
        }
    }
}

struct slice wire_pack(const void *message)
{
    uint8_t *bytes = world_alloc(protobuf_c_message_get_packed_size(message));
    return (struct slice){bytes, protobuf_c_message_pack(message, bytes)};
}

static void take_dial(void *arg)
{
    struct wire *wire = arg;
    if (wire->server)
        pipe_send(&wire->down, link_on_accept, wire);
}

void port_on_dial(void *arg)
{
    struct wire *wire = arg;
    struct rpc_server *server = ports.servers[wire->up.to];
    if (!server || server->closed || server->process->dead || network_refuses(&wire->up)) {
        pipe_send(&wire->down, link_on_refusal, wire);
        return;
    }
    wire->server = server;
    LIST_INSERT_HEAD(&ports.wires, wire, entry);
    process_post(server->process, take_dial, wire);
    if (wire->caller->dead)
        port_on_close(wire);
}

static void take_close(void *arg)
{
    struct wire *wire = arg;
    const struct rpc_server *server = wire->server;
    if (!server)
        return;
    pipe_send(&wire->down, link_on_break, wire); /* first, as the process may die of a fuse here */
    LIST_REMOVE(wire, entry);
    wire->server = NULL;
    if (wire->owner)
        server->options->on_disconnect(server->options->arg, wire->owner);
    wire->owner = NULL;
}

void port_on_close(void *arg)
{
    struct wire *wire = arg;
    if (wire->server)
        process_post(wire->server->process, take_close, wire);
}

/* ---- Servers -------------------------------------------------------------------------------- */

struct rpc_server *rpc_server_open(uv_loop_t *loop, const struct rpc_server_options *options,
                                   struct error *error)
{
    (void)loop, (void)error;
    struct rpc_server *server = ports.servers[current->machine] = NEW(struct rpc_server);
    server->process = current;
    server->options = options;
    return server;
}

void rpc_server_route(struct rpc_server *server, const struct rpc_route *routes, size_t count,
                      void *arg)
{
    for (size_t i = 0; i < count; i++, server->route_count++) {
        server->routes[server->route_count].route = &routes[i];
        server->routes[server->route_count].arg = arg;
    }
}

void rpc_server_set_epoch(struct rpc_server *server, uint64_t epoch)
{
    server->epoch = epoch;
}

void rpc_server_close(struct rpc_server *server)
{
    server->closed = true;
    struct wire *wire, *next;
    LIST_FOREACH_SAFE(wire, &ports.wires, entry, next)
        if (wire->server == server)
            take_close(wire);
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static bool is_traced(const struct rpc_call *call)
{
    return world.tracing && call->method != &rpc_ping && call->method != &rpc_watch_active;
}

static void take_call(void *arg)
{
    struct rpc_call *call = arg;
    struct rpc_server *server = call->server = call->wire->server;
    if (!server || current->dead)
        return;
    size_t i = 0;
    while (i < server->route_count && server->routes[i].route->method != call->method)
        i++;
    require(i < server->route_count, "the simulated RMs have no route for %s", call->method->name);
    const struct rpc_route *route = server->routes[i].route;
    void *request = message_unpack(call->method->request, call->body);
    if (is_traced(call))
        trace(current->name, "<- %s: %s%s %s", call->wire->caller->name,
              call->resend ? "again " : "", call->method->name, message_words(request));
    call->arrived_step = world.step;
    if (server->options->admit(server->options->arg, call, route))
        route->handler(server->routes[i].arg, call, request);
    if (!call->answered)
        oracle_on_call_held(call);
    message_free(request);
}

void port_on_call(void *arg)
{
    struct rpc_call *call = arg;
    if (call->wire->server)
        process_post(call->wire->server->process, take_call, call);
}

size_t rpc_set_reply(struct rpc_call *call, const void *reply)
{
    call->code = RPC_OK;
    call->reply = wire_pack(reply);
    return call->reply.size;
}

static size_t set_error(struct rpc_call *call, enum rpc_code code, const char *format, va_list args)
{
    char message[256];
    vsnprintf(message, sizeof message, format, args);
    call->code = code;
    call->message = world_strdup(message);
    return strlen(message);
}

size_t rpc_set_error(struct rpc_call *call, enum rpc_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = set_error(call, code, format, args);
    va_end(args);
    return size;
}

static void trace_answer(const struct rpc_call *call)
{
    void *reply = call->code == RPC_OK ? message_unpack(call->method->reply, call->reply) : NULL;
    trace(current->name, "-> %s: %s %s", call->wire->caller->name, call->method->name,
          reply ? message_words(reply) : call->message);
    message_free(reply);
}

void rpc_finish(struct rpc_call *call)
{
    require(!call->answered, "%s answers a call twice", current->name);
    call->answered = true;
    call->epoch = call->server->epoch;
    if (!call->wire->server || current->dead)
        return;
    if (is_traced(call))
        trace_answer(call);
    oracle_on_answer(call);
    pipe_send(&call->wire->down, link_on_reply, call);
}

void rpc_reply(struct rpc_call *call, const void *reply)
{
    rpc_set_reply(call, reply);
    rpc_finish(call);
}

void rpc_fail(struct rpc_call *call, enum rpc_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_error(call, code, format, args);
    va_end(args);
    rpc_finish(call);
}

const char *rpc_call_token_id(const struct rpc_call *call)
{
    (void)call;
    return "";
}

bool rpc_call_is_resend(const struct rpc_call *call)
{
    return call->resend;
}

bool rpc_call_is_abandoned(const struct rpc_call *call)
{
    return !call->wire->server;
}

void rpc_call_set_owner(struct rpc_call *call, void *owner)
{
    call->wire->owner = owner;
}

void *rpc_call_owner(const struct rpc_call *call)
{
    return call->wire->owner;
}
