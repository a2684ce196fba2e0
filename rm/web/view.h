/* A view writes one slice of the answer to a request. It changes nothing, and shows no job's
 * command, environment, paths or output.
 */
#ifndef RM_WEB_VIEW_H
#define RM_WEB_VIEW_H

#include <jansson.h>

#include "rm/base/units.h"
#include "rm/model/describe.h"
#include "rm/server/server.h"
#include "rm/web/http.h"
#include "rm/web/measures.h"

struct view {
    struct server *server;
    const struct measures *measures;
    struct exchange *exchange;
    const char *name; /* what the '*' in the route's path stands for */
    /* It may speak as the active: what it writes leaves only once a commit has confirmed that. */
    bool leading;
};

typedef void view_fn(const struct view *view);

/* page.c */
view_fn view_page, view_style, view_script, view_icon, view_state, view_jobs;
/* probes.c */
view_fn view_is_active, view_health;
/* metrics.c */
view_fn view_metrics;
/* rest.c */
view_fn view_cluster_info, view_cluster_metrics, view_nodes, view_node;
/* apps.c */
view_fn view_apps, view_app, view_app_state;

/* ---- What views share ---- */

void view_begin(const struct view *view, unsigned status, const char *type);
__attribute__((format(printf, 3, 4))) void view_text(const struct view *view, unsigned status,
                                                     const char *format, ...);
/* Hadoop's RemoteException, for status 400 or 404. */
__attribute__((format(printf, 3, 4))) void view_exception(const struct view *view, unsigned status,
                                                          const char *format, ...);

/* These take the caller's reference. */
void view_json(const struct view *view, json_t *value);
/* A list too long for one slice: {"OUTER":{"INNER":[...]}}. Call the first and the last in every
 * slice. exchange->cursor.count counts the items. */
void view_list_begin(const struct view *view, const char *outer, const char *inner);
void view_list_add(const struct view *view, json_t *item);
void view_list_end(const struct view *view, bool more);

json_t *json_any_text(const char *text);

/* Both leave the result alone if there is no such parameter, and refuse the request and return
 * false if it is bad. The second reads a list of names, and sets bit n for the value n. */
bool view_number(const struct view *view, const char *parameter, int64_t *number);
bool view_choices(const struct view *view, const char *parameter,
                  const ProtobufCEnumDescriptor *choices, unsigned *chosen);

/* What may be shown of a job's `reason`. It can point into `hint`. */
const char *view_reason(const struct view *view, const struct job *job, const char *reason,
                        struct short_text *hint);
Rm__NodeInfo view_node_info(const struct view *view, const struct node *node);

enum {
    NODE_STATE_COUNT = RM__NODE_INFO__STATE__LOST + 1
};

struct node_totals {
    uint64_t by_state[NODE_STATE_COUNT];
    struct resources capacity, used; /* of the nodes that are not lost */
};

struct node_totals view_node_totals(const struct view *view);

/* "PENDING", "DRAINING". */
const char *enum_name(const ProtobufCEnumDescriptor *type, int value);
const char *job_state_name(Rm__State state);
const char *node_state_name(Rm__NodeInfo__State state);

#endif
