#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "rm/base/limits.h"
#include "rm/base/units.h"
#include "rm/rpc/serving.h"

enum {
    MIB = 1024 * 1024,
    FILE_SHARES = 32,
    WANTED_FILES = 64 * 1024,
};

static const struct tier_limits {
    const char *who;
    size_t file_shares; /* of the process's descriptors; three shares are left for its other work */
    size_t connections;
    size_t calls;
    size_t memory_bytes;
    uint64_t max_age_ms; /* 0: they stay, and it is a newcomer that is refused when it is full */
} limits[TIER_COUNT] = {
    [TIER_STRANGER] = {"callers that have not shown a key", 4, 4096, 0, 64 * MIB, MAX_HANDSHAKE_MS},
    [TIER_KEY] = {"holders of the cluster key", 22, 32768, 256 * 1024, 512 * MIB, 0},
    [TIER_TOKEN] = {"holders of tokens", 2, 4096, 64 * 1024, 128 * MIB, 0},
    /* Hadoop's clients ping once a minute while they wait. */
    [TIER_PLAIN] = {"Hadoop clients", 1, 1024, 16 * 1024, 128 * MIB, 150 * 1000},
};

static size_t raise_file_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {MIN(files.rlim_max, WANTED_FILES), files.rlim_max};
    if (raised.rlim_cur > files.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        files = raised;
    return MIN(files.rlim_cur, WANTED_FILES);
}

void tiers_init(struct rpc_server *server)
{
    size_t files = raise_file_limit();
    for (size_t i = 0; i < TIER_COUNT; i++) {
        size_t share = MAX(files * limits[i].file_shares / FILE_SHARES, 1);
        server->tiers[i].max_connections = MIN(share, limits[i].connections);
        TAILQ_INIT(&server->tiers[i].connections);
    }
}

/* ---- Connections ---------------------------------------------------------------------------- */

bool tier_is_full(const struct rpc_server *server, enum tier_kind kind)
{
    return server->tiers[kind].connection_count >= server->tiers[kind].max_connections;
}

static bool say_full(const struct rpc_server *server, enum tier_kind kind, struct error *error)
{
    size_t max = server->tiers[kind].max_connections;
    return error_set(error, "the RM is at its limit of %zu connections from %s%s", max,
                     limits[kind].who,
                     max < limits[kind].connections ? "; raise its limit on open files" : "");
}

bool tier_has_room(const struct connection *connection, enum tier_kind kind, struct error *error)
{
    if (tier_is_full(connection->server, kind))
        return say_full(connection->server, kind, error);
    if (kind != TIER_TOKEN)
        return true;
    size_t count = 0;
    const struct connection *other;
    TAILQ_FOREACH(other, &connection->server->tiers[kind].connections, in_tier)
        count += strcmp(other->token_id, connection->token_id) == 0;
    return count < MAX_TOKEN_CONNECTIONS ||
           error_set(error, "the RM is at its limit of %d connections with one token",
                     MAX_TOKEN_CONNECTIONS);
}

void tier_join(struct connection *connection, enum tier_kind kind)
{
    struct rpc_server *server = connection->server;
    struct tier *tier = &server->tiers[kind];
    if (tier_is_full(server, kind)) {
        struct error error;
        say_full(server, kind, &error);
        connection_refuse(TAILQ_FIRST(&tier->connections), error.message);
    }
    connection->tier = kind;
    connection->since_ms = uv_now(server->turn.loop);
    TAILQ_INSERT_TAIL(&tier->connections, connection, in_tier);
    tier->connection_count++;
}

void tier_leave(struct connection *connection)
{
    struct tier *tier = &connection->server->tiers[connection->tier];
    TAILQ_REMOVE(&tier->connections, connection, in_tier);
    tier->connection_count--;
    tier->memory_bytes -= connection->memory_bytes;
    connection->memory_bytes = 0;
}

bool tiers_sweep(struct rpc_server *server)
{
    bool any_left = false;
    for (size_t i = 0; i < TIER_COUNT; i++) {
        uint64_t max_age_ms = limits[i].max_age_ms;
        struct connection *oldest;
        while (max_age_ms && (oldest = TAILQ_FIRST(&server->tiers[i].connections))) {
            if (uv_now(server->turn.loop) - oldest->since_ms < max_age_ms) {
                any_left = true;
                break;
            }
            struct error error;
            error_set(&error, "it passed the limit of %s for %s", format_duration(max_age_ms).text,
                      i == TIER_STRANGER ? "a handshake" : "a silence");
            connection_refuse(oldest, error.message);
        }
    }
    return any_left;
}

/* ---- Calls and memory ----------------------------------------------------------------------- */

bool tier_takes_call(const struct connection *connection, struct error *error)
{
    const struct tier_limits *limit = &limits[connection->tier];
    return connection->server->tiers[connection->tier].calls <= limit->calls ||
           error_set(error, "the RM is at its limit of %zu calls in flight from %s", limit->calls,
                     limit->who);
}

void tier_count_memory(struct connection *connection)
{
    struct tier *tier = &connection->server->tiers[connection->tier];
    tier->memory_bytes -= connection->memory_bytes;
    connection->memory_bytes = channel_memory_bytes(connection->channel) + connection->held_bytes;
    tier->memory_bytes += connection->memory_bytes;
    if (tier->memory_bytes > limits[connection->tier].memory_bytes)
        lanes_wake(connection->server);
}

static struct connection *greediest(const struct tier *tier)
{
    struct connection *worst = TAILQ_FIRST(&tier->connections), *connection;
    TAILQ_FOREACH(connection, &tier->connections, in_tier)
        if (connection->memory_bytes > worst->memory_bytes)
            worst = connection;
    return worst;
}

/* Ceasing to read would not do: frames that are half read would then never be whole. */
void tiers_shed_memory(struct rpc_server *server)
{
    for (size_t i = 0; i < TIER_COUNT; i++) {
        while (server->tiers[i].memory_bytes > limits[i].memory_bytes) {
            struct error error;
            error_set(&error, "the RM is at its limit of %s of buffers for %s",
                      format_size(limits[i].memory_bytes).text, limits[i].who);
            connection_refuse(greediest(&server->tiers[i]), error.message);
        }
    }
}
