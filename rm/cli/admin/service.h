/* The ha commands for a service that minirm-zkfc guards. They talk only to ZooKeeper. */
#ifndef RM_CLI_ADMIN_SERVICE_H
#define RM_CLI_ADMIN_SERVICE_H

#include "rm/base/args.h"

extern const struct arg_option service_options[];          /* --service */
extern const struct arg_option service_failover_options[]; /* that, --fenced and --force */

int service_status(const struct args *args);
int service_history(const struct args *args);
int service_failover(const struct args *args);

#endif
