/* For load balancers. */
#include "rm/server/admin.h"
#include "rm/web/view.h"

/* The words and the 405 are Hadoop's. */
void view_is_active(const struct view *view)
{
    http_add_header(view->exchange, "Connection", "close");
    if (view->leading)
        view_text(view, 200, "I am Active!");
    else
        view_text(view, 405, "I am not Active!");
}

void view_health(const struct view *view)
{
    Rm__RmStatus status = admin_status(view->server);
    if (*status.problem)
        view_text(view, 503, "%s is unhealthy: %s\n", status.rm_id, status.problem);
    else
        view_text(view, 200, "%s is healthy\n", status.rm_id);
}
