/* Znodes in words. The caller frees each result. Pure. */
#ifndef STATESTORE_ADMIN_DESCRIBE_H
#define STATESTORE_ADMIN_DESCRIBE_H

#include "statestore/layout.h"

/* `reply` is a successful get of `path`. */
char *describe_content(const struct layout *layout, const char *path, const struct zk_reply *reply);
/* As an ACL is configured: "scheme:id:rwcda,...". */
char *describe_acl(struct zk_acl acl);

#endif
