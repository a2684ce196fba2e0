/* The names by which the RMs' HTTP ports are known. HTTP asks for no key, so these checks are what
 * keeps a page from another site, open in an operator's browser, from reading the cluster.
 */
#ifndef RM_WEB_HOSTS_H
#define RM_WEB_HOSTS_H

#include "rm/config/config.h"

/* Whether a Host header means this RM, and not a stranger's name that was pointed at it. */
bool host_is_ours(const struct config *config, const struct config_rm *self, const char *header);

/* Whether an Origin header names a page that one of the RMs served. */
bool origin_is_ours(const struct config *config, const char *header);

/* "http://host:port", or NULL if `rm` serves no HTTP that a client of `self` could reach. The
 * caller frees it. */
char *http_url_of(const struct config_rm *rm, const struct config_rm *self);

#endif
