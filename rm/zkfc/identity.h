/* What lets a restarted sidecar take its own lock back at once: proof that the old process is gone.
 */
#ifndef RM_ZKFC_IDENTITY_H
#define RM_ZKFC_IDENTITY_H

#include "rm/base/error.h"

/* Returns an address for zkha_options that no other process can have while this one lives, and that
 * the next one for this member on this host will have too; NULL if it is taken. Free it. */
char *identity_claim(const char *group_id, const char *member_id, struct error *error);

#endif
