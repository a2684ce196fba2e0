/* /metrics, in Prometheus's text format. Every label's value is a checked name or a constant. */
#include <ctype.h>
#include <inttypes.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/server/admin.h"
#include "rm/server/peers.h"
#include "rm/server/services.h"
#include "rm/web/view.h"

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void gauge(FILE *out, const char *name, uint64_t value, const char *help)
{
    declare(out, name, "gauge", help);
    fprintf(out, "%s %" PRIu64 "\n", name, value);
}

static void labelled(FILE *out, const char *name, const char *label, const char *text,
                     uint64_t value)
{
    fprintf(out, "%s{%s=\"%s\"} %" PRIu64 "\n", name, label, text, value);
}

static void histogram(FILE *out, const char *name, const struct histogram *values, const char *help)
{
    declare(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        count += values->counts[i];
        fprintf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, values->bounds[i], count);
    }
    count += values->counts[HISTOGRAM_BUCKETS];
    fprintf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    fprintf(out, "%s_sum %.6f\n%s_count %" PRIu64 "\n", name, values->sum, name, count);
}

static struct short_text lower_case(const char *text)
{
    struct short_text lower = {""};
    for (size_t i = 0; text[i]; i++)
        lower.text[i] = (char)tolower((unsigned char)text[i]);
    return lower;
}

static void print_process(FILE *out, const struct view *view)
{
    size_t resident = 0;
    uv_resident_set_memory(&resident);
    declare(out, "minirm_info", "gauge", "Which RM this is.");
    fprintf(out, "minirm_info{cluster=\"%s\",rm=\"%s\",version=\"%s\"} 1\n",
            view->server->config->cluster.id, view->server->self->id, MINIRM_VERSION);
    gauge(out, "process_start_time_seconds", view->measures->started_ms / 1000,
          "When this process started.");
    gauge(out, "process_resident_memory_bytes", resident, "The memory that this process holds.");
    histogram(out, "minirm_loop_turn_cpu_seconds", &view->measures->turn_seconds,
              "The work in each turn of the event loop, which all else waits for.");
}

static void print_election(FILE *out, const struct view *view)
{
    Rm__RmStatus status = admin_status(view->server);
    gauge(out, "minirm_active", view->leading, "1 on the active RM, confirmed by a commit.");
    gauge(out, "minirm_healthy", !*status.problem, "1 if nothing is wrong with this RM.");
    gauge(out, "minirm_standby_ready", status.fit && !status.active,
          "1 on a standby that could take over now.");
    gauge(out, "minirm_epoch", status.epoch, "The newest epoch that this RM has seen.");
    gauge(out, "minirm_zookeeper_connected", status.zookeeper_connected,
          "1 while this RM is connected to ZooKeeper.");
    gauge(out, "minirm_standby_lag_batches", peers_lag(view->server, view->server->self),
          "How far this RM was behind the active at its last ping.");

    declare(out, "minirm_failovers_total", "counter", "Times that this process took over.");
    for (enum zkha_cause cause = ZKHA_CAUSE_FIRST + 1; (int)cause < CAUSE_COUNT; cause++)
        labelled(out, "minirm_failovers_total", "cause", history_cause_name(cause),
                 view->measures->takeovers[cause]);
    histogram(out, "minirm_failover_duration_seconds", &view->measures->failover_seconds,
              "From the old active's last sign of life until this process served.");
}

static void print_store(FILE *out, const struct view *view)
{
    struct zkha_map_stats stats = zkha_map_stats(view->server->map);
    declare(out, "minirm_fenced_writes_total", "counter",
            "Writes that ZooKeeper refused because this RM had been deposed.");
    fprintf(out, "minirm_fenced_writes_total %" PRIu64 "\n", stats.fenced_writes);
    histogram(out, "minirm_commit_duration_seconds", &view->measures->commit_seconds,
              "From sending a write to ZooKeeper until its answer.");
    histogram(out, "minirm_batch_size_bytes", &view->measures->batch_bytes,
              "The size of each batch that this process stored.");
    histogram(out, "minirm_batch_changes", &view->measures->batch_changes,
              "The changes in each batch that this process stored.");
    gauge(out, "minirm_store_keys", stats.keys, "Records in the store.");
    gauge(out, "minirm_store_live_bytes", stats.live_bytes, "The size of those records.");
    gauge(out, "minirm_store_journal_bytes", stats.journal_bytes, "What ZooKeeper holds for them.");
    gauge(out, "minirm_store_queued_bytes", stats.queued_bytes, "Changes that wait to be stored.");
}

static void print_jobs(FILE *out, const struct model *model)
{
    const struct queue *queue;
    declare(out, "minirm_jobs", "gauge", "Jobs that are kept.");
    for (Rm__State state = 0; state < RM__STATE__LOST; state++)
        labelled(out, "minirm_jobs", "state", lower_case(job_state_name(state)).text,
                 model->job_counts[state]);
    declare(out, "minirm_tasks", "gauge", "The tasks of those jobs.");
    for (Rm__State state = 0; state <= RM__STATE__LOST; state++)
        labelled(out, "minirm_tasks", "state", lower_case(job_state_name(state)).text,
                 model->task_counts[state]);
    declare(out, "minirm_jobs_finished_total", "counter", "Jobs that have ended, in this store.");
    fprintf(out, "minirm_jobs_finished_total %" PRIu64 "\n", model->counters.jobs_ended);

    declare(out, "minirm_queue_pending_jobs", "gauge", "Jobs that have not started.");
    TAILQ_FOREACH(queue, &model->queues, link)
        labelled(out, "minirm_queue_pending_jobs", "queue", queue->name,
                 queue->jobs[RM__STATE__PENDING]);
    declare(out, "minirm_queue_vcores_used", "gauge", "Vcores that a queue's tasks hold.");
    TAILQ_FOREACH(queue, &model->queues, link)
        labelled(out, "minirm_queue_vcores_used", "queue", queue->name, queue->used.vcores);
}

static void print_nodes(FILE *out, const struct view *view)
{
    struct node_totals totals = view_node_totals(view);
    declare(out, "minirm_nodes", "gauge", "Nodes. Only the active knows which are unreachable.");
    for (Rm__NodeInfo__State state = 0; (int)state < NODE_STATE_COUNT; state++)
        labelled(out, "minirm_nodes", "state", lower_case(node_state_name(state)).text,
                 totals.by_state[state]);
    gauge(out, "minirm_vcores", totals.capacity.vcores, "Vcores of the nodes that are not lost.");
    gauge(out, "minirm_vcores_used", totals.used.vcores, "Vcores that tasks hold.");
    gauge(out, "minirm_memory_bytes", totals.capacity.memory_bytes, "Memory of those nodes.");
    gauge(out, "minirm_memory_used_bytes", totals.used.memory_bytes, "Memory that tasks reserve.");
}

void view_metrics(const struct view *view)
{
    FILE *out = view->exchange->body;
    view_begin(view, 200, "text/plain; version=0.0.4; charset=utf-8");
    print_process(out, view);
    print_election(out, view);
    print_store(out, view);
    print_jobs(out, view->server->model);
    print_nodes(out, view);
}
