/* The EmbeddedElector: joins the election at start, and switches the RM's services on and off as
 * its terms begin and end.
 */
#ifndef RM_SERVER_ELECTOR_H
#define RM_SERVER_ELECTOR_H

#include "rm/server/server.h"

/* Runs an RM until it is told to stop, and returns its exit status. Services open, activate and
 * advance in the order given, and deactivate and close in the reverse. */
int elector_run(const struct config *config, const struct config_rm *self,
                const struct service *const *services, size_t count);

#endif
