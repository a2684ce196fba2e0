/* TCP ports on 127.0.0.1. */
#ifndef RM_CLI_CLUSTER_PORTS_H
#define RM_CLI_CLUSTER_PORTS_H

#include <stdbool.h>
#include <stdint.h>

/* A free port, another at each call; 0 if there is none. It lies below the range that the kernel
 * hands to outgoing connections, so that it is still free when the cluster next comes up. */
uint16_t port_pick(void);

bool port_is_free(uint16_t port);

/* A connected socket whose reads give up after a second, or -1. */
int port_connect(uint16_t port);

#endif
