/* The bash script that runs an application's command as YARN's NodeManager would. */
#ifndef RM_YARN_SCRIPT_H
#define RM_YARN_SCRIPT_H

#include "proto/yarn.pb-c.h"
#include "rm/base/error.h"

/* The same context always gives the same script, in whatever order it lists its variables. The
 * caller frees it. Returns NULL on error. */
char *script_make(const Yarn__LaunchContext *launch, struct error *error);

#endif
