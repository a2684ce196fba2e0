/* Where the configuration file is. The caller frees each result. */
#ifndef RM_CONFIG_LOCATE_H
#define RM_CONFIG_LOCATE_H

#include "rm/base/error.h"

#define CONFIG_FILE_NAME "minirm.conf"

/* `path` (from --config), else $MINIRM_CONFIG, else NULL. */
char *config_named(const char *path);

/* The named file, else the local cluster's or the system's, whichever exists. NULL if neither or
 * both do. */
char *config_locate(const char *path, struct error *error);

/* The local cluster's directory, unless one is named. NULL if the user has no home. */
char *config_local_directory(void);

#endif
