/* YARN's REST for applications: jobs, as rm/yarn/ describes them. */
#include <string.h>
#include <strings.h>

#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/model/walk.h"
#include "rm/web/view.h"
#include "rm/yarn/application.h"

static json_t *tags_json(const Yarn__Report *report)
{
    char *tags = NULL;
    for (size_t i = 0; i < report->n_tags; i++)
        text_append(&tags, ",", report->tags[i]);
    json_t *json = json_any_text(tags ? tags : "");
    free(tags);
    return json;
}

static json_t *app_json(const struct view *view, const struct job *job, const Yarn__Report *report)
{
    int64_t until_ms = report->finish_ms ? report->finish_ms : (int64_t)wall_clock_ms();
    struct short_text hint;
    json_t *app = json_pack(
        "{ss so so so ss ss sf so so so si}", "id", application_format_id(report->id).text, "user",
        json_any_text(report->user), "name", json_any_text(report->name), "queue",
        json_any_text(report->queue), "state", enum_name(&yarn__state__descriptor, report->state),
        "finalStatus", enum_name(&yarn__report__final_status__descriptor, report->final_status),
        "progress", 100.0 * report->progress, "diagnostics",
        json_any_text(view_reason(view, job, report->diagnostics, &hint)), "applicationType",
        json_any_text(report->type), "applicationTags", tags_json(report), "priority",
        job->priority);
    json_object_update_new(
        app,
        json_pack("{sI ss ss sI sI sI sI sI si si sI}", "clusterId",
                  (json_int_t)report->id->cluster_timestamp, "trackingUrl", "", "amHostHttpAddress",
                  "", "startedTime", (json_int_t)report->start_ms, "launchTime",
                  (json_int_t)report->launch_ms, "finishedTime", (json_int_t)report->finish_ms,
                  "elapsedTime", (json_int_t)(until_ms - report->start_ms), "allocatedMB",
                  (json_int_t)report->usage->used->memory_mib, "allocatedVCores",
                  report->usage->used->vcores, "runningContainers", report->usage->containers,
                  "jobId", (json_int_t)job->id));
    return app;
}

/* ---- The list ---- */

struct filter {
    unsigned states, final_statuses;
    const char *user, *queue, *name, *types, *tags; /* NULL: any */
    int64_t started[2], finished[2];
    int64_t limit;
};

static bool read_filter(const struct view *view, struct filter *filter)
{
    const struct exchange *exchange = view->exchange;
    *filter = (struct filter){.states = ~0U,
                              .final_statuses = ~0U,
                              .user = http_parameter(exchange, "user"),
                              .queue = http_parameter(exchange, "queue"),
                              .name = http_parameter(exchange, "name"),
                              .types = http_parameter(exchange, "applicationTypes"),
                              .tags = http_parameter(exchange, "applicationTags"),
                              .started = {0, INT64_MAX},
                              .finished = {0, INT64_MAX},
                              .limit = INT64_MAX};
    return view_choices(view, "state", &yarn__state__descriptor, &filter->states) &&
           view_choices(view, "states", &yarn__state__descriptor, &filter->states) &&
           view_choices(view, "finalStatus", &yarn__report__final_status__descriptor,
                        &filter->final_statuses) &&
           view_number(view, "startedTimeBegin", &filter->started[0]) &&
           view_number(view, "startedTimeEnd", &filter->started[1]) &&
           view_number(view, "finishedTimeBegin", &filter->finished[0]) &&
           view_number(view, "finishedTimeEnd", &filter->finished[1]) &&
           view_number(view, "limit", &filter->limit);
}

static bool is_within(uint64_t ms, const int64_t range[2])
{
    return (int64_t)ms >= range[0] && (int64_t)ms <= range[1];
}

/* What can be told without the cost of a report. */
static bool passes_job(const struct filter *filter, const struct job *job)
{
    return (!filter->user || strcmp(filter->user, job->user) == 0) &&
           (!filter->queue ||
            strcasecmp(application_queue(filter->queue), job->queue->name) == 0) &&
           (!filter->name || strcmp(filter->name, job->name) == 0) &&
           is_within(job->submitted_ms, filter->started) &&
           is_within(job->finished_ms, filter->finished);
}

static bool passes_report(const struct filter *filter, const Yarn__Report *report)
{
    bool is_tagged = !filter->tags;
    for (size_t i = 0; i < report->n_tags; i++)
        is_tagged |= text_list_has(filter->tags, report->tags[i]);
    return is_tagged && (!filter->types || text_list_has(filter->types, report->type));
}

static void list_app(const struct view *view, const struct filter *filter, struct job *job)
{
    struct application_view storage;
    const Yarn__Report *report = application_describe(view->server->model, job, &storage);
    if (passes_report(filter, report))
        view_list_add(view, app_json(view, job, report));
    application_view_free(&storage);
}

void view_apps(const struct view *view)
{
    struct filter filter;
    if (!read_filter(view, &filter))
        return;
    struct exchange *exchange = view->exchange;
    uint64_t from = exchange->slices ? exchange->cursor.id : UINT64_MAX;
    unsigned states = application_job_states(filter.states, filter.final_statuses);
    struct job_walk walk = walk_start(view->server->model, states, from, true);
    struct job *job = filter.limit ? walk_next(&walk) : NULL;
    view_list_begin(view, "apps", "app");
    for (bool goes_on = true; job && goes_on; goes_on = !http_out_of_time(exchange)) {
        if (passes_job(&filter, job))
            list_app(view, &filter, job);
        job = exchange->cursor.count < (uint64_t)filter.limit ? walk_next(&walk) : NULL;
    }
    exchange->cursor.id = job ? job->id : 0;
    view_list_end(view, job);
}

/* ---- One application ---- */

/* NULL after refusing the request. */
static struct job *find_app(const struct view *view)
{
    Yarn__ApplicationId id;
    if (!application_parse_id(view->name, &id)) {
        view_exception(view, 400, "'%.64s' is not an id such as application_0_0001", view->name);
        return NULL;
    }
    struct job *job = application_find(view->server->model, &id);
    if (!job)
        view_exception(view, 404, "app with id: %s not found", view->name);
    return job;
}

void view_app(const struct view *view)
{
    struct job *job = find_app(view);
    if (!job)
        return;
    struct application_view storage;
    const Yarn__Report *report = application_describe(view->server->model, job, &storage);
    view_json(view, json_pack("{so}", "app", app_json(view, job, report)));
    application_view_free(&storage);
}

void view_app_state(const struct view *view)
{
    const struct job *job = find_app(view);
    if (job)
        view_json(view, json_pack("{ss}", "state",
                                  enum_name(&yarn__state__descriptor, application_state(job))));
}
