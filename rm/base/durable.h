/* Putting a file in place so that a crash leaves either the old one or the new. */
#ifndef RM_BASE_DURABLE_H
#define RM_BASE_DURABLE_H

#include <stdbool.h>

/* Renames a synced file within its directory, and syncs that. On failure, errno says why. */
bool durable_rename(const char *from, const char *to);

#endif
