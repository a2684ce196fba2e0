/* The live page: its files, and the two calls that it polls. */
#include <stdlib.h>
#include <string.h>

#include "rm/base/units.h"
#include "rm/model/walk.h"
#include "rm/server/admin.h"
#include "rm/server/peers.h"
#include "rm/web/hosts.h"
#include "rm/web/view.h"

enum {
    SHOWN_FAILOVERS = 12,
    SHOWN_NODES = 96,
    SHOWN_QUEUES = 50,
    SHOWN_JOBS = 20,
};

static const unsigned char html[] = {
#include "rm/web/index.html.h"
};
static const unsigned char style[] = {
#include "rm/web/page.css.h"
};
static const unsigned char script[] = {
#include "rm/web/page.js.h"
};
static const unsigned char icon[] = {
#include "rm/web/icon.svg.h"
};

static void send_file(const struct view *view, const char *type, const void *bytes, size_t size)
{
    view_begin(view, 200, type);
    fwrite(bytes, 1, size, view->exchange->body);
}

void view_page(const struct view *view)
{
    send_file(view, "text/html; charset=utf-8", html, sizeof html);
}

void view_style(const struct view *view)
{
    send_file(view, "text/css; charset=utf-8", style, sizeof style);
}

void view_script(const struct view *view)
{
    send_file(view, "text/javascript; charset=utf-8", script, sizeof script);
}

void view_icon(const struct view *view)
{
    send_file(view, "image/svg+xml", icon, sizeof icon);
}

/* ---- /api/state ---- */

static const char *role_of(const Rm__RmStatus *status)
{
    if (!status)
        return "unreachable";
    return status->active ? "active" : *status->problem ? "unhealthy" : "standby";
}

static json_t *rm_json(const struct view *view, const struct config_rm *rm)
{
    struct server *server = view->server;
    Rm__RmStatus own = admin_status(server);
    if (own.active && !view->leading && !*own.problem)
        own.problem = "ZooKeeper has not confirmed that it still leads";
    own.active = view->leading;
    const Rm__RmStatus *status = rm == server->self ? &own : peers_status(server, rm);

    char *url = http_url_of(rm, server->self);
    json_t *json = json_pack("{ss ss ss? ss}", "id", rm->id, "address", rm->address.text, "url",
                             url, "role", role_of(status));
    free(url);
    if (status)
        json_object_update_new(json,
                               json_pack("{sI sI sb sb so}", "epoch", (json_int_t)status->epoch,
                                         "lag", (json_int_t)peers_lag(server, rm), "fit",
                                         status->fit, "zookeeper", status->zookeeper_connected,
                                         "problem", json_any_text(status->problem)));
    return json;
}

static json_t *rms_json(const struct view *view)
{
    json_t *rms = json_array();
    for (size_t i = 0; i < view->server->config->rm_count; i++)
        json_array_append_new(rms, rm_json(view, &view->server->config->rms[i]));
    return rms;
}

static json_t *zookeeper_json(const struct server *server)
{
    struct zkha_map_stats stats = zkha_map_stats(server->map);
    return json_pack("{sb ss sI sI}", "connected", zkha_state(server->ha)->connected, "servers",
                     server->config->zookeeper.servers, "batches", (json_int_t)stats.next_batch,
                     "bytes", (json_int_t)stats.journal_bytes);
}

static json_t *failovers_json(struct model *model)
{
    json_t *failovers = json_array();
    struct entry *entry;
    RB_FOREACH_REVERSE(entry, entry_tree, &model->failovers) {
        const Rm__Failover *failover = entry->record;
        json_array_append_new(
            failovers,
            json_pack("{sI sI so so so s[III]}", "epoch", (json_int_t)failover->epoch, "time",
                      (json_int_t)failover->at_ms, "from", json_any_text(failover->from), "to",
                      json_any_text(failover->to), "cause", json_any_text(failover->cause), "steps",
                      (json_int_t)failover->detect_us, (json_int_t)failover->elect_us,
                      (json_int_t)failover->activate_us));
        if (json_array_size(failovers) == SHOWN_FAILOVERS)
            break;
    }
    return failovers;
}

static json_t *use_json(struct resources used, struct resources capacity)
{
    return json_pack("{s[II] s[II]}", "vcores", (json_int_t)used.vcores,
                     (json_int_t)capacity.vcores, "memory", (json_int_t)used.memory_bytes,
                     (json_int_t)capacity.memory_bytes);
}

