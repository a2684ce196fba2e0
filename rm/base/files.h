/* Paths and small files. These block, so an RM's loop does not call them. */
#ifndef RM_BASE_FILES_H
#define RM_BASE_FILES_H

#include <sys/types.h>

#include "rm/base/error.h"

/* Starts a relative path at the current directory. The caller frees the result. */
char *path_absolute(const char *path);

/* Like mkdir -p. `mode` is for the last directory. */
bool directory_create(const char *path, mode_t mode, struct error *error);

/* Readers see the old content or the new, never a part. It is not synced to disk. */
bool file_replace(const char *path, const char *text, struct error *error);

/* Renames a synced file within its directory, and syncs that, so that a crash leaves the old file
 * or the new. On failure, errno says why. */
bool file_rename_durably(const char *from, const char *to);

#endif
