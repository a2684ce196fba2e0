/* The machines, and connections between them that keep order and never lose half a stream. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "tests/sim/world/world.h"

enum {
    MOST_RMS = 3,
    MOST_NODES = 2,
    ZK_SERVERS = 3,
};

/* Machines are numbered from these. */
enum {
    FIRST_RM = 0,
    FIRST_NODE = FIRST_RM + MOST_RMS,
    FIRST_ZK = FIRST_NODE + MOST_NODES,
    DESK = FIRST_ZK + ZK_SERVERS, /* where the users and the operator are */
    MACHINES,
};

extern const char *const machine_names[MACHINES];

/* One direction of a connection. */
struct pipe {
    int from, to;
    uint64_t last_us; /* when the last message arrives */
};

void network_begin(void);

/* What is sent this way meanwhile arrives only afterwards, as TCP would have it. */
void network_cut(int from, int to, uint64_t for_us);
/* New connections are refused, as by a firewall. */
void network_refuse(int from, int to, uint64_t for_us);
void network_admit_all(void);
bool network_is_cut(const struct pipe *pipe);
bool network_refuses(const struct pipe *pipe);

uint64_t network_latency_us(void);
/* `arrive` runs outside any process. A process that has died sends nothing. */
void pipe_send(struct pipe *pipe, event_fn *arrive, void *message);

#endif
