/* Serves stock Hadoop clients on the RM's `yarn` port, if it has one. docs/hadoop.md says how
 * YARN's terms map to minirm's. */
#ifndef RM_YARN_YARN_H
#define RM_YARN_YARN_H

#include "rm/server/server.h"

/* It must follow admin_service in main.c's list. */
extern const struct service yarn_service;

#endif
