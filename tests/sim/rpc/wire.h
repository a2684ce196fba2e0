/* Connections between links (link.c) and servers (server.c). The two stand in for rm/rpc's sockets,
 * TLS and framing; the failover client above them, and every handler, is the product's. */
#ifndef SIM_WIRE_H
#define SIM_WIRE_H

#include "rm/rpc/buffer.h"
#include "rm/rpc/rpc.h"
#include "tests/sim/world/process.h"

struct wire {
    LIST_ENTRY(wire) entry;
    struct pipe up, down;
    struct process *caller;
    struct rpc_link *link;     /* NULL once the caller has left */
    struct rpc_server *server; /* NULL unless the server has it open */
    void *owner;
};

/* A call, there and back. */
struct rpc_call {
    struct wire *wire;
    const struct rpc_method *method;
    struct slice body;
    bool resend;

    /* The link's. */
    TAILQ_ENTRY(rpc_call) entry;
    rpc_done_fn *done;
    void *arg;
    bool ended;
    uint64_t due_ms;

    /* The server's. */
    struct rpc_server *server;
    uint64_t arrived_step;
    bool answered;
    enum rpc_code code;
    const char *message;
    struct slice reply;
    uint64_t epoch;
};

void wire_begin(void);
struct wire *wire_new(struct rpc_link *link, int machine);
/* Closes what a dead process had open. */
void wire_sever(const struct process *process);
/* Resets every connection from one machine to another. */
void wire_reset(int from, int to);

struct slice wire_pack(const void *message);

/* Arriving at a server. */
void port_on_dial(void *arg);  /* a wire */
void port_on_call(void *arg);  /* a call */
void port_on_close(void *arg); /* a wire */

/* Arriving at a link. */
void link_on_accept(void *arg);  /* a wire */
void link_on_refusal(void *arg); /* a wire */
void link_on_break(void *arg);   /* a wire */
void link_on_reply(void *arg);   /* a call */

#endif
