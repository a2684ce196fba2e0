/* /isActive and /health, for load balancers. They ask for no key, so they tell no more than that.
 */
#ifndef RM_ZKFC_PROBES_H
#define RM_ZKFC_PROBES_H

#include "rm/web/http.h"
#include "rm/zkfc/controller.h"

void probes_answer(struct exchange *exchange, const struct controller *controller, uint64_t now_ms);

#endif
