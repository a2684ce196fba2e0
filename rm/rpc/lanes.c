/* However many connections have however much to say, a turn of the loop gives each lane about a
 * millisecond. So the election's timers, commits and pings are never far off, and no kind of caller
 * can starve another. Within a lane, connections take turns. */
#include "rm/rpc/serving.h"

enum {
    SHARE_NS = 1000 * 1000
};

void lanes_init(struct rpc_server *server)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        TAILQ_INIT(&server->lanes[i].waiting);
}

static void run(struct lane *lane, struct connection *connection)
{
    uint64_t start_ns = uv_hrtime();
    lanes_wake(connection->server);
    connection_serve(connection, start_ns + SHARE_NS - lane->spent_ns);
    lane->spent_ns += uv_hrtime() - start_ns;
}

static void on_turn(uv_idle_t *turn)
{
    struct rpc_server *server = turn->data;
    uv_idle_stop(turn);
    tiers_shed_memory(server);
    for (struct lane *lane = server->lanes; lane < server->lanes + LANE_COUNT; lane++) {
        lane->spent_ns = 0;
        while (lane->spent_ns < SHARE_NS && !TAILQ_EMPTY(&lane->waiting)) {
            struct connection *connection = TAILQ_FIRST(&lane->waiting);
            lane_leave(connection);
            run(lane, connection);
        }
    }
}

void lanes_wake(struct rpc_server *server)
{
    uv_idle_start(&server->turn, on_turn);
}

void lane_serve(struct connection *connection)
{
    struct lane *lane = &connection->server->lanes[connection->lane];
    if (lane->spent_ns < SHARE_NS && TAILQ_EMPTY(&lane->waiting))
        run(lane, connection);
    else
        lane_enqueue(connection);
}

void lane_enqueue(struct connection *connection)
{
    if (connection->waiting_in)
        return;
    connection->waiting_in = &connection->server->lanes[connection->lane];
    TAILQ_INSERT_TAIL(&connection->waiting_in->waiting, connection, in_lane);
    channel_pause(connection->channel, true);
    lanes_wake(connection->server);
}

void lane_leave(struct connection *connection)
{
    if (connection->waiting_in)
        TAILQ_REMOVE(&connection->waiting_in->waiting, connection, in_lane);
    connection->waiting_in = NULL;
}
