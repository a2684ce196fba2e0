/* minirm ha watch. watch.c keeps a picture of the cluster; screen.c and changes.c show it. */
#ifndef RM_CLI_WATCH_WATCH_H
#define RM_CLI_WATCH_WATCH_H

#include "rm/base/args.h"

extern const struct command ha_watch_command;

#endif
