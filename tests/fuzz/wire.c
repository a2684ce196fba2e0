#include "tests/fuzz/wire.h"

#include <unistd.h>

#include "rm/base/limits.h"
#include "tests/fuzz/fuzz.h"

struct wire wire_open(struct rpc_server *server)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    connection_open(server, ends[0], &(union endpoint){.v4 = {.sin_family = AF_INET}});
    return (struct wire){.fd = ends[1]};
}

static bool hear(struct wire *wire)
{
    static uint8_t bytes[16 * 1024];
    ssize_t size = read(wire->fd, bytes, sizeof bytes);
    if (size > 0)
        buffer_append(&wire->heard, bytes, (size_t)size);
    return size > 0;
}

void wire_send(struct wire *wire, struct slice bytes)
{
    if (bytes.size > 0) /* this fails once the server has closed its end */
        send(wire->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    do
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    while (hear(wire) || uv_backend_timeout(uv_default_loop()) == 0);
}

Ipc__ResponseHeader *wire_next(struct wire *wire, struct buffer *body)
{
    if (wire->heard.size == 0)
        return NULL;
    struct slice frame, packed = {0};
    REQUIRE(frame_find(buffer_bytes(&wire->heard), MAX_REPLY_BYTES, &frame) == FRAME_WHOLE);
    Ipc__ResponseHeader *header = frame_parse_response(frame, &packed);
    REQUIRE(header);
    REQUIRE(header->status == IPC__RESPONSE_HEADER__STATUS__SUCCESS || *header->message);
    buffer_clear(body);
    buffer_append(body, packed.data, packed.size);
    buffer_consume(&wire->heard, FRAME_LENGTH_BYTES + frame.size);
    return header;
}

void wire_close(struct wire *wire, const struct rpc_server *server)
{
    shutdown(wire->fd, SHUT_WR);
    wire_send(wire, (struct slice){0});
    close(wire->fd);
    buffer_clear(&wire->heard);
    const struct tier *tier = &server->tiers[TIER_PLAIN];
    REQUIRE(tier->connection_count == 0 && tier->calls == 0 && tier->memory_bytes == 0);
}
