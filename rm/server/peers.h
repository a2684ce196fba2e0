/* This RM's connections to the other RMs. They give the elector its evidence about the active. */
#ifndef RM_SERVER_PEERS_H
#define RM_SERVER_PEERS_H

#include "rm/server/server.h"

extern const struct service peers_service;

/* Whether some standby has lately told this RM that it could take over. */
bool peers_have_successor(const struct server *server);

#endif
