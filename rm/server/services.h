/* The RM's services that others need nothing of. */
#ifndef RM_SERVER_SERVICES_H
#define RM_SERVER_SERVICES_H

#include "rm/server/server.h"

extern const struct service hint_service;     /* tells clients which RM is active */
extern const struct service history_service;  /* stores how each term began */
extern const struct service submit_service;   /* submit, rerun, kill */
extern const struct service query_service;    /* status, list, nodes, summary */
extern const struct service wait_service;     /* wait */
extern const struct service drain_service;    /* drain, undrain, nodes remove */
extern const struct service output_service;   /* relays tasks' output from agents */
extern const struct service liveness_service; /* finds nodes unreachable, then lost */
extern const struct service dispatch_service; /* moves jobs along */

/* As `minirm ha history` shows it. */
const char *history_cause_name(enum zkha_cause cause);

#endif
