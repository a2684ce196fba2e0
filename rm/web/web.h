/* minirmd's HTTP port: the live page, YARN's REST, metrics, and probes for load balancers. */
#ifndef RM_WEB_WEB_H
#define RM_WEB_WEB_H

#include "rm/server/server.h"

extern const struct service web_service;

#endif