static void add_nodes(const struct view *view, bool troubled, json_t *nodes)
{
    struct node *node;
    RB_FOREACH(node, node_tree, &view->server->model->nodes) {
        if (json_array_size(nodes) == SHOWN_NODES)
            return;
        Rm__NodeInfo info = view_node_info(view, node);
        if (node->recorded && troubled == (info.state != RM__NODE_INFO__STATE__UP || *info.problem))
            json_array_append_new(nodes,
                                  json_pack("{so ss so si so}", "name", json_any_text(info.name),
                                            "state", node_state_name(info.state), "problem",
                                            json_any_text(info.problem), "tasks", info.tasks, "use",
                                            use_json(node->used, node->capacity)));
    }
}

/* Those in trouble come first, as a large cluster's are not all shown. */
static json_t *nodes_json(const struct view *view)
{
    struct node_totals totals = view_node_totals(view);
    json_t *shown = json_array();
    add_nodes(view, true, shown);
    add_nodes(view, false, shown);
    return json_pack("{si sI so so}", "count", view->server->model->node_count, "up",
                     (json_int_t)totals.by_state[RM__NODE_INFO__STATE__UP], "use",
                     use_json(totals.used, totals.capacity), "shown", shown);
}

static json_t *counts_json(const uint64_t counts[STATE_COUNT])
{
    json_t *json = json_object();
    for (Rm__State state = 0; state < RM__STATE__LOST; state++)
        json_object_set_new(json, job_state_name(state), json_integer((json_int_t)counts[state]));
    return json;
}

static json_t *queues_json(const struct model *model)
{
    json_t *shown = json_array();
    int count = 0;
    const struct queue *queue;
    TAILQ_FOREACH(queue, &model->queues, link) {
        if (count++ < SHOWN_QUEUES)
            json_array_append_new(shown, json_pack("{so si so so}", "name",
                                                   json_any_text(queue->name), "weight",
                                                   queue->weight, "jobs", counts_json(queue->jobs),
                                                   "use", use_json(queue->used, model->capacity)));
    }
    return json_pack("{si so}", "count", count, "shown", shown);
}

void view_state(const struct view *view)
{
    struct server *server = view->server;
    view_json(view,
              json_pack("{ss ss ss sb sI so so so so so so}", "cluster", server->config->cluster.id,
                        "version", MINIRM_VERSION, "id", server->self->id, "active", view->leading,
                        "epoch", (json_int_t)server->epoch, "rms", rms_json(view), "zookeeper",
                        zookeeper_json(server), "failovers", failovers_json(server->model), "nodes",
                        nodes_json(view), "queues", queues_json(server->model), "jobs",
                        counts_json(server->model->job_counts)));
}

/* ---- /api/jobs ---- */

static json_t *job_json(const struct view *view, struct job *job)
{
    struct job_view storage;
    const Rm__JobInfo *info = describe_job(view->server->model, job, &storage);
    struct short_text hint;
    const Rm__Counts *tasks = info->tasks;
    uint64_t unsuccessful = tasks->failed + tasks->killed + tasks->lost;
    return json_pack("{sI so so so ss so s[IIII] sI sI}", "id", (json_int_t)info->id, "name",
                     json_any_text(info->name), "user", json_any_text(info->user), "queue",
                     json_any_text(info->queue), "state", job_state_name(info->state), "reason",
                     json_any_text(view_reason(view, job, info->reason, &hint)), "tasks",
                     (json_int_t)tasks->succeeded, (json_int_t)unsuccessful,
                     (json_int_t)tasks->running, (json_int_t)tasks->pending, "submitted",
                     (json_int_t)info->submitted_ms, "finished", (json_int_t)info->finished_ms);
}

static bool is_found(const struct job *job, const char *text, uint64_t id)
{
    return !text || job->id == id || strcasestr(job->name, text) ||
           strcasecmp(job->user, text) == 0 || strcasecmp(job->queue->name, text) == 0;
}

/* The newest first, from job `from`. A search that runs out of time says where to go on. */
void view_jobs(const struct view *view)
{
    int64_t from = INT64_MAX;
    unsigned states = ~0U;
    if (!view_number(view, "from", &from) ||
        !view_choices(view, "state", &rm__state__descriptor, &states))
        return;
    const char *text = http_parameter(view->exchange, "search");
    int64_t id = 0;
    struct error error;
    parse_integer(text ? text : "", 1, INT64_MAX, &id, &error);

    json_t *jobs = json_array();
    struct job_walk walk = walk_start(view->server->model, states, (uint64_t)from, true);
    struct job *job = walk_next(&walk);
    for (bool goes_on = true; job && goes_on; job = walk_next(&walk)) {
        if (is_found(job, text, (uint64_t)id))
            json_array_append_new(jobs, job_json(view, job));
        goes_on = json_array_size(jobs) < SHOWN_JOBS && !http_out_of_time(view->exchange);
    }
    view_json(view, json_pack("{so sI}", "jobs", jobs, "next", (json_int_t)(job ? job->id : 0)));
}
