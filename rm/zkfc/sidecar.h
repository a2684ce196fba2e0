/* The controller's driver: it runs the commands, makes the commits and keeps the time. */
#ifndef RM_ZKFC_SIDECAR_H
#define RM_ZKFC_SIDECAR_H

#include "rm/config/config.h"

/* Runs until SIGTERM or SIGINT, and returns the exit status. Call it once, and then exit: so that a
 * restart causes no failover, an active's sidecar leaves its ZooKeeper session open. */
int sidecar_run(const struct config *config, const struct config_zkfc *service, const char *id);

#endif
