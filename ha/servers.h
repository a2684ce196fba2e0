/* Lists of ZooKeeper servers: "host:port,[ipv6]:port,host". The port defaults to 2181. */
#ifndef HA_SERVERS_H
#define HA_SERVERS_H

#include <zkha.h>

bool ha_servers_check(const char *servers, struct zkha_error *error);

/* Looks the names up, which can block, and returns numeric addresses in the form that libzookeeper
 * reads; the caller frees them. Returns NULL if no name resolves. */
char *ha_servers_resolve(const char *servers);

#endif
