/* Runs ha.health-command. While it fails this RM stays out of elections and, if it is active, asks
 * its standbys to take over.
 */
#ifndef RM_SERVER_HEALTH_H
#define RM_SERVER_HEALTH_H

#include "rm/server/server.h"

extern const struct service health_service;

/* NULL while the command succeeds, or if there is none. */
const char *health_problem(const struct server *server);

#endif
