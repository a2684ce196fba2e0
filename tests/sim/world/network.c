#include "tests/sim/world/network.h"

#include <string.h>
#include <sys/param.h>

#include "tests/sim/world/process.h"

const char *const machine_names[MACHINES] = {"rm1", "rm2", "rm3", "node1", "node2",
                                             "zk1", "zk2", "zk3", "desk"};

static struct {
    uint64_t cut_until_us[MACHINES][MACHINES];
    uint64_t refused_until_us[MACHINES][MACHINES];
    uint64_t slowest_us; /* of ordinary messages */
    uint64_t stragglers; /* one message in this many is far slower */
} network;

void network_begin(void)
{
    memset(&network, 0, sizeof network);
    network.slowest_us = spread(100, MS(8));
    network.stragglers = spread(32, 4096);
}

static void extend(uint64_t *until_us, uint64_t for_us)
{
    *until_us = MAX(*until_us, world.now_us + for_us);
}

void network_cut(int from, int to, uint64_t for_us)
{
    extend(&network.cut_until_us[from][to], for_us);
}

void network_refuse(int from, int to, uint64_t for_us)
{
    extend(&network.refused_until_us[from][to], for_us);
}

void network_admit_all(void)
{
    memset(network.refused_until_us, 0, sizeof network.refused_until_us);
}

bool network_is_cut(const struct pipe *pipe)
{
    return world.now_us < network.cut_until_us[pipe->from][pipe->to];
}

bool network_refuses(const struct pipe *pipe)
{
    return world.now_us < network.refused_until_us[pipe->from][pipe->to];
}

uint64_t network_latency_us(void)
{
    return spread(20, one_in(network.stragglers) ? MS(64) : network.slowest_us);
}

void pipe_send(struct pipe *pipe, event_fn *arrive, void *message)
{
    if (!process_may_act())
        return;
    uint64_t leaves_us = MAX(world.now_us, network.cut_until_us[pipe->from][pipe->to]);
    if (current)
        leaves_us = MAX(leaves_us, current->paused_until_us);
    uint64_t arrives_us = leaves_us + network_latency_us();
    pipe->last_us = MAX(pipe->last_us, arrives_us);
    after(pipe->last_us - world.now_us, arrive, message);
}
