/* The local cluster's private ZooKeeper: Debian's server, on loopback. */
#ifndef RM_CLI_CLUSTER_ZOOKEEPER_H
#define RM_CLI_CLUSTER_ZOOKEEPER_H

#include <stdint.h>

#include "rm/cli/cluster/local.h"

/* Names the package to install, if it is missing. */
bool zookeeper_is_installed(struct error *error);

/* Writes the settings of an ensemble whose servers take clients on these ports. */
bool zookeeper_configure(const struct local_cluster *cluster, const uint16_t *ports, unsigned count,
                         struct error *error);

/* The port on which a server takes clients; 0 if its settings cannot be read. */
uint16_t zookeeper_port(const struct local_cluster *cluster, const struct member *server);

/* Readies the server's data directory, and checks that it can start. */
bool zookeeper_prepare(const struct local_cluster *cluster, const struct member *server,
                       struct error *error);
/* The words before the server's settings file. Ends with NULL. */
extern char *const zookeeper_command[];

enum zookeeper_state {
    ZOOKEEPER_SILENT,
    ZOOKEEPER_WAITING, /* for its data to load, or for a quorum */
    ZOOKEEPER_SERVING,
};

enum zookeeper_state zookeeper_ask(uint16_t port);

#endif
