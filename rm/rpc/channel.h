/* A connected socket as two queues of bytes, with or without TLS in between.
 *
 * The owner pulls input, so it decides how much of the loop a peer gets. Output leaves by itself,
 * all that one turn of the loop added in one write. No write raises SIGPIPE.
 */
#ifndef RM_RPC_CHANNEL_H
#define RM_RPC_CHANNEL_H

#include <openssl/types.h>
#include <stdbool.h>
#include <uv.h>

#include "rm/rpc/buffer.h"
#include "rm/rpc/rpc.h"

struct channel;

struct channel_events {
    /* channel_read() has something to find. While paused: the peer has gone. */
    void (*on_readable)(void *arg);
    /* Optional. Some output has left. */
    void (*on_sent)(void *arg);
};

/* Takes over `fd`, and `ssl` unless that is NULL. A TLS client's handshake starts at once. */
struct channel *channel_open(uv_loop_t *loop, int fd, SSL *ssl, const struct channel_events *events,
                             void *arg);
/* Writes what it can, and closes. No event follows. The input stays valid for this turn. */
void channel_close(struct channel *channel);

/* Reads the socket once, and adds what that gives to the input. Returns RPC_OK, or RPC_BROKEN or
 * RPC_WRONG_KEY with the cause; even then the input may have grown. */
enum rpc_code channel_read(struct channel *channel, const char **cause);
void channel_pause(struct channel *channel, bool paused);

struct buffer *channel_input(struct channel *channel);
/* For appending, once it is established. */
struct buffer *channel_output(struct channel *channel);

/* It is plain, or its handshake is done. */
bool channel_is_established(const struct channel *channel);
const SSL *channel_tls(const struct channel *channel);
size_t channel_unsent_bytes(const struct channel *channel);
size_t channel_memory_bytes(const struct channel *channel);

#endif
