#include "rm/web/routes.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/web/hosts.h"

enum speaker {
    ANYONE, /* the answer does not depend on the role */
    EITHER, /* the active, or a standby in its own name */
    ACTIVE, /* a standby sends the caller there */
};

static const struct route {
    const char *path; /* a '*' stands for one segment */
    view_fn *view;
    enum speaker speaker;
} routes[] = {
    {"/", view_page, ANYONE},
    {"/page.css", view_style, ANYONE},
    {"/page.js", view_script, ANYONE},
    {"/icon.svg", view_icon, ANYONE},
    {"/api/state", view_state, EITHER},
    {"/api/jobs", view_jobs, EITHER},
    {"/metrics", view_metrics, EITHER},
    {"/health", view_health, ANYONE},
    {"/isActive", view_is_active, EITHER},
    {"/cluster", view_page, ACTIVE}, /* YARN's clients look for the active here */
    {"/ws/v1/cluster", view_cluster_info, ACTIVE},
    {"/ws/v1/cluster/info", view_cluster_info, EITHER},
    {"/ws/v1/cluster/metrics", view_cluster_metrics, ACTIVE},
    {"/ws/v1/cluster/nodes", view_nodes, ACTIVE},
    {"/ws/v1/cluster/nodes/*", view_node, ACTIVE},
    {"/ws/v1/cluster/apps", view_apps, ACTIVE},
    {"/ws/v1/cluster/apps/*", view_app, ACTIVE},
    {"/ws/v1/cluster/apps/*/state", view_app_state, ACTIVE},
};

/* Sets *name, which the caller frees, if the pattern has a '*'. */
static bool matches(const char *pattern, const char *path, char **name)
{
    size_t fixed = strcspn(pattern, "*");
    if (strncmp(path, pattern, fixed) != 0)
        return false;
    size_t length = pattern[fixed] ? strcspn(path + fixed, "/") : 0;
    const char *tail = pattern[fixed] ? pattern + fixed + 1 : "";
    const char *rest = path + fixed + length;
    if (strncmp(rest, tail, strlen(tail)) != 0)
        return false;
    rest += strlen(tail);
    if (*rest && (strcmp(rest, "/") != 0 || strncmp(pattern, "/ws/", strlen("/ws/")) != 0))
        return false;
    *name = xasprintf("%.*s", (int)length, path + fixed);
    return true;
}

static void add_common_headers(const struct view *view)
{
    struct exchange *exchange = view->exchange;
    const char *origin = http_header(exchange, "Origin");
    http_add_header(exchange, "Cache-Control", "no-store");
    http_add_header(exchange, "X-Content-Type-Options", "nosniff");
    /* The page asks the other RMs too, and a policy cannot name an IPv6 address. */
    http_add_header(exchange, "Content-Security-Policy",
                    "default-src 'self'; connect-src *; base-uri 'none'; frame-ancestors 'none'");
    if (origin && origin_is_ours(view->server->config, origin))
        http_add_header(exchange, "Access-Control-Allow-Origin", origin);
}

/* Refuses the request, and returns false, unless it is one to read from this RM. */
static bool admit(const struct view *view)
{
    struct exchange *exchange = view->exchange;
    /* A health checker may send no Host. A browser always does. */
    const char *host = http_header(exchange, "Host");
    if (host && !host_is_ours(view->server->config, view->server->self, host)) {
        view_text(view, 403,
                  "This RM does not know itself by the name in the Host header. If the "
                  "name is yours, add it to http.hosts in the configuration.\n");
        return false;
    }
    if (strcmp(exchange->method, "GET") != 0 && strcmp(exchange->method, "HEAD") != 0) {
        http_add_header(exchange, "Allow", "GET, HEAD");
        view_text(view, 405, "HTTP is read-only here. Use the minirm command to make changes.\n");
        return false;
    }
    return true;
}

static void send_to_active(const struct view *view)
{
    const struct server *server = view->server;
    struct error error;
    const struct config_rm *leader =
        config_find_rm(server->config, zkha_state(server->ha)->leader, &error);
    bool is_known = leader && leader != server->self;
    char *url = is_known ? http_url_of(leader, server->self) : NULL;
    if (url) {
        text_append(&url, "", view->exchange->target);
        http_add_header(view->exchange, "Location", url);
        view_text(view, 307, "This is standby RM. The redirect url is: %s\n", url);
    } else if (is_known) {
        view_text(view, 503, "This RM stands by. Ask %s, on its own host.\n", leader->id);
    } else {
        http_add_header(view->exchange, "Retry-After", "1");
        view_text(view, 503, "No RM is known to be active. `minirm check` looks for the cause.\n");
    }
    free(url);
}

bool route_request(struct view *view)
{
    if (view->exchange->slices == 0) {
        add_common_headers(view);
        if (!admit(view))
            return false;
    }
    char *name = NULL;
    const struct route *route = routes;
    while (route < routes + COUNT_OF(routes) && !matches(route->path, view->exchange->path, &name))
        route++;
    if (!name || view->exchange->target[0] != '/') {
        view_exception(view, 404,
                       "there is nothing at this path; see /, /metrics and /ws/v1/cluster");
        free(name);
        return false;
    }
    view->name = name;
    if (route->speaker == ACTIVE && !view->leading)
        send_to_active(view);
    else
        route->view(view);
    free(name);
    return view->leading && route->speaker != ANYONE;
}
