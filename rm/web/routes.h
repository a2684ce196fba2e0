/* Which view answers which request, and which requests get no view at all. */
#ifndef RM_WEB_ROUTES_H
#define RM_WEB_ROUTES_H

#include "rm/web/view.h"

/* Makes the next slice of the answer. Returns true if that speaks as the active. */
bool route_request(struct view *view);

#endif
