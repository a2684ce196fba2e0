/* One connection to a real RPC server, over a socket pair. */
#ifndef TESTS_FUZZ_WIRE_H
#define TESTS_FUZZ_WIRE_H

#include "rm/rpc/serving.h"

/* For the server's listener, to which nobody connects. */
#define ANY_LOOPBACK_PORT                                                                          \
    {                                                                                              \
        .text = "127.0.0.1:0", .host = "127.0.0.1"                                                 \
    }

struct wire {
    int fd;
    struct buffer heard;
};

/* The server runs on libuv's default loop. */
struct wire wire_open(struct rpc_server *server);
/* Returns once the server has done all that it will, with its answers in `heard`. */
void wire_send(struct wire *wire, struct slice bytes);
/* The header of the next frame in `heard`, or NULL if there is none. Drops the frame. */
Ipc__ResponseHeader *wire_next(struct wire *wire, struct buffer *body);
/* Requires that the server then holds nothing of the connection. */
void wire_close(struct wire *wire, const struct rpc_server *server);

#endif
