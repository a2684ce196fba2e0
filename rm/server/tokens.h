/* Creating, renewing, revoking and listing delegation tokens. The store holds no token's secret,
 * which derives from the cluster key and the token's id: only whether the id is valid, and for
 * what.
 */
#ifndef RM_SERVER_TOKENS_H
#define RM_SERVER_TOKENS_H

#include "rm/server/server.h"

extern const struct service tokens_service;

#endif
