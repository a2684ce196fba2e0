/* This RM's connections to the other RMs. They give the elector its evidence about the active. */
#ifndef RM_SERVER_PEERS_H
#define RM_SERVER_PEERS_H

#include "proto/admin.pb-c.h"
#include "rm/server/server.h"

extern const struct service peers_service;

/* Whether some standby has lately told this RM that it could take over. */
bool peers_have_successor(const struct server *server);

/* What another RM said of itself within the last second or so; NULL if it is out of touch. */
const Rm__RmStatus *peers_status(const struct server *server, const struct config_rm *rm);
/* How many batches an RM, this one included, was behind the leader; 0 if that is not known. */
uint64_t peers_lag(const struct server *server, const struct config_rm *rm);

#endif
